//! Calls of models, which `model = true` grants.

use tenon_base::Fault;

use crate::grant::remedy::Remedy;
use crate::needs::Setting;
use crate::{Grant, NeedItem};

impl Grant {
    /// Fails unless `model` is set.
    pub fn check_model(&self, who: &str) -> Result<(), Fault> {
        remedy(who, self).map_or(Ok(()), |remedy| Err(remedy.denial(who, "call a model")))
    }
}

pub(super) fn need() -> NeedItem {
    NeedItem::new("model".into(), "call your models".into(), "to call a model".into(), Setting::Flag, remedy)
}

fn remedy(who: &str, grant: &Grant) -> Option<Remedy> {
    (!grant.model).then(|| Remedy::new(who, "model = true".into(), false))
}

//! Calls of models, which `model = true` grants.

use tenon_base::{Fault, QualifiedName};

use crate::grant::remedy::GrantAdvice;
use crate::needs::Setting;
use crate::{Grant, NeedItem};

impl Grant {
    /// Whether `model` is set.
    pub fn allows_model(&self) -> bool {
        self.model
    }

    /// Fails unless `model` is set.
    pub fn check_model(&self, who: &QualifiedName) -> Result<(), Fault> {
        remedy(self).map_or(Ok(()), |remedy| Err(remedy.denial(who, "call a model")))
    }
}

pub(super) fn need() -> NeedItem {
    NeedItem::new("model".into(), "call your models".into(), "to call a model".into(), Setting::Flag, remedy)
}

fn remedy(grant: &Grant) -> Option<GrantAdvice> {
    (!grant.model).then(|| GrantAdvice::new("model = true".into(), false))
}

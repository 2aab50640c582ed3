//! Calls of other tools, which the `tools` list grants by exact name or by API.

use tenon_base::{Fault, QualifiedName};

use crate::grant::remedy::{GrantAdvice, quoted};
use crate::needs::Setting;
use crate::{Grant, NeedItem};

impl Grant {
    /// Fails unless `tools` lists this exact name, or the API that has this operation.
    pub fn check_tool(&self, who: &QualifiedName, tool: &str) -> Result<(), Fault> {
        remedy(self, tool).map_or(Ok(()), |it| Err(it.denial(who, &format!("call the tool `{tool}`"))))
    }

    /// The names in `tools`.
    pub fn tools(&self) -> &[String] {
        &self.tools
    }
}

pub(super) fn need(tool: String) -> NeedItem {
    let (id, action) = (format!("tools:{tool}"), format!("call the tool `{tool}`"));
    let (wanted, setting) = (format!("to {action}"), Setting::Listed(vec!["tools"], tool.clone().into()));
    NeedItem::new(id, action, wanted, setting, move |grant| remedy(grant, &tool))
}

fn remedy(grant: &Grant, tool: &str) -> Option<GrantAdvice> {
    let api = tool.rsplit_once(':').map(|(api, _)| api).filter(|api| api.starts_with("api:"));
    let is_granted = grant.tools.iter().any(|granted| granted == tool || Some(granted.as_str()) == api);
    (!is_granted).then(|| GrantAdvice::new(format!("tools = [{}]", quoted(tool)), !grant.tools.is_empty()))
}

//! What a definition asks for, as single items that an operator grants or refuses one by one.

mod update;

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use tenon_base::QualifiedName;

pub use self::update::NeedsUpdate;
use crate::capability::http::{CredentialNeed, Destination, Placement};
use crate::grant::entry::Methods;
use crate::grant::remedy::GrantAdvice;
use crate::{CAPABILITIES, Grant, Needs};

/// One thing that a component asks for. Each capability makes its own items.
#[derive(Clone)]
pub struct NeedItem {
    id: String,
    description: String,
    /// The words that follow "`who` needs" in an [`UnmetNeed`].
    wanted: String,
    setting: Setting,
    remedy: Arc<FindRemedy>,
}

/// Returns `None` if the grant meets the need.
type FindRemedy = dyn Fn(&Grant) -> Option<GrantAdvice> + Send + Sync;

/// How granting a need changes a `[grants.NAME]` table.
#[derive(Clone, PartialEq)]
pub(crate) enum Setting {
    /// The key that is the need's id becomes `true`.
    Flag,
    /// The list under these nested keys gains this value.
    Listed(Vec<&'static str>, Value),
    Http(Destination),
    Credential(CredentialNeed),
}

/// A need that the grant does not meet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UnmetNeed {
    /// A sentence that says who needs what.
    pub what: String,
    /// What to add to `tenon.toml`.
    pub remedy: String,
}

impl Needs {
    /// Lists each need once, with credentials last. A need that a person could misread is an error.
    pub fn items(&self) -> Result<Vec<NeedItem>, String> {
        const MAX_NEEDS: usize = 100;
        let mut items: Vec<NeedItem> = Vec::new();
        for (count, item) in self.iter().enumerate() {
            if count == MAX_NEEDS {
                return Err(format!("there are more than {MAX_NEEDS} needs"));
            }
            item.check()?;
            match items.iter().find(|other| item.conflicts_with(other)) {
                None => items.push(item),
                Some(other) if *other == item => {}
                Some(_) => {
                    let remedy = "each address needs one entry, and each credential its own name";
                    return Err(format!("two needs have the id `{}`, but {remedy}", item.id()));
                }
            }
        }
        Ok(items)
    }

    /// The needs that `grant` does not meet. For a project's own node, first apply [`Grant::or_all_state`].
    pub fn unmet(&self, who: &QualifiedName, grant: &Grant) -> Vec<UnmetNeed> {
        let mut items: Vec<_> = self.iter().collect();
        // Destinations and their credentials go in one list of `tenon.toml`.
        items.sort_by_key(|item| item.import() != "http");
        let unmet = |NeedItem { wanted, remedy, .. }| {
            Some(UnmetNeed { remedy: remedy(grant)?.describe(who), what: format!("`{who}` needs {wanted}") })
        };
        items.into_iter().filter_map(unmet).collect()
    }
}

impl PartialEq for NeedItem {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && self.setting == other.setting
    }
}

impl fmt::Debug for NeedItem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.id)
    }
}

impl NeedItem {
    pub(crate) fn new(
        id: String,
        description: String,
        wanted: String,
        setting: Setting,
        remedy: impl Fn(&Grant) -> Option<GrantAdvice> + Send + Sync + 'static,
    ) -> Self {
        Self { id, description, wanted, setting, remedy: Arc::new(remedy) }
    }

    /// The kinds of need: `credential`, and the keys of a grant.
    pub fn kinds() -> impl Iterator<Item = &'static str> {
        CAPABILITIES.iter().flat_map(|(_, kinds, _)| *kinds).copied()
    }

    /// One of [`NeedItem::kinds`].
    pub fn kind(&self) -> &str {
        self.id.split_once(':').map_or(&self.id, |(kind, _)| kind)
    }

    /// The name of the capability that a component must import to use this need.
    pub fn import(&self) -> &'static str {
        let found = CAPABILITIES.iter().find(|(_, kinds, _)| kinds.contains(&self.kind()));
        found.expect("the table lists every kind of need").0
    }

    /// The id that an operator types, such as `http:URL`, `model` or `state:read:PATH`.
    pub fn id(&self) -> String {
        self.id.clone()
    }

    /// What granting the need would allow, as a verb phrase such as "call your models".
    pub fn describe(&self) -> String {
        self.description.clone()
    }

    /// The name and the help text of the credential, if this need is a credential.
    pub fn credential(&self) -> Option<(&str, &str)> {
        if let Setting::Credential(need) = &self.setting { Some((&need.name.0, &need.help)) } else { None }
    }

    /// Whether `grant` meets the need.
    pub fn is_met(&self, grant: &Grant) -> bool {
        (self.remedy)(grant).is_none()
    }

    /// Whether the operator's answer to `earlier` also covers this need.
    pub fn is_within(&self, earlier: &Self) -> bool {
        match (&self.setting, &earlier.setting) {
            (Setting::Http(new), Setting::Http(old)) if new.url == old.url => {
                match (&new.methods, &old.methods) {
                    (Some(Methods(new)), Some(Methods(old))) => new.iter().all(|method| old.contains(method)),
                    (_, old) => old.is_none(),
                }
            }
            (Setting::Credential(new), Setting::Credential(old)) => {
                *old == CredentialNeed { help: old.help.clone(), ..new.clone() }
            }
            _ => self == earlier,
        }
    }

    /// Whether the two needs would share one answer or one stored secret.
    fn conflicts_with(&self, other: &Self) -> bool {
        match (self.credential(), other.credential()) {
            (Some((name, _)), Some((other, _))) => name.eq_ignore_ascii_case(other),
            _ => self.id() == other.id(),
        }
    }

    fn check(&self) -> Result<(), String> {
        const MAX_BYTES: usize = 300;
        // The name, with its prefix, must fit the limit on a variable's name.
        const MAX_NAME_BYTES: usize = 60;
        if self.credential().is_some_and(|(name, _)| name.len() > MAX_NAME_BYTES) {
            return Err(format!("a credential's name is longer than {MAX_NAME_BYTES} bytes"));
        }
        // URL parsers drop or rewrite other characters, so a person could misread the address.
        let is_url = |url: String| url.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let is_plain = match &self.setting {
            Setting::Http(need) => is_url(need.url.to_string()),
            Setting::Credential(CredentialNeed { host, placement, .. }) => {
                is_url(host.0.to_string())
                    && !matches!(placement, Placement::Query(name) if name.contains(char::is_control))
            }
            _ => !self.id().contains(char::is_control),
        };
        match self.describe() {
            text if text.len() > MAX_BYTES => Err(format!("a need is longer than {MAX_BYTES} bytes")),
            text if !is_plain => Err(format!("{text:?} holds a character that could mislead")),
            _ => Ok(()),
        }
    }
}

//! Who owns a name. Grants, limits and key-value data belong to an owner and a name together.
//!
//! In text, every owner but the project has a prefix: `submitted:weather`, `tenant:weather` and
//! `bundle:KEY/weather`. Look-ups take a [`QualifiedName`], so the plain name that an untrusted author
//! chose cannot find the operator's grant. Paths of submitted files have the same prefixes.

use std::borrow::Borrow;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The author of a definition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Owner {
    /// The operator, whose files are in the project's folder.
    #[default]
    Project,
    /// Someone who submitted a definition to the project itself.
    Submitter,
    /// The tenant of the current workspace. No workspace sees two tenants.
    Tenant,
    /// The author of a bundle. [`QualifiedName::bundle_key`] says which bundle.
    Bundle,
}

impl Owner {
    /// Whether `[submissions]` or `[tenants.NAME]` restricts this owner. A bundle is restricted in
    /// another way: it is linked apart from the project, under `[bundles.KEY]`.
    pub fn is_restricted(self) -> bool {
        matches!(self, Self::Submitter | Self::Tenant)
    }

    /// Makes `name` this owner's. Two names that are written alike are always the same name.
    pub fn qualify(self, name: &str) -> QualifiedName {
        QualifiedName::parse(self.file(name))
    }

    /// The owner of a file in a catalog or a pin. A bundle's files have no prefix, since they mix with no others.
    pub fn of_file(file: &str) -> Self {
        let has_prefix = |owner: &Self| file.starts_with(owner.prefix());
        [Self::Submitter, Self::Tenant].into_iter().find(has_prefix).unwrap_or_default()
    }

    /// The path under which a catalog or a pin keeps this owner's file.
    pub fn file(self, path: &str) -> String {
        [self.prefix(), path].concat()
    }

    /// The path of a file without its owner's prefix.
    pub fn plain_path(file: &str) -> &str {
        &file[Self::of_file(file).prefix().len()..]
    }

    fn prefix(self) -> &'static str {
        match self {
            Self::Project => "",
            Self::Submitter => "submitted:",
            Self::Tenant => "tenant:",
            Self::Bundle => "bundle:",
        }
    }
}

/// A name together with its owner: the NAME of `[grants.NAME]` and `[limits.NAME]`, or a key-value namespace.
///
/// The type does not dereference to `str`, so that a plain name cannot stand in for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QualifiedName {
    /// The name with its prefix. This field comes first so that names sort as their text does.
    text: String,
    owner: Owner,
}

impl QualifiedName {
    /// Reads a name that the operator or the host wrote. An author's name needs [`Owner::qualify`].
    pub fn parse(text: impl Into<String>) -> Self {
        let text = text.into();
        let is_bundled = text.starts_with(Owner::Bundle.prefix());
        Self { owner: if is_bundled { Owner::Bundle } else { Owner::of_file(&text) }, text }
    }

    pub fn in_bundle(key: &str, name: &str) -> Self {
        Self { text: [Owner::Bundle.prefix(), key, "/", name].concat(), owner: Owner::Bundle }
    }

    pub fn owner(&self) -> Owner {
        self.owner
    }

    pub fn is_restricted(&self) -> bool {
        self.owner.is_restricted()
    }

    /// Who writes this name's grant. The grant's `tools` and credentials are that owner's.
    pub fn grantor(&self) -> Owner {
        if self.owner == Owner::Tenant { Owner::Tenant } else { Owner::Project }
    }

    /// The name without the prefix of a submitter or a tenant. Only [`Self::name_in_bundle`] removes a bundle's.
    pub fn plain(&self) -> &str {
        Owner::plain_path(&self.text)
    }

    /// The KEY of `bundle:KEY/NAME`.
    pub fn bundle_key(&self) -> Option<&str> {
        Some(self.text.strip_prefix(Owner::Bundle.prefix())?.split_once('/')?.0)
    }

    /// The NAME of `bundle:KEY/NAME`, if the bundle has this key.
    pub fn name_in_bundle(&self, key: &str) -> Option<&str> {
        self.text.strip_prefix(Owner::Bundle.prefix())?.strip_prefix(key)?.strip_prefix('/')
    }

    /// The name as it is displayed and stored.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for QualifiedName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.text)
    }
}

impl From<QualifiedName> for String {
    fn from(name: QualifiedName) -> Self {
        name.text
    }
}

impl Serialize for QualifiedName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de> Deserialize<'de> for QualifiedName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::parse)
    }
}

/// Lets a table of `tenon.toml`, whose keys keep their positions, be searched by name.
impl Borrow<QualifiedName> for toml::Spanned<QualifiedName> {
    fn borrow(&self) -> &QualifiedName {
        self.get_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_text(random: &mut fastrand::Rng) -> String {
        let parts = ["tenant:", "submitted:", "bundle:", "tenant", "Tenant:", ":", "/", "@", "é", " ", "sky"];
        (0..random.usize(..5)).map(|_| random.choice(parts).unwrap()).collect()
    }

    #[test]
    fn names_round_trip_and_no_author_escapes_its_prefix() {
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..5000 {
            let (text, key) = (random_text(&mut random), random_text(&mut random));
            let parsed = QualifiedName::parse(&text);
            assert_eq!(parsed.to_string(), text);
            assert_eq!(parsed.cmp(&QualifiedName::parse(&key)), text.cmp(&key));
            let stored = toml::Value::try_from(&parsed).unwrap();
            assert_eq!(stored.as_str(), Some(&*text));
            assert_eq!(QualifiedName::deserialize(stored).unwrap(), parsed);

            for (owner, prefix) in [(Owner::Submitter, "submitted:"), (Owner::Tenant, "tenant:")] {
                let name = owner.qualify(&text);
                assert_eq!((name.owner(), name.plain()), (owner, &*text));
                assert_eq!(name, QualifiedName::parse(format!("{prefix}{text}")));
                assert_eq!(name.name_in_bundle(&key), None);
            }
            let bundled = QualifiedName::in_bundle(&key, &text);
            assert_eq!(bundled, QualifiedName::parse(format!("bundle:{key}/{text}")));
            assert_eq!((bundled.owner(), bundled.name_in_bundle(&key)), (Owner::Bundle, Some(&*text)));
            assert_eq!(bundled.bundle_key(), key.split('/').next());
        }
    }
}

//! Where credentials come from, and the grant values that refer to them.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::Deserialize;
use tenon_base::{ErrorMessage, Fault, fault, message};

use crate::Vault;
use crate::grant::injection;
use crate::mask::{Masker, MaskerCache};

/// The source of the values that `{{env.NAME}}` and `{{var.NAME}}` stand for.
#[derive(Clone)]
pub struct Secrets {
    /// Variables that replace the process's environment, if given.
    environment: Option<Arc<HashMap<String, String>>>,
    vault: Option<Vault>,
    maskers: Arc<MaskerCache>,
}

impl Secrets {
    /// Reads the process's environment each time that a value is needed.
    pub fn from_environment() -> Self {
        Self { environment: None, vault: None, maskers: Arc::default() }
    }

    /// Reads `{{env.NAME}}` from these names and values, and never from the process.
    pub fn from_map(variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { environment: Some(Arc::new(variables.collect())), ..Self::from_environment() }
    }

    /// Reads `{{var.NAME}}` from this vault each time that a value is needed.
    pub fn with_vault(self, vault: Vault) -> Self {
        Self { vault: Some(vault), ..self }
    }

    /// The value of a setting, read as a [`SecretText`].
    pub fn render(&self, text: &str) -> Result<String, Fault> {
        text.parse::<SecretText>()?.render(self)
    }

    /// A reference to the first of these names that is set in the environment, or else in the vault.
    pub fn find(&self, names: &[&str]) -> Result<Option<SecretText>, Fault> {
        let only = |reference| Some(SecretText(vec![SecretPart::Reference(reference)]));
        if let Some(&name) = names.iter().find(|name| self.environment_variable(name).is_ok()) {
            return Ok(only(SecretRef::Environment(name.to_owned())));
        }
        for &name in names {
            if self.stored(name)?.is_some_and(|value| !value.is_empty()) {
                return Ok(only(SecretRef::Stored(name.to_owned())));
            }
        }
        Ok(None)
    }

    /// Masks the credentials in these settings, each a name (of a header or a variable; empty for
    /// an argument) and a value. What counts as a credential is the same as in a grant.
    pub fn masker<'a>(&self, settings: impl IntoIterator<Item = (&'a str, &'a SecretText)>) -> Masker {
        self.masker_of(injection::credentials(settings, self))
    }

    /// Masks these values. Their patterns are cached for good, so a token that is often replaced takes
    /// [`Masker::of`].
    pub fn masker_of(&self, credentials: impl IntoIterator<Item = String>) -> Masker {
        self.maskers.for_credentials(credentials)
    }

    /// The value, without the newline or spaces that a file or a paste leaves around it.
    pub(crate) fn resolve(&self, reference: &SecretRef) -> Result<String, Fault> {
        let value = match reference {
            SecretRef::Environment(name) => self.environment_variable(name).map_err(ErrorMessage::from),
            SecretRef::Stored(name) => self.stored(name)?.ok_or_else(|| {
                if self.vault.as_ref().is_some_and(Vault::belongs_to_tenant) {
                    return message!("no variable {name} is stored"; "set it with PUT /api/variables/{name}");
                }
                message!(
                    "no variable {name} is stored";
                    "run `tenon var set {name}`, or to take it from the \
                     environment, write {}", SecretRef::Environment(name.clone())
                )
            }),
        };
        // A generic variable may be empty, and `Bearer` with no token must not be sent.
        let value = value.and_then(|value| match value.is_empty() {
            true => Err(message!("{reference} is empty"; "store a value in it")),
            false => Ok(value),
        });
        value.map_err(|problem| fault!(Config, problem))
    }

    fn stored(&self, name: &str) -> Result<Option<String>, Fault> {
        let Some(vault) = &self.vault else { return Ok(None) };
        Ok(vault.value(name)?.map(|value| value.trim().to_owned()))
    }

    fn environment_variable(&self, name: &str) -> Result<String, String> {
        let value = match &self.environment {
            Some(variables) => variables.get(name).map(Into::into),
            None => std::env::var_os(name),
        };
        let problem = match value.as_ref().map(|value| value.to_str().map(str::trim)) {
            None => "is not set",
            Some(None) => "is not valid Unicode",
            Some(Some("")) => "is empty",
            Some(Some(value)) => return Ok(value.to_owned()),
        };
        Err(format!("the environment variable {name} {problem}"))
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Secrets").finish_non_exhaustive()
    }
}

/// The name of a secret.
#[derive(Clone, Debug)]
pub(crate) enum SecretRef {
    Environment(String),
    Stored(String),
}

impl SecretRef {
    fn parse(text: &str, separator: char) -> Option<Self> {
        match text.trim().split_once(separator).filter(|(_, name)| is_variable_name(name))? {
            ("env", name) => Some(Self::Environment(name.to_owned())),
            ("var", name) => Some(Self::Stored(name.to_owned())),
            _ => None,
        }
    }
}

impl fmt::Display for SecretRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Environment(name) => write!(formatter, "{{{{env.{name}}}}}"),
            Self::Stored(name) => write!(formatter, "{{{{var.{name}}}}}"),
        }
    }
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Text with references in it, such as `Bearer {{env.KEY}}`. The whole text may instead be one of Studio's
/// references, `env:NAME` or `var:NAME`. The `Debug` form shows only the references.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct SecretText(Vec<SecretPart>);

#[derive(Clone)]
enum SecretPart {
    Literal(String),
    Reference(SecretRef),
}

impl SecretText {
    /// Whether `text` is valid and holds a reference.
    pub fn contains_reference(text: &str) -> bool {
        text.parse::<Self>().is_ok_and(|text| !text.is_literal())
    }

    /// The text with each reference filled in. Values are not scanned for further references.
    pub fn render(&self, secrets: &Secrets) -> Result<String, Fault> {
        self.0
            .iter()
            .map(|part| match part {
                SecretPart::Literal(text) => Ok(text.clone()),
                SecretPart::Reference(reference) => secrets.resolve(reference),
            })
            .collect()
    }

    /// Puts a literal prefix, such as `Bearer `, before this text.
    pub fn after(mut self, prefix: &str) -> Self {
        self.0.insert(0, SecretPart::Literal(prefix.to_owned()));
        self
    }

    /// Whether the text has no reference, and so may itself be a credential.
    pub fn is_literal(&self) -> bool {
        self.references().next().is_none()
    }

    /// Whether the text is one `{{var.NAME}}` and nothing else.
    pub fn is_stored_variable(&self) -> bool {
        matches!(self.references().collect::<Vec<_>>()[..], [SecretRef::Stored(_)])
            && self.literals().all(str::is_empty)
    }

    /// Whether there is neither text nor a reference.
    pub fn is_empty(&self) -> bool {
        self.is_literal() && self.literals().all(str::is_empty)
    }

    /// Whether the text ends in something like a reference: `$NAME`, `{var.NAME}` or `Bearer env:NAME`.
    pub fn has_malformed_reference(&self) -> bool {
        let word = self.literals().last().and_then(|text| text.rsplit(' ').next());
        word.is_some_and(|word| {
            let name = word.trim_matches(['$', '{', '}']);
            let is_for_a_shell =
                word.starts_with('$') && is_variable_name(name) && !name.contains(char::is_lowercase);
            is_for_a_shell
                || ['.', ':'].into_iter().any(|separator| SecretRef::parse(name, separator).is_some())
        })
    }

    pub(crate) fn references(&self) -> impl Iterator<Item = &SecretRef> {
        self.0.iter().filter_map(|part| match part {
            SecretPart::Reference(reference) => Some(reference),
            SecretPart::Literal(_) => None,
        })
    }

    /// The text around the references.
    pub(crate) fn literals(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            SecretPart::Literal(text) => Some(text.as_str()),
            SecretPart::Reference(_) => None,
        })
    }
}

impl TryFrom<String> for SecretText {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        // The text may be a credential, so the message does not quote it.
        const MALFORMED: &str = "`{{` must begin `{{env.NAME}}` or `{{var.NAME}}`, \
                                 where NAME has only letters, digits and underscores";
        if let Some(reference) = SecretRef::parse(&text, ':') {
            return Ok(Self(vec![SecretPart::Reference(reference)]));
        }
        let mut parts = Vec::new();
        let mut rest = text.trim();
        while let Some((before, opened)) = rest.split_once("{{") {
            let (inside, after) = opened.split_once("}}").ok_or(MALFORMED)?;
            parts.push(SecretPart::Literal(before.to_owned()));
            parts.push(SecretPart::Reference(SecretRef::parse(inside, '.').ok_or(MALFORMED)?));
            rest = after;
        }
        parts.push(SecretPart::Literal(rest.to_owned()));
        Ok(Self(parts))
    }
}

impl FromStr for SecretText {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        Self::try_from(text.to_owned()).map_err(|problem| fault!(Config, problem))
    }
}

impl fmt::Debug for SecretText {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|part| match part {
            SecretPart::Literal(text) if text.is_empty() => Ok(()),
            SecretPart::Literal(_) => formatter.write_str("…"),
            SecretPart::Reference(reference) => write!(formatter, "{reference}"),
        })
    }
}

//! Fills the operator's variables into the addresses of the settings.
//!
//! An address whose variable has no value allows nothing, and the other settings still work. The variable may be
//! set only where the project is served, and `tenon var set` needs the settings to find the store.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use tenon_access::{DeclaredVariables, Variable};
use tenon_base::{Fault, QualifiedName, fault};
use tenon_graph::{address_variables, fill_address};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Config, ConfigView};

/// Takes the place of an address that a table cannot do without. Each use of that table is refused first.
const STAND_IN: &str = "https://unset.invalid";

/// The operator's stored variables, or the reason why they cannot be read.
pub(super) type StoredVariables = Result<Vec<Variable>, String>;
/// Reads them, at most once. It is called only if an address needs one.
pub(super) type ReadVariables<'a> = &'a dyn Fn() -> &'a StoredVariables;

/// An address whose variable cannot be used.
#[derive(Clone)]
pub(crate) struct UnfilledAddress {
    user: AddressUser,
    pub span: Range<usize>,
    pub fault: Fault,
}

#[derive(Clone, PartialEq)]
enum AddressUser {
    Grant(QualifiedName),
    Api(String),
    Connection(String),
    Ceiling,
}

struct Filler<'a> {
    declared: Vec<(String, String)>,
    stored: ReadVariables<'a>,
    unfilled: Vec<UnfilledAddress>,
}

pub(super) fn fill(root: &mut DeTable, stored: ReadVariables) -> Vec<UnfilledAddress> {
    let declared = members(root, "variables")
        .filter_map(|(name, value)| Some((name.to_owned(), value.as_str()?.to_owned())))
        .collect();
    let mut filler = Filler { declared, stored, unfilled: Vec::new() };
    for (name, grant) in members(root, "grants") {
        filler.fill_list(grant, &AddressUser::Grant(QualifiedName::parse(name.to_owned())));
    }
    for (_, tenant) in members(root, "tenants") {
        filler.fill_list(tenant, &AddressUser::Ceiling);
    }
    for (name, api) in members(root, "apis") {
        filler.fill_fields(api, |key| key == "base_url", &AddressUser::Api(name.to_owned()));
    }
    for (name, connection) in members(root, "connections") {
        let is_address = |key: &str| key.ends_with("_url") || matches!(key, "discover" | "issuer");
        filler.fill_fields(connection, is_address, &AddressUser::Connection(name.to_owned()));
    }
    filler.unfilled
}

fn members<'a, 'i>(
    root: &'a mut DeTable<'i>,
    key: &str,
) -> impl Iterator<Item = (&'a str, &'a mut DeValue<'i>)> + use<'a, 'i> {
    let table = root.get_mut(key).and_then(|value| table_of(value.get_mut()));
    table.into_iter().flatten().map(|(name, value)| (name.get_ref().as_ref(), value.get_mut()))
}

fn table_of<'a, 'i>(value: &'a mut DeValue<'i>) -> Option<&'a mut DeTable<'i>> {
    if let DeValue::Table(table) = value { Some(table) } else { None }
}

impl Filler<'_> {
    /// Fills a table's `http` list, and drops each entry that cannot be filled.
    fn fill_list(&mut self, table: &mut DeValue, user: &AddressUser) {
        let list = table_of(table).and_then(|table| table.get_mut("http")).map(Spanned::get_mut);
        let Some(DeValue::Array(entries)) = list else { return };
        let fill = |mut entry| {
            let is_filled = match Spanned::get_mut(&mut entry) {
                DeValue::Table(table) => table.get_mut("url").is_none_or(|url| self.fill(url, user)),
                _ => self.fill(&mut entry, user),
            };
            is_filled.then_some(entry)
        };
        *entries =
            std::mem::replace(entries, toml::de::DeArray::new()).into_iter().filter_map(fill).collect();
    }

    fn fill_fields(&mut self, table: &mut DeValue, is_address: fn(&str) -> bool, user: &AddressUser) {
        for (_, value) in table_of(table).into_iter().flatten().filter(|(key, _)| is_address(key.get_ref())) {
            self.fill(value, user);
        }
    }

    /// Returns false if a variable cannot be used. Any other mistake is left for the parser of the setting.
    fn fill(&mut self, value: &mut Spanned<DeValue>, user: &AddressUser) -> bool {
        let span = value.span();
        let DeValue::String(address) = value.get_mut() else { return true };
        if address_variables(address).is_none_or(|names| names.is_empty()) {
            return true;
        }
        let filled = fill_address(address, |name| self.read(name));
        *address = filled.as_deref().unwrap_or(STAND_IN).to_owned().into();
        filled
            .map_err(|fault| self.unfilled.push(UnfilledAddress { user: user.clone(), span, fault }))
            .is_ok()
    }

    fn read(&self, name: &str) -> Result<Option<String>, Fault> {
        if let Some((_, value)) = self.declared.iter().find(|(declared, _)| declared == name) {
            return Ok(Some(value.clone()));
        }
        let stored = (self.stored)().as_ref().map_err(|cause| fault!(Config, "{cause}"))?;
        match stored.iter().find(|variable| variable.name == name) {
            Some(Variable { value: None, .. }) => Err(fault!(Config,
                "the variable {name} is a credential, which never goes into an address";
                "if it is no secret, remove it and store it as a generic variable"
            )),
            found => Ok(found.and_then(|variable| variable.value.clone())),
        }
    }
}

impl Config {
    /// Says why a request was denied, if the grant has lost an entry for want of a variable.
    pub fn explain_denial(&self, who: &QualifiedName, denial: Fault) -> Fault {
        self.check_filled(&AddressUser::Grant(who.clone())).err().unwrap_or(denial)
    }

    pub(crate) fn check_api_address(&self, api: &str) -> Result<(), Fault> {
        self.check_filled(&AddressUser::Api(api.to_owned()))
    }

    pub(crate) fn check_connection_addresses(&self, name: &str) -> Result<(), Fault> {
        self.check_filled(&AddressUser::Connection(name.to_owned()))
    }

    fn check_filled(&self, user: &AddressUser) -> Result<(), Fault> {
        let unfilled = self.unfilled_addresses.iter().find(|address| address.user == *user);
        unfilled.map_or(Ok(()), |address| Err(address.fault.clone()))
    }
}

/// The `[variables]` of the project's settings.
pub(crate) struct SettingsVariables(pub Arc<ConfigView>);

impl DeclaredVariables for SettingsVariables {
    fn value(&self, name: &str) -> Option<String> {
        self.0.recent().variables.get(name).cloned()
    }
}

impl fmt::Debug for SettingsVariables {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("[variables]")
    }
}

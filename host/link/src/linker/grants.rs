//! Finds the grants and limits in `tenon.toml` that can have no effect.

use tenon_base::{Owner, Problem, QualifiedName};
use tenon_graph::suggest;

use super::{Linker, Unresolved, unresolved};
use crate::{Bundled, Catalog, Kind, Pin};

pub(super) const FILES_HELP: &str =
    "remove `dirs`, and pass the content as input, or use a guest that opens files";

impl Linker<'_> {
    /// These are warnings, because a variable may be stored only where the project is served.
    fn check_variables(&mut self) {
        let config = &self.config;
        for address in &config.unfilled_addresses {
            let ((message, help), at) = (unresolved(address.fault.clone()), address.span.clone());
            self.problems.push(config.problem(&toml::Spanned::new(at, ()), message, help).into_warning());
        }
        let has_own = self.project.tenant.is_none() && !config.variables.is_empty();
        let stored = has_own.then(|| self.project.vault.list().ok()).flatten().unwrap_or_default();
        for (key, _) in stored.iter().filter_map(|it| config.variables.get_key_value(it.name.as_str())) {
            let message = format!("this hides the stored variable {}", key.get_ref());
            self.problems
                .push(config.problem(key, message, "remove one of the two".to_owned()).into_warning());
        }
    }

    /// `names` are those of all tools, node types and plugins, which have been loaded.
    pub(crate) async fn check_grants(&mut self, names: &[QualifiedName]) {
        let known: Vec<_> = names.iter().map(ToString::to_string).collect();
        let config = self.config.clone();
        let mut found = Vec::new();
        let limited = config
            .named_limits
            .keys()
            .filter(|key| key.get_ref().plain() != crate::AgentTool::RunCode.name());
        for key in config.grants.keys().chain(limited) {
            let unknown = match key.get_ref() {
                name if name.owner() == Owner::Bundle => self.unknown_bundle(name),
                name => unknown_guest(name.as_str(), &known),
            };
            found.extend(unknown.map(|unknown| (key, unknown)));
        }
        for (key, grant) in &config.grants {
            for tool in grant.tools().iter().filter(|_| key.get_ref().owner() != Owner::Bundle) {
                let unknown = match tool.strip_prefix("api:").filter(|api| !api.contains(':')) {
                    Some(api) => self.operation_ids(api).err(),
                    None => self.tool(tool).await.err(),
                };
                found.extend(unknown.map(|unresolved| (key, unresolved)));
            }
            for secret in grant.unset_secrets(&self.project.secrets) {
                let unset = (format!("{secret} has no value"), crate::config::how_to_set(&secret));
                let locked = secret.starts_with("{{var.").then(|| self.project.vault.list().err()).flatten();
                found.push((key, locked.map_or(unset, unresolved)));
            }
        }
        self.problems.extend(
            found.into_iter().map(|(key, (message, help))| config.problem(key, message, help).into_warning()),
        );
        self.check_variables();
        for name in names.iter().filter(|name| config.grant(name).has_dirs()) {
            if !self.may_open_files(name) {
                self.problems.extend(self.unusable_dirs(name));
            }
        }
    }

    /// Checks the names that begin with this bundle's prefix. Only the bundle's contents show whether they
    /// exist.
    pub(super) fn check_bundle_grants(&mut self, bundle: &Bundled, pin: &Pin) {
        let files = [Kind::Tool, Kind::Node].map(|kind| self.catalog.files(kind));
        let guests = files.iter().flat_map(|files| files.iter()).map(|file| Catalog::name_of(file));
        let names: Vec<_> = guests.chain(pin.plugins.keys().map(String::as_str)).map(str::to_owned).collect();
        for key in self.config.grants.keys().chain(self.config.named_limits.keys()) {
            if let Some((message, help)) =
                key.get_ref().name_in_bundle(&bundle.key).and_then(|name| unknown_guest(name, &names))
            {
                let message = format!("in the bundle `{}`, {message}", bundle.key);
                self.problems.push(self.config.problem(key, message, help).into_warning());
            }
        }
    }

    /// The error for a guest without a file system, if its grant has `dirs`.
    pub(super) fn unusable_dirs(&self, name: &QualifiedName) -> Option<Problem> {
        let (key, _) = self.config.grants.get_key_value(name).filter(|(_, grant)| grant.has_dirs())?;
        let message = format!("`{name}` is granted `dirs`, but has no file system");
        Some(self.config.problem(key, message, FILES_HELP.to_owned()))
    }

    /// Whether any guest with this name could use `dirs`. A tool and a node type may share a grant. A broken
    /// guest counts as able to, and a webhook has no component.
    fn may_open_files(&self, name: &QualifiedName) -> bool {
        self.components.iter().any(|(source, component)| match component {
            Some(component) => component.name == *name && component.can_open_files(),
            None => source == name.as_str() || Catalog::grantee_of(source) == *name,
        })
    }

    fn unknown_bundle(&self, name: &QualifiedName) -> Option<Unresolved> {
        let Some(key) = name.bundle_key() else {
            return Some((
                format!("`{name}` names no guest of a bundle"),
                "write `bundle:KEY/NAME`".to_owned(),
            ));
        };
        let is_digest = key.len() == Bundled::KEY_DIGITS && key.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_named = self.config.bundles.get(key).is_some_and(|table| table.path.is_some());
        let help = || {
            let named = self.config.bundles.iter().filter(|(_, table)| table.path.is_some());
            format!("{}; a `path` under [bundles.KEY] names one", suggest(key, named.map(|(key, _)| key)))
        };
        (!is_digest && !is_named).then(|| (format!("no bundle is called `{key}`"), help()))
    }
}

/// Limits may also name one member of a plugin, as `PLUGIN/MEMBER`.
fn unknown_guest(name: &str, known: &[String]) -> Option<Unresolved> {
    let is_known = known.iter().any(|known| name.split('/').next() == Some(known));
    (!is_known).then(|| (format!("no tool, node type or plugin is called `{name}`"), suggest(name, known)))
}

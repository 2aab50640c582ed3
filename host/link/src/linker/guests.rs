//! Finds the component of a tool or a node type, and links what its grant refers to.

use std::sync::Arc;

use serde::Deserialize;
use tenon_access::Needs;
use tenon_base::Problem;
use tenon_graph::suggest;

use super::grants::FILES_HELP;
use super::{Found, Linker};
use crate::component::Component;
use crate::{Catalog, Kind};

impl Linker<'_> {
    /// Resolves `reference` to its full name, its component, and its index among the component's `names`.
    pub(super) async fn offered(
        &mut self,
        kind: Kind,
        reference: &str,
        built_in: &[&str],
        names: fn(&Component) -> Vec<String>,
    ) -> Found<(String, Arc<Component>, usize)> {
        let plugins = self.plugin_names();
        let Some((plugin, member)) = reference.split_once('/') else {
            let others: Vec<_> = built_in.iter().map(ToString::to_string).collect();
            let file = self.catalog.find(kind, reference, &others)?;
            return Ok(self
                .builder(kind, &file)
                .await
                .map(|component| (Catalog::name_of(&file).to_owned(), component, 0)));
        };
        if !plugins.contains(plugin) {
            let help = format!("{}; [plugins.NAME] in tenon.toml adds one", suggest(plugin, &plugins));
            return Err((format!("there is no plugin `{plugin}`"), help));
        }
        let Some(component) = self.plugin(plugin).await else { return Ok(None) };
        let names = names(&component);
        match names.iter().position(|name| name == member) {
            Some(index) => Ok(Some((reference.to_owned(), component, index))),
            None => {
                let left_out = component.guest.skipped_exports().iter().find(|export| export.name == member);
                let reason = left_out.map(|export| format!(", since {}", export.reason)).unwrap_or_default();
                Err((
                    format!("the plugin `{plugin}` has no {} `{member}`{reason}", kind.noun()),
                    suggest(member, &names),
                ))
            }
        }
    }

    /// Links the tools that the component may call, and reports what it needs and is not granted.
    pub(super) fn follow_grant(
        &mut self,
        component: &Component,
        problem: impl Fn(String, String) -> Problem,
    ) {
        let mut grant = self.config.grant(&component.name).clone();
        if !component.is_plugin() {
            grant = grant.or_all_state();
        }
        let tools = grant.tools().iter().map(|tool| component.name.grantor().qualify(tool));
        self.pending_tools.extend(tools.filter(|tool| self.queued.insert(format!("tool {tool}"))));
        // `check` looks at the grants of the project's own guests, but cannot see into a bundle.
        if self.bundle().is_some() && !component.can_open_files() {
            self.problems.extend(self.unusable_dirs(&component.name).map(Problem::into_warning));
        }
        let mut needs = component.manifest.needs.clone();
        if needs["dirs"].as_array().is_some_and(|dirs| !dirs.is_empty()) && !component.can_open_files() {
            let message = format!("`{}` needs `dirs`, but has no file system", component.name);
            self.problems.push(problem(message, FILES_HELP.to_owned()).into_warning());
            // Advice to grant the folders would lead to an error.
            needs["dirs"] = serde_json::json!([]);
        }
        match Needs::deserialize(&needs) {
            // An unmet need is only a warning, since a call may never use it. A call that does gets the same
            // remedy.
            Ok(needs) => self.problems.extend(
                needs
                    .unmet(&component.name, &grant)
                    .into_iter()
                    .map(|unmet| problem(unmet.what, unmet.remedy).into_warning()),
            ),
            Err(cause) => self.problems.push(problem(
                format!("the `needs` of `{}` are wrong: {cause}", component.name),
                "write them as in `needs: {http: [\"https://api.example.com\"]}`".to_owned(),
            )),
        }
    }
}

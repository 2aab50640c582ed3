//! Linking all that a project holds, to check it or to list it.

use std::sync::Arc;

use tenon_graph::{Problem, Severity, suggest};

use super::{Catalog, Component, Kind, Linker};

impl Linker<'_> {
    /// Every component of this kind that loads, and every plugin.
    pub async fn all_components(&mut self, kind: Kind) -> Vec<Arc<Component>> {
        let mut components = Vec::new();
        for file in self.catalog.files(kind).iter() {
            components.extend(self.builder(kind, file).await);
        }
        for name in self.plugin_names() {
            components.extend(self.plugin(&name).await);
        }
        components
    }

    pub fn into_problems(mut self) -> Vec<Problem> {
        let _ = self.check();
        self.problems
    }

    pub async fn check_everything(mut self) -> Vec<Problem> {
        let mut names: Vec<String> = self.plugin_names().into_iter().collect();
        for kind in [Kind::Workflow, Kind::Tool, Kind::Node] {
            for file in self.catalog.files(kind).iter() {
                let name = Catalog::name_of(file);
                if let Err((message, help)) = self.catalog.find(kind, name, &[]) {
                    self.problems.push(Problem::in_file(file, message, help));
                }
                match kind {
                    Kind::Workflow => self.want_flow(file),
                    _ => names.push(name.to_owned()),
                }
            }
        }
        self.all_components(Kind::Tool).await;
        self.all_components(Kind::Node).await;
        self.check_settings(&names).await;
        self.link_waiting().await;
        self.into_problems()
    }

    /// Settings for a name that does not exist do nothing, which is seldom what was meant.
    async fn check_settings(&mut self, names: &[String]) {
        let config = self.config.clone();
        let mut found = Vec::new();
        for key in config.grants.keys().chain(config.named_limits.keys()) {
            let name = key.get_ref();
            if !names.iter().any(|known| name.split('/').next() == Some(known)) {
                found.push((
                    key,
                    format!("no tool, node type or plugin is called `{name}`"),
                    suggest(name, names),
                ));
            }
        }
        for (key, grant) in &config.grants {
            for tool in grant.tools() {
                if let Err((message, help)) = self.tool(tool).await {
                    found.push((key, message, help));
                }
            }
            for secret in grant.unset_secrets(&self.project.secrets) {
                found.push((
                    key,
                    format!("{secret} has no value"),
                    "set it before a run needs it".to_owned(),
                ));
            }
        }
        let warning = |(key, message, help)| Problem {
            severity: Severity::Warning,
            ..config.problem(key, message, help)
        };
        self.problems.extend(found.into_iter().map(warning));
    }
}

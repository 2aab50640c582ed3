//! Links and lists the bundles that run under their names in `tenon.toml`.

use tenon_base::{Error, Problem, Refusal, Result};
use tenon_graph::{AgentSettings, Graph, Report};
use tenon_link::{Bundled, Catalog, Kind, Linker, NamedBundle, Pin, Program};

use crate::guests::{single_step, tool_step};
use crate::internals::chat_name;
use crate::project::{Bundles, Definitions};
use crate::{DefinitionSummary, Tool, Workflow};

impl Bundles<'_> {
    /// Opens the bundle. Its runs are listed under the operator's name, whatever the bundle calls itself.
    pub(crate) async fn open_named(self, kind: Kind, named: &NamedBundle) -> Result<Workflow> {
        let name = if kind == Kind::Agent { chat_name(&named.name) } else { named.name.clone() };
        Ok(self.project.internals().workflow(Program { name, ..self.link_named(named).await? }.into()))
    }

    /// The bundle's workflow or agent as a tool. The whole call runs inside the bundle, with its grants.
    pub(crate) async fn tool(self, named: &NamedBundle) -> Result<Tool> {
        let pin = self.link_named(named).await?.pin;
        let wrong = || {
            Problem::in_file(&named.path.display().to_string(), "its main file is wrong", "export it again")
        };
        let (kind, main) = named.main.as_ref().ok_or_else(wrong)?;
        let called = format!("{}:{}", kind.ref_prefix(), Catalog::name_of(main.file()));
        let name = format!("tool {}:{}", kind.ref_prefix(), named.name);
        let (file, graph) = single_step(&name, tool_step(&called), &["default"]);
        let bundle = pin.bundle.map(|bundle| Bundled { called: Some(called), ..bundle });
        let mut pin = Pin { main: file.clone(), bundle, digest: Default::default(), ..pin };
        pin.files.insert(file, graph.to_string());
        let wrapper = self.project.internals().workflow(Linker::relink(self.workspace, pin).await?.into());
        Ok(Tool::of_wrapper(wrapper).ok_or_else(wrong)?)
    }

    /// The bundle that a run calls as a tool, if [`Self::tool`] made the run's pin.
    pub(crate) fn called_by(self, pin: &Pin) -> Option<NamedBundle> {
        let Bundled { key, called, .. } = pin.bundle.as_ref()?;
        let (prefix, _) = called.as_ref()?.split_once(':')?;
        self.workspace.referenced_bundle(&format!("{prefix}:{key}"))
    }

    /// Why `name` does not run the bundle in `file`, which was linked as `program`.
    pub(crate) fn name_warning(self, name: &str, file: &str, program: &Program) -> Option<Problem> {
        let hidden = || {
            let message = format!(
                "the name `{name}` runs {}, and not this bundle",
                self.workspace.file_hiding_bundle(name)?
            );
            Some(Problem::in_file(
                file,
                message,
                "to serve the bundle, remove that file, or rename one of the two",
            ))
        };
        second_name(name, file, program).or_else(hidden).map(Problem::into_warning)
    }

    /// A refusal becomes a problem of the bundle's file, as the errors of a definition are.
    async fn link_named(self, NamedBundle { name, path, .. }: &NamedBundle) -> Result<Program> {
        let (file, place) = (path.display().to_string(), self.project.root().join(path));
        let program = self.link(&place).await.map_err(|error| match error {
            Error::Refused(Refusal::Invalid, message) => {
                // A server's clients need not learn where the project is.
                let cause = message.cause().replace(&place.display().to_string(), &file);
                Problem::in_file(&file, cause, message.remedy_or("export it again")).into()
            }
            error => error,
        })?;
        second_name(name, &file, &program).map_or(Ok(program), |problem| Err(problem.into()))
    }
}

/// Grants follow the file, so a second name for it must not run with the grants of the first.
fn second_name(name: &str, file: &str, program: &Program) -> Option<Problem> {
    let first = program.pin.bundle.as_ref().filter(|bundle| bundle.key != name)?;
    let message = format!("[bundles.{}] and [bundles.{name}] both name this file", first.key);
    Some(Problem::in_file(file, message, "give each name its own copy"))
}

impl Definitions<'_> {
    /// The workflows or the agents that run by name: those of [`Self::list`], and the named bundles.
    pub fn runnable(self, kind: Kind) -> Vec<DefinitionSummary> {
        let (mut listed, bundles) = (self.list(kind), self.workspace.named_bundles(kind));
        listed.retain(|definition| bundles.iter().all(|bundle| bundle.name != definition.name));
        listed.extend(bundles.into_iter().filter_map(|NamedBundle { name, path, main }| {
            let (_, document) = main?;
            let report = Report::new(&document);
            let (description, input_schema) = match kind {
                Kind::Agent => (AgentSettings::read(&report).description.unwrap_or_default(), None),
                _ => {
                    let Graph { description, input_schema, .. } = Graph::read(&name, &report);
                    (description, Some(input_schema.source().clone()).filter(|schema| schema.is_object()))
                }
            };
            Some(DefinitionSummary {
                kind,
                name,
                file: path.display().to_string(),
                description,
                input_schema,
            })
        }));
        listed
    }
}

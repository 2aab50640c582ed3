//! Links an agent's code mode, and the refs `agent:NAME:run_code` and `agent:NAME:find_tools`.

use std::sync::Arc;

use tenon_base::{Fault, FaultKind, Owner, QualifiedName};
use tenon_compile::{BodySource, Imports, code_mode};
use tenon_graph::{BodyOrigin, CodeModeSettings, Document, Located, Manifest, ToolSpec};

use super::{Found, Linker};
use crate::{AgentTool, Audience, CodeMode, LinkedTool, ToolBody};

impl Linker<'_> {
    pub(super) async fn code_mode(
        &mut self,
        setting: &Located<Option<CodeModeSettings>>,
        document: &Document,
    ) -> Option<Arc<CodeMode>> {
        let (settings, author) = (setting.value.as_ref()?, Owner::of_file(document.file()));
        let linked = if !self.config.allows_code_mode() {
            let help =
                "to let models run programs, add `allow_code_mode = true` to tenon.toml, above any table";
            Err(("code mode is not allowed here".to_owned(), help.to_owned()))
        } else if author.is_restricted() && !settings.packages.is_empty() {
            Err(("a submission imports only the built-in modules".to_owned(), "remove `packages`".to_owned()))
        } else {
            self.link_runner(settings, &setting.pointer, document).await.map_err(|fault| {
                self.has_compile_error |= fault.kind == FaultKind::Compile;
                let place = BodyOrigin { file: String::new(), line: 1, verbatim: true };
                (
                    tenon_compile::locate(fault.message.cause(), &place).0,
                    fault.message.remedy_or("check `packages`"),
                )
            })
        };
        linked
            .map_err(|(message, help)| self.problems.push(document.problem(&setting.pointer, message, help)))
            .ok()
    }

    async fn link_runner(
        &mut self,
        settings: &CodeModeSettings,
        pointer: &str,
        document: &Document,
    ) -> Result<Arc<CodeMode>, Fault> {
        let (file, tool) = (document.file(), AgentTool::RunCode.name());
        let name = match self.bundle() {
            Some(bundle) => QualifiedName::in_bundle(&bundle.key, tool),
            None => Owner::of_file(file).qualify(tool),
        };
        let (policy, has_packages) = (self.config.build_policy(&name), !settings.packages.is_empty());
        let mut imports = Imports::default();
        if has_packages {
            let source = BodySource {
                language: settings.language,
                body: &code_mode::runner(settings, true),
                is_method: false,
                manifest: &Manifest::default(),
                imports: &Imports::default(),
            };
            let place = BodyOrigin { file: file.to_owned(), line: 1, verbatim: true };
            imports = self.imports(&format!("{file}#{pointer}"), source, &place, &policy).await?;
        }
        let (settings, components) = (settings.clone(), self.project.components.clone());
        let code_mode = CodeMode { settings, name, imports, policy, components, runners: Default::default() };
        // A missing toolchain or a broken package is the author's to mend, and must not reach the model.
        code_mode.runner(has_packages).await?;
        Ok(code_mode.into())
    }

    /// One of the tools that the model of the agent `name` has, for another caller.
    pub(super) async fn tool_of_agent(&mut self, name: &str, own: AgentTool) -> Found<LinkedTool> {
        let (file, referrer) = (self.agent_file(name)?, self.catalog.referrer);
        // These tools would give a stranger the agent's tools without its instructions.
        if referrer.is_restricted() && Owner::of_file(&file) != referrer {
            return Err((
                format!("only the model of `{name}` may call its tools"),
                format!("use `agent:{name}`"),
            ));
        }
        let Some(agent) = self.specialist(&file).await? else { return Ok(None) };
        if agent.settings.code_mode.as_ref().is_none_or(|setting| setting.value.is_none()) {
            return Err((
                format!("`{name}` has no code mode"),
                "add `code_mode: true` to the agent".to_owned(),
            ));
        }
        let mut description = own.description(&agent, Audience::Other);
        if own == AgentTool::RunCode {
            description += "\n`find_tools` gives the declarations of the tools.";
        }
        let spec = ToolSpec::new(own.name(), description, own.input_schema().clone());
        let refs = self.catalog.refs("agent:", &file);
        let mut refs = refs.iter().map(|reference| format!("{reference}:{}", own.name()));
        let name = refs.next().expect("a file has its own name");
        Ok(Some(LinkedTool {
            aliases: refs.collect(),
            ..LinkedTool::new(name, spec, ToolBody::OfAgent(agent.into(), own))
        }))
    }
}

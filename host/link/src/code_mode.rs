//! An agent's code mode: its settings, and the runners that its model's programs run in.

use std::sync::Arc;

use serde_json::Value;
use tenon_base::{Fault, FaultKind, QualifiedName};
use tenon_compile::{BodySource, BuildPolicy, Imports, code_mode};
use tenon_graph::{BodyOrigin, CodeModeSettings, Manifest, Schema, ToolSpec};
use tenon_sandbox::GuestLimits;
use tokio::sync::OnceCell;

use crate::AgentTool;
use crate::component::{Component, Components, limits_table};
use crate::config::Config;

pub struct CodeMode {
    pub settings: CodeModeSettings,
    /// The NAME of the programs' `[limits.NAME]`.
    pub(crate) name: QualifiedName,
    pub(crate) imports: Imports,
    pub(crate) policy: BuildPolicy,
    pub(crate) components: Arc<Components>,
    /// The runner without modules and the runner with them. Each is built when it is first needed.
    pub(crate) runners: [OnceCell<Arc<Component>>; 2],
}

/// A program that parses a table of 200,000 rows into objects needs more than a body's 128 MB.
const MEMORY_BYTES: usize = 256 << 20;

impl CodeMode {
    /// The limits of one program.
    pub fn limits(&self, config: &Config) -> GuestLimits {
        // Each tool has a time limit of its own, and an agent among them may take minutes.
        let mut default = GuestLimits { excludes_waits: true, ..GuestLimits::default() };
        default.open_effects += self.settings.max_calls as usize;
        if !self.name.is_restricted() && config.tenant_id.is_none() {
            default.memory_bytes = MEMORY_BYTES;
        }
        config.limits_over(default, [&self.name; 2])
    }

    /// Words a program's failure for its model, which cannot raise a limit.
    pub fn explain(&self, fault: Fault) -> Fault {
        let Fault { kind, mut message } = code_mode::explain(fault);
        if message.ends_with('`')
            && matches!(kind, FaultKind::Timeout | FaultKind::Memory | FaultKind::OutputLimit)
        {
            let table = limits_table(&self.name);
            message = format!(
                "{message} under {table} in tenon.toml, or do less at once, such as one row at a time"
            )
            .into();
        }
        Fault { kind, message }
    }

    /// The runner that a program needs, and the runner's input.
    pub async fn prepare(&self, code: &str) -> Result<(&Arc<Component>, Value), Fault> {
        let prepared = code_mode::prepare(&self.settings, code, &self.policy).await?;
        Ok((self.runner(prepared.needs_modules).await?, prepared.input))
    }

    pub(crate) async fn runner(&self, has_modules: bool) -> Result<&Arc<Component>, Fault> {
        let compile = async || {
            let tools = vec![ToolSpec::new(AgentTool::RunCode.name(), "", Schema::default())];
            let source = BodySource {
                language: self.settings.language,
                body: &code_mode::runner(&self.settings, has_modules),
                is_method: false,
                manifest: &Manifest { name: self.name.to_string(), tools, ..Manifest::default() },
                imports: &if has_modules { self.imports.clone() } else { Imports::default() },
            };
            let place = BodyOrigin { file: String::new(), line: 1, verbatim: true };
            self.components.body(&self.name, source, place, &self.policy).await
        };
        self.runners[usize::from(has_modules)].get_or_try_init(|| Box::pin(compile())).await
    }
}

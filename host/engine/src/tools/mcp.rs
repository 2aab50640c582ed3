//! Listing and calling an MCP server's tools, as effects.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tenon_access::{Reply, SendError};
use tenon_base::{Fault, FaultKind, fault};
use tenon_graph::{Binding, FileEntry, Schema, ToolSpec, is_typo_of, suggest};
use tenon_journal::{EffectClass, EffectKind, Format};
use tenon_link::LinkedTool;
use tenon_mcp::{McpTool, ServerConfig};
use tenon_toolbox::{blank_keys, take_files};

use crate::call::Call;
use crate::files::fault_of;
use crate::{Stop, unreadable};

/// Each file of a result costs a sync.
const MAX_FILES: usize = 1000;

impl Call {
    /// Lists the server's tools that `binding` includes.
    pub(crate) async fn mcp_tools(
        self: &Arc<Self>,
        server: &str,
        binding: &Binding,
    ) -> Result<Vec<LinkedTool>, Stop> {
        let list = |settings| async move {
            let run = &self.visit().run;
            Ok(Reply::Value(json!(match run.mocks().and_then(|mocks| mocks.mcp_tools(server, &settings)) {
                Some(mocked) => mocked?,
                None => run.environment.mcp.tools(server, &settings).await?,
            })))
        };
        let begun = self.begin(EffectKind::Mcp, EffectClass::Read, &json!({ "server": server }))?;
        let listed = begun.external(|| self.mcp_settings(server), list).await??;
        let listed = Vec::<McpTool>::deserialize(listed.into_value()).map_err(unreadable)?;
        let is_unknown = |name: &&str| listed.iter().all(|tool| tool.name != *name);
        let explain = |unknown| {
            format!(
                "the MCP server `{server}` offers no tool `{unknown}`; {}",
                suggest(unknown, listed.iter().map(|tool| &tool.name))
            )
        };
        let (config, prefix) = (self.visit().run.environment.config.recent(), format!("mcp:{server}:"));
        let to_approve = config
            .require_approval
            .iter()
            .map(|name| name.get_ref().as_str())
            .chain(self.call_context.gated.iter().map(String::as_str))
            .filter_map(|name| name.strip_prefix(&prefix));
        let is_offered = |name: &&str| config.mcp.get(server).is_none_or(|settings| settings.allows(name));
        if let Some(unknown) =
            binding.only.iter().map(String::as_str).chain(to_approve.filter(is_offered)).find(is_unknown)
        {
            return Err(fault!(Config, explain(unknown)).into());
        }
        let kept: Vec<_> =
            listed.iter().map(|tool| &*tool.name).filter(|name| binding.includes(name)).collect();
        for unknown in binding.exclude.iter().map(String::as_str).filter(is_offered).filter(is_unknown) {
            // A server may have dropped a tool, but a name that is close to a kept tool's is probably a typo.
            if kept.iter().any(|name| is_typo_of(unknown, name)) {
                return Err(fault!(Config, explain(unknown)).into());
            }
            self.visit().warn(explain(unknown))?;
        }
        // The server checks its own input, whatever dialect its schemas are in.
        let tool = |tool: McpTool| {
            let spec = ToolSpec::new(tool.name, tool.description, Schema::unchecked(tool.input_schema));
            LinkedTool::of_server(
                server,
                ToolSpec { output_schema: tool.output_schema.map(Schema::unchecked), ..spec },
            )
        };
        Ok(listed.into_iter().filter(|tool| binding.includes(&tool.name)).map(tool).collect())
    }

    pub(super) async fn mcp_call(
        self: &Arc<Self>,
        server: &str,
        tool: &str,
        arguments: Value,
    ) -> Result<Value, Stop> {
        let is_idempotent = self.mcp_settings(server).is_ok_and(|settings| settings.is_idempotent(tool));
        let class = if is_idempotent { EffectClass::Idempotent } else { EffectClass::Write };
        let begun = self.begin(
            EffectKind::Mcp,
            class,
            &json!({ "server": server, "tool": tool, "arguments": arguments }),
        )?;
        let send = |settings| async move {
            let (run, given) = (&self.visit().run, FileEntry::keys_in([&arguments]));
            let result =
                match run.mocks().and_then(|mocks| mocks.mcp_call(server, &settings, tool, &arguments)) {
                    Some(mocked) => mocked.map_err(SendError::from),
                    None => run.environment.mcp.call(server, &settings, tool, arguments).await,
                };
            let mut result = result.map_err(|error| SendError {
                maybe_delivered: error.maybe_delivered && error.fault.kind != FaultKind::ToolError,
                fault: error.fault,
            })?;
            tenon_graph::check_depth(&result, 0)
                .map_err(|fault| SendError { fault, maybe_delivered: true })?;
            blank_keys(&mut result, &|key: &str| run.has_file(key) && !given.iter().any(|it| it == key));
            let mut files = Vec::new();
            // The pinned code of a run of format 1 expects the blocks as the server sent them.
            if run.start.format != Format::first() {
                take_files(&mut result, tool, &mut files);
            }
            if files.len() > MAX_FILES {
                let fault =
                    fault!(OutputLimit, "`{tool}` returned more than {MAX_FILES} files"; "ask it for fewer");
                return Err(SendError { fault, maybe_delivered: true });
            }
            for file in files {
                let stored = run.store_file(file).await;
                stored.map_err(|halt| SendError { fault: fault_of(halt), maybe_delivered: true })?;
            }
            Ok(Reply::Value(result))
        };
        let allowed = || {
            self.visit().run.check_is_no_trial("call the tools of an MCP server")?;
            self.mcp_settings(server)
        };
        Ok(begun.external(allowed, send).await??.into_value())
    }

    fn mcp_settings(&self, server: &str) -> Result<ServerConfig, Fault> {
        self.visit().run.check_bundle_permission(tenon_link::config::BundlePermission::Mcp(server))?;
        let settings = self.visit().run.current_config()?.mcp.get(server).cloned();
        settings.ok_or_else(
            || fault!(Config, "there is no MCP server `{server}`"; "add [mcp.{server}] to tenon.toml"),
        )
    }
}

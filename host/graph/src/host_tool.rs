//! The files in `tools/` that hold no code: webhooks, and searches of a knowledge base.

use serde_json::json;

use crate::fields::Fields;
use crate::{KnowledgeSearch, Report, Schema, ToolSpec, Webhook};

/// A tool that the host carries out itself.
#[derive(Clone, Debug)]
pub enum HostTool {
    /// One HTTP request.
    Webhook(Webhook),
    /// A search, whose one argument is `query`.
    Search(KnowledgeSearch),
}

impl HostTool {
    /// `None`, with nothing reported, if the file is a builder tool.
    pub fn read(name: &str, report: &Report) -> Option<(ToolSpec, Self)> {
        let kind =
            report.document().value()["type"].as_str().filter(|kind| matches!(*kind, "webhook" | "rag"))?;
        let fields = Fields::root(report);
        let config = fields.object("config");
        let mut spec =
            ToolSpec::read(&config.name("tool_name").unwrap_or_else(|| name.replace('-', "_")), &fields);
        let tool = if kind == "rag" {
            let query = json!({ "type": "string", "description": "What to look for" });
            let schema = json!({ "type": "object", "properties": { "query": query }, "required": ["query"] });
            spec.input_schema = Schema::read(Some(&schema), &fields.location);
            Self::Search(KnowledgeSearch::read(&config))
        } else {
            Self::Webhook(Webhook::read(&config, &spec.input_schema))
        };
        fields.list("aliases");
        fields.ignore(&["name", "$schema"]);
        config.finish();
        fields.finish();
        Some((spec, tool))
    }
}

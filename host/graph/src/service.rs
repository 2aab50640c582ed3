//! The files in `tools/` that hold no code: webhooks, and searches of a knowledge base.

use serde_json::json;

use crate::fields::Fields;
use crate::{Report, Schema, Search, ToolSpec, text_of};

/// A tool that the host carries out itself.
#[derive(Clone, Debug)]
pub enum Service {
    /// One HTTP request.
    Webhook(Webhook),
    /// A search, whose one argument is `query`.
    Search(Search),
}

/// A request in which `{NAME}` stands for an argument.
#[derive(Clone, Debug)]
pub struct Webhook {
    /// In upper case.
    pub method: String,
    /// The address.
    pub url: String,
    /// Names and values, which may refer to secrets.
    pub headers: Vec<(String, String)>,
}

impl Service {
    /// `None`, with nothing reported, if the file is a builder tool.
    pub fn read(name: &str, report: &Report) -> Option<(ToolSpec, Self)> {
        let kind = report
            .document()
            .value()
            .get("type")?
            .as_str()
            .filter(|kind| matches!(*kind, "webhook" | "rag"))?;
        let fields = Fields::of(Some(report.document().value()), report.at(""));
        let config = fields.object("config");
        let mut spec =
            ToolSpec::read(&config.name("tool_name").unwrap_or_else(|| name.replace('-', "_")), &fields);
        let service = if kind == "rag" {
            let query = json!({ "type": "string", "description": "What to look for" });
            let schema = json!({ "type": "object", "properties": { "query": query }, "required": ["query"] });
            spec.input_schema = Schema::read(Some(&schema), &fields.spot);
            Self::Search(Search::read(&config))
        } else {
            Self::Webhook(Webhook::read(&config))
        };
        fields.list("aliases");
        fields.ignore(&["name", "$schema"]);
        config.finish();
        fields.finish();
        Some((spec, service))
    }
}

impl Webhook {
    fn read(config: &Fields) -> Self {
        let method = config.name("method").unwrap_or_else(|| "POST".to_owned()).to_uppercase();
        let methods = ["GET", "POST", "PUT", "PATCH", "DELETE"];
        if !methods.contains(&method.as_str()) {
            config
                .spot
                .child("method")
                .error(format!("there is no method `{method}`"), crate::suggest(&method, methods));
        }
        let url = config.required("url", "give the address to call").unwrap_or_default();
        if url.contains("{{") {
            let help = "write an argument as `{name}`, and put a secret in a header or in the grant";
            config.spot.child("url").error("a webhook's address takes no `{{…}}`", help);
        }
        let headers =
            config.object("headers").entries().map(|(name, value)| (name.clone(), text_of(value).into()));
        Self { method, url, headers: headers.collect() }
    }
}

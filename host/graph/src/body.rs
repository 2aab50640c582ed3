//! Definitions that hold code: the files in `tools/` and `nodes/` that have a `body` or a `source`.

use serde_json::{Value, json};

use crate::fields::Fields;
use crate::{BodyOrigin, Document, Language, Manifest, NodeSpec, Report, ToolSpec, text_of};

/// Where Studio keeps the code of a builder tool.
const INVOKE_BODY: &str = "/config/invoke_body";

/// A builder tool or a custom node.
#[derive(Clone, Debug)]
pub struct BodyDefinition {
    /// The tool or node type that the file defines.
    pub spec: BodySpec,
    /// The code, or `None` if a problem with it was reported.
    pub body: Option<Body>,
    /// The language of the code.
    pub language: Language,
    /// Whether the code is Studio's `invoke_body`: a PHP method, whose typed parameters are the fields.
    pub is_method: bool,
    /// The capabilities that the definition asks for.
    pub needs: Value,
}

/// The tool or node type that a [`BodyDefinition`] defines.
#[derive(Clone, Debug)]
pub enum BodySpec {
    /// A tool.
    Tool(ToolSpec),
    /// A node type.
    Node(NodeSpec),
}

/// The code of a tool or node type: the statements of a function, without its signature.
#[derive(Clone, Debug)]
pub enum Body {
    /// Code written in the definition.
    Inline(String, BodyOrigin),
    /// The path of a file that holds the code, relative to the definition.
    Source(String),
}

impl Body {
    /// The function's name, if `code` only defines a function and never calls it, and so returns nothing.
    pub fn uncalled_function(code: &str) -> Option<&str> {
        let is_outermost =
            |line: &&str| !line.is_empty() && !line.starts_with([' ', '\t', '#', '/', '}', ')']);
        let mut last = None;
        for line in code.lines().filter(is_outermost) {
            let line = line.trim_start_matches("pub ").trim_start_matches("async ");
            let rest = ["function ", "def ", "fn "].iter().find_map(|keyword| line.strip_prefix(keyword))?;
            last = Some(rest.split_once('(')?.0.trim());
        }
        last.filter(|name| code.matches(&format!("{name}(")).count() <= 1)
    }
}

impl BodyDefinition {
    /// Reads a file of `tools/`.
    pub fn read_tool(name: &str, report: &Report) -> Self {
        Self::read(report, |fields| {
            let tool_name = fields.object("config").name("tool_name");
            BodySpec::Tool(ToolSpec::read(tool_name.as_deref().unwrap_or(name), fields))
        })
    }

    /// Reads a file of `nodes/`.
    pub fn read_node(name: &str, report: &Report) -> Self {
        if name == "wait" {
            report
                .at("")
                .warn("this hides the built-in node type `wait`", "to use that too, rename the file");
        } else if crate::BUILT_IN_TYPES.contains(&name) {
            report.at("").error(format!("`{name}` is a built-in node type"), "rename the file");
        }
        Self::read(report, |fields| {
            let listed = fields.list("handles");
            let mut handles: Vec<String> = listed.iter().map(|handle| text_of(handle).into()).collect();
            let is_nested = |handle: &Value| handle.is_object() || handle.is_array();
            if listed.iter().any(is_nested) || handles.iter().any(|handle| handle.trim().is_empty()) {
                fields.error("handles", "a handle must be a name", "write them as in `[hot, cold]`");
            }
            let mut seen = std::collections::BTreeSet::new();
            for repeated in handles.extract_if(.., |handle| !seen.insert(handle.clone())) {
                let message = format!("the handle `{repeated}` is listed twice");
                fields.location.child("handles").warn(message, "remove or rename one");
            }
            if handles.is_empty() {
                handles.push("default".to_owned());
            }
            BodySpec::Node(NodeSpec {
                name: name.to_owned(),
                description: fields.name("description").unwrap_or_default(),
                label: fields.name("label").unwrap_or_else(|| name.to_owned()),
                icon: fields.name("icon").unwrap_or_default(),
                category: fields.name("category").unwrap_or_else(|| "custom".to_owned()),
                handles,
                config_schema: fields.schema("config_schema"),
                toolable: fields.flag("toolable").unwrap_or(false),
                tool_exposure: fields.get("tool_exposure").cloned(),
                idempotent: fields.flag("idempotent").unwrap_or(false),
                require_approval: fields.flag("require_approval").unwrap_or(false),
            })
        })
    }

    /// The manifest of the component that is built from this definition.
    pub fn manifest(&self) -> Manifest {
        let (name, description, tools, nodes) = match &self.spec {
            BodySpec::Tool(tool) => (&tool.name, &tool.description, vec![tool.clone()], Vec::new()),
            BodySpec::Node(node) => (&node.name, &node.description, Vec::new(), vec![node.clone()]),
        };
        let (name, description) = (name.clone(), description.clone());
        Manifest { name, version: "0.0.0".to_owned(), description, tools, nodes, needs: self.needs.clone() }
    }

    fn read(report: &Report, spec: impl FnOnce(&Fields) -> BodySpec) -> Self {
        let fields = Fields::root(report);
        fields.ignore(&["name", "$schema"]);
        fields.list("aliases");
        let needs = fields.get("needs").cloned().unwrap_or_else(|| json!({}));
        let spec = spec(&fields);
        let method = fields.object("config").text("invoke_body").filter(|code| !code.trim().is_empty());
        let is_method = method.is_some();
        let (language, body) = read_body(&fields, method, report).unzip();
        let definition = Self { spec, body, language: language.unwrap_or_default(), is_method, needs };
        fields.finish();
        definition
    }
}

fn read_body(fields: &Fields, method: Option<String>, report: &Report) -> Option<(Language, Body)> {
    let (body, source) = (fields.text("body"), fields.name("source"));
    let implied = || match source.as_deref().and_then(|file| file.rsplit_once('.')) {
        Some((_, ending @ ("ts" | "py" | "php"))) => ending.to_owned(),
        Some((_, "rs")) => "rust".to_owned(),
        _ if body.as_ref().is_some_and(|body| body.trim_start().starts_with("<?php")) => "php".to_owned(),
        _ => "js".to_owned(),
    };
    let language = fields.name("language").unwrap_or_else(implied).to_lowercase();
    let config = fields.object("config");
    let class = config.name("class_path").or(config.name("class_name"));
    match (language.parse(), body, source) {
        (_, None, None) if method.is_some() => {
            return Some((Language::Php, Body::Inline(method?, report.document().origin(INVOKE_BODY))));
        }
        _ if method.is_some() => config.error(
            "invoke_body",
            "there is both an `invoke_body` and a `body` or a `source`",
            "keep one",
        ),
        (_, None, None) if class.is_some() => fields.location.error(
            format!("the code of this tool is in the class {}", class?),
            "put the class's file beside this one, and add `source` with its name",
        ),
        (Err(help), ..) => fields.error("language", format!("a body cannot be in `{language}`"), help),
        (_, Some(body), None) if has_joined_comment(&body, report.document()) => {
            let message = "YAML joins the lines of this body, so a comment would swallow the code after it";
            fields.error("body", message, "begin it with `body: |`")
        }
        (Ok(language), Some(body), None) => {
            return Some((language, Body::Inline(body, report.document().origin("/body"))));
        }
        (Ok(language), None, Some(source)) => return Some((language, Body::Source(source))),
        (_, Some(_), Some(_)) => fields.error("source", "there is both a `body` and a `source`", "keep one"),
        (_, None, None) => fields
            .location
            .error("there is no code to run", "add `body`, or `source` with the name of a file"),
    }
    None
}

/// Whether the first `//` comment of `body` goes on past the line on which its author ended it.
fn has_joined_comment(body: &str, document: &Document) -> bool {
    let start =
        body.match_indices("//").map(|(at, _)| at).find(|at| !body[..*at].ends_with([':', '"', '\'']));
    let comment = start.and_then(|at| body[at..].lines().next());
    document.is_folded("/body") && comment.is_some_and(|comment| !document.text().contains(comment))
}

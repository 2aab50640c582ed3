//! The tools that an agent is given.

use serde_json::Value;

use crate::fields::Fields;
use crate::{Reference, ToolSpec, ValueTemplate, is_typo_of, text_of};

/// Bounds the search for typos, because an untrusted definition may have very many arguments.
const MAX_ARGUMENTS_COMPARED: usize = 256;

/// One entry of an agent's `tools`: a tool, or a whole set of them.
#[derive(Clone, Debug)]
pub struct Binding {
    /// The tool or set, as in `tool:weather` or `toolkit:calculator`.
    pub reference: Reference,
    /// The members to keep; empty for all.
    pub only: Vec<String>,
    /// The members to leave out, even if `only` names them.
    pub exclude: Vec<String>,
    /// The settings of a tool that the provider runs.
    pub options: Value,
    /// Arguments that the model neither sees nor sets.
    pub fixed: Option<ValueTemplate>,
}

impl Binding {
    /// A binding of every tool that `reference` names, with no options.
    pub fn of(reference: Reference) -> Self {
        Self { reference, only: Vec::new(), exclude: Vec::new(), options: Value::Null, fixed: None }
    }

    /// Whether `only` and `exclude` let the named member through.
    pub fn includes(&self, name: &str) -> bool {
        let lists = |names: &[String]| names.iter().any(|listed| listed == name);
        !lists(&self.exclude) && (self.only.is_empty() || lists(&self.only))
    }

    /// Finds a typo in `parameters`, which would leave an argument to the model. Errors are `(message,
    /// help)`.
    pub fn check_fixed<'a>(&self, tools: impl Iterator<Item = &'a ToolSpec>) -> Result<(), (String, String)> {
        let Some(fixed) = self.fixed.as_ref().and_then(ValueTemplate::fields) else { return Ok(()) };
        let declared: Vec<_> =
            tools.flat_map(|tool| tool.input_schema.fields()).take(MAX_ARGUMENTS_COMPARED).collect();
        let is_open = |field: &str| fixed.iter().all(|(key, _)| *key != field);
        for (key, _) in fixed.iter().take(MAX_ARGUMENTS_COMPARED).filter(|(key, _)| !declared.contains(key)) {
            if let Some(meant) = declared.iter().find(|field| is_typo_of(key, field) && is_open(field)) {
                let message = format!("`{}` has no argument `{key}`", self.reference.name);
                return Err((message, format!("did you mean `{meant}`?")));
            }
        }
        Ok(())
    }

    pub(super) fn read_all(agent: &Fields) -> Vec<Self> {
        let location = agent.location.child("tools");
        let tools = agent.list("tools").iter().enumerate().filter_map(|(index, entry)| match entry {
            Value::String(name) => Some(Self::of(Reference::at(name.trim(), &location.child(index)))),
            entry => Self::read(&Fields::of(Some(entry), location.child(index))),
        });
        let servers = agent.objects("mcp_bindings").into_iter().filter_map(|entry| {
            entry.required("mcp_server_slug", "name a server of tenon.toml");
            let server = entry.reference("mcp_server_slug");
            let (only, exclude) = (names(&entry, "only_tools"), names(&entry, "exclude_tools"));
            entry.finish();
            let reference =
                server.map(|server| Reference { name: format!("mcp:{}", server.name), ..server })?;
            Some(Self { only, exclude, ..Self::of(reference) })
        });
        tools.chain(servers).collect()
    }

    fn read(entry: &Fields) -> Option<Self> {
        entry.required("ref", "name a tool, as in `tool:weather`");
        let (config, fixed) = (entry.object("config"), entry.object("parameters"));
        let binding = entry.reference("ref").map(|reference| Self {
            reference,
            only: names(entry, "only"),
            exclude: names(entry, "exclude"),
            options: config.get("options").cloned().unwrap_or_default(),
            fixed: fixed.entries().next().map(|_| ValueTemplate::parse_parameters(fixed.entries())),
        });
        config.finish();
        entry.ignore(&["only", "exclude"]);
        entry.finish();
        binding
    }
}

/// Reads a list of names, or one string of names separated by commas.
fn names(fields: &Fields, key: &'static str) -> Vec<String> {
    let names: Vec<String> = match fields.get(key) {
        Some(Value::String(text)) => text.split(',').map(|name| name.trim().to_owned()).collect(),
        _ => fields.list(key).iter().map(|name| text_of(name).trim().to_owned()).collect(),
    };
    names.into_iter().filter(|name| !name.is_empty()).collect()
}

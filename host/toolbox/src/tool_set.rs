//! An agent's tools under the names that its model uses.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};
use tenon_graph::{Language, suggest, text_of};
use tenon_link::{AgentTool, LinkedTool};

use crate::types::identifier;

/// A tool, with the arguments that the model neither sees nor sets.
pub struct BoundTool {
    /// The tool.
    pub tool: Arc<LinkedTool>,
    /// The fixed arguments. Null stands for one whose value is missing.
    pub fixed: Map<String, Value>,
}

/// The tools of one turn, by the name that the model sees.
pub struct ToolSet {
    /// The language of the model's programs, in which every name must be an identifier.
    pub(crate) language: Option<Language>,
    tools: IndexMap<String, BoundTool>,
}

impl ToolSet {
    /// Names the tools. A tool that is bound twice in the same way counts once.
    pub fn new(mut bound: Vec<BoundTool>, language: Option<Language>) -> Self {
        // The first tool with a name keeps it, and an untrusted tool must not get the calls meant for another.
        bound.sort_by_key(|bound| bound.tool.has_untrusted_name());
        let (mut tools, mut by_ref) = (IndexMap::<_, BoundTool>::new(), HashMap::<_, Vec<usize>>::new());
        for bound in bound {
            let twins = by_ref.entry(bound.tool.name.clone()).or_default();
            if twins.iter().any(|twin| tools[*twin].fixed == bound.fixed) {
                continue;
            }
            twins.push(tools.len());
            let own = &bound.tool.spec.name;
            let own = language.map_or_else(|| own.clone(), |language| identifier(own, language));
            let mut names = [own.clone()].into_iter().chain((2..).map(|number| format!("{own}_{number}")));
            tools.insert(names.find(|name| !tools.contains_key(name)).unwrap_or_default(), bound);
        }
        Self { language, tools }
    }

    /// The tools in order, with their names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&String, &BoundTool)> + Clone {
        self.tools.iter()
    }

    /// The tools' names.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.tools.keys()
    }

    /// The tool with this name. The error is for the model.
    pub fn get(&self, name: &str) -> Result<&BoundTool, String> {
        self.tools
            .get(name)
            .ok_or_else(|| format!("there is no tool `{name:.200}`; {}", suggest(name, self.names())))
    }

    /// The names of the tools that best match the input of `find_tools`. An empty query matches the first.
    pub fn find(&self, input: &Value) -> Vec<&str> {
        let (query, limit) = (text_of(&input["query"]), input["limit"].as_u64().unwrap_or(5) as usize);
        let names = self.names().map(String::as_str);
        if !query.contains(char::is_alphanumeric) {
            return names.take(limit).collect();
        }
        let texts: Vec<_> = self.iter().map(|(name, bound)| searched_text(name, &bound.tool)).collect();
        let ranked = tenon_knowledge::rank_texts(&words_of(&query), &texts);
        let exact = names.filter(|name| *name == query.trim());
        let ranked = ranked.into_iter().filter_map(|index| Some(self.tools.get_index(index)?.0.as_str()));
        exact.chain(ranked.filter(|name| *name != query.trim())).take(limit).collect()
    }

    /// Whether one of the tools has the name of a tool that Tenon adds.
    pub(crate) fn shadows(&self, own: AgentTool) -> bool {
        self.language.is_none() && self.tools.contains_key(own.name())
    }
}

impl BoundTool {
    /// The schema of the arguments that the model sets.
    pub(crate) fn open_schema(&self) -> Value {
        let source = self.tool.spec.input_schema.source();
        let mut schema = if source.is_object() { source.clone() } else { json!({ "type": "object" }) };
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.retain(|key, _| !self.fixed.contains_key(key));
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|key| !self.fixed.contains_key(&*text_of(key)));
        }
        schema
    }

    /// The tool's input for what a model wrote. `inspect` sees the repaired arguments. Errors are for the model.
    pub fn input_for(
        &self,
        mut written: Map<String, Value>,
        inspect: impl FnOnce(&mut Value) -> Result<(), String>,
    ) -> Result<Value, String> {
        let Self { tool, fixed } = self;
        // The fixed arguments may decide which of the schema's alternatives the others follow.
        written.extend(fixed.clone());
        let (schema, mut arguments) = (&tool.spec.input_schema, Value::Object(written));
        schema.repair(&mut arguments);
        inspect(&mut arguments)?;
        if let Value::Object(arguments) = &mut arguments {
            // A model sets only what it was offered, unless the schema says that there may be more.
            arguments.retain(|key, _| !schema.is_unknown_field(key));
            arguments.extend(fixed.clone());
            // A fixed argument whose value is missing must not clear a field.
            let required = schema.source()["required"].as_array().map_or(&[][..], Vec::as_slice);
            arguments.retain(|key, value| {
                !(value.is_null() && fixed.contains_key(key)) || required.iter().any(|name| name == key)
            });
        }
        tool.admit(&mut arguments).map_err(|fault| fault.to_string())?;
        Ok(arguments)
    }

    /// Like [`Self::input_for`], for a program's call. No model reads its result, so dropping an unknown
    /// argument, such as a misspelt filter, would go unnoticed.
    pub fn input_for_code(&self, name: &str, written: Value) -> Result<Value, String> {
        let Value::Object(written) = written else {
            return Err(format!("`{name}` takes one object of named arguments"));
        };
        let (schema, is_open) = (&self.tool.spec.input_schema, |key: &&str| !self.fixed.contains_key(*key));
        self.input_for(written, |arguments| {
            let keys = arguments.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
            keys.filter(is_open).find(|key| schema.is_unknown_field(key)).map_or(Ok(()), |key| {
                Err(format!(
                    "`{name}` has no argument `{key:.80}`; {}",
                    suggest(key, schema.fields().filter(is_open))
                ))
            })
        })
    }

    /// A call's arguments without the fixed ones.
    pub fn as_written(&self, arguments: &Value) -> Value {
        self.as_shown(arguments, arguments)
    }

    /// Edited arguments as the model sees them, which is without the fixed ones that were left alone.
    pub fn as_shown(&self, edited: &Value, original: &Value) -> Value {
        let mut shown = edited.clone();
        if let Value::Object(shown) = &mut shown {
            shown.retain(|key, value| !self.fixed.contains_key(key) || original.get(key) != Some(value));
        }
        shown
    }
}

/// A name and a summary say more about a tool than its other words do, so they count several times.
fn searched_text(name: &str, tool: &LinkedTool) -> String {
    let (words, description) = (words_of(name), &tool.spec.description);
    let summary = description.lines().next().unwrap_or_default();
    format!("{} {words} {words} {summary:.200} {summary:.200} {description:.500}", tool.name)
}

/// Splits `listIssues` into its words.
fn words_of(text: &str) -> String {
    let mut words = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_uppercase() && words.ends_with(char::is_lowercase) {
            words.push(' ');
        }
        words.push(letter);
    }
    // A word such as `GitHub` must also match as a whole.
    if words.len() == text.len() { words } else { format!("{words} {text}") }
}

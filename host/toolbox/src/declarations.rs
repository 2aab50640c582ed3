//! Decides which tools a model is told of, and in which form.

use indexmap::IndexSet;
use serde_json::{Value, json};
use tenon_graph::{Language, ToolChoice};
use tenon_link::{Agent, AgentTool, Audience};
use tenon_model::ToolDeclaration;

use crate::file_schema::ask_for_names;
use crate::types::signature;
use crate::{BoundTool, ToolSet};

/// OpenAI takes no more tools than this in one request.
const MAX_DECLARED: usize = 128;
/// This is about 16,000 tokens in every round.
const MAX_DECLARED_BYTES: usize = 64 << 10;
/// How many found tools stay declared. The model can find an earlier one again.
const MAX_FOUND: usize = 40;
const MAX_SUGGESTED: usize = 30;

/// The tools that a model is offered in one turn.
pub struct Presentation {
    /// The tools that Tenon adds, with their declarations.
    own: Vec<(AgentTool, ToolDeclaration)>,
    /// The names of the agent's tools that the model is offered directly.
    direct: IndexSet<String>,
}

impl Presentation {
    /// `searches` is the agent's choice between `find_tools` and all declarations. Without it, size decides.
    pub fn new(agent: &Agent, tools: &ToolSet, searches: Option<bool>, has_thread: bool) -> Self {
        let searches = searches.unwrap_or_else(|| tools.is_large()) && !tools.shadows(AgentTool::FindTools);
        let declare = |own: AgentTool| {
            let (name, input_schema) = (own.name().to_owned(), own.input_schema().source().clone());
            (
                own,
                ToolDeclaration {
                    name,
                    description: own.description(agent, Audience::OwnModel { has_thread }),
                    input_schema,
                },
            )
        };
        let mut own = Vec::from_iter(searches.then(|| declare(AgentTool::FindTools)));
        if tools.language.is_some() {
            let mut run_code = declare(AgentTool::RunCode);
            run_code.1.description += &match tools.iter().len() {
                0 => "\nThere are no tools.".to_owned(),
                _ if searches => "\n`find_tools` gives the declarations of the tools.".to_owned(),
                _ => format!("\n\n{}", tools.signatures(tools.names().map(String::as_str))),
            };
            own.push(run_code);
        }
        let direct = if own.is_empty() { tools.names().cloned().collect() } else { IndexSet::new() };
        Self { own, direct }
    }

    /// The added tool with this name.
    pub fn own_tool(&self, name: &str) -> Option<AgentTool> {
        self.own.iter().map(|(own, _)| *own).find(|own| own.name() == name)
    }

    /// Offers the tool that `choice` forces, since a provider must know it.
    pub fn add_chosen(&mut self, choice: &ToolChoice) {
        if let ToolChoice::Tool(name) = choice
            && self.own_tool(name).is_none()
        {
            self.direct.insert(name.clone());
        }
    }

    /// Offers the tools that a result of `find_tools` names. In code mode the result is text, and names none.
    pub fn add_found(&mut self, result: &Value) {
        for name in result.as_array().into_iter().flatten().filter_map(|found| found["name"].as_str()) {
            self.direct.shift_remove(name);
            self.direct.insert(name.to_owned());
        }
        self.direct.drain(..self.direct.len().saturating_sub(MAX_FOUND));
    }

    /// What the next request declares.
    pub fn declarations(&self, tools: &ToolSet) -> Vec<ToolDeclaration> {
        let direct = self.direct.iter().filter_map(|name| Some(declaration(name, tools.get(name).ok()?)));
        self.own.iter().map(|(_, declared)| declared.clone()).chain(direct).collect()
    }
}

impl ToolSet {
    /// The result of `find_tools`: declarations in code mode, and otherwise a list of names and summaries.
    pub fn search(&self, input: &Value) -> Value {
        let found = self.find(input);
        if found.is_empty() {
            let some = Vec::from_iter(self.names().take(MAX_SUGGESTED).map(|name| format!("{name:.64}")));
            return format!(
                "No tool matches. Try other words. These are some of the tools: {}",
                some.join(", ")
            )
            .into();
        } else if self.language.is_some() {
            return self.signatures(found.into_iter()).into();
        }
        let summarize = |name| {
            let summary = self.get(name).ok()?.tool.spec.description.lines().next().unwrap_or_default();
            Some(json!({ "name": name, "description": format!("{summary:.200}") }))
        };
        found.into_iter().filter_map(summarize).collect()
    }

    fn is_large(&self) -> bool {
        let size = |(name, bound): (&String, &BoundTool)| match self.language {
            Some(language) => bound.signature(name, language).len(),
            None => {
                name.len()
                    + bound.tool.spec.description.len()
                    + bound.tool.spec.input_schema.source().to_string().len()
            }
        };
        self.iter().len() > MAX_DECLARED || self.iter().map(size).sum::<usize>() > MAX_DECLARED_BYTES
    }

    fn signatures<'a>(&self, names: impl Iterator<Item = &'a str>) -> String {
        let language = self.language.unwrap_or_default();
        let all: String =
            names.filter_map(|name| Some(self.get(name).ok()?.signature(name, language))).collect();
        match language {
            Language::Python => format!("class tools:\n{all}"),
            _ => format!("declare const tools: {{\n{all}}}"),
        }
    }
}

impl BoundTool {
    fn signature(&self, name: &str, language: Language) -> String {
        let output = self.tool.output_schema().unwrap_or_default();
        signature(language, name, &self.tool.spec.description, &self.open_schema(), &output)
    }
}

fn declaration(name: &str, bound: &BoundTool) -> ToolDeclaration {
    let mut input_schema = bound.open_schema();
    ask_for_names(&mut input_schema);
    ToolDeclaration { name: name.to_owned(), description: bound.tool.spec.description.clone(), input_schema }
}

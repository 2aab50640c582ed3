//! The tools through which a model reaches an agent's other tools, and what the model is told of them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::json;
use tenon_graph::{CodeModeSettings, Language, Schema};

use crate::{Agent, Offer};

/// The description of `find_tools` names this many sources of tools.
const MAX_SOURCES_NAMED: usize = 60;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AgentTool {
    RunCode,
    FindTools,
}

/// Whose model reads a description, which decides what its programs have.
#[derive(Clone, Copy)]
pub enum Audience {
    /// The agent's own, whose programs have the conversation's files and, in a thread, kept values.
    OwnModel {
        has_thread: bool,
    },
    Other,
}

impl AgentTool {
    pub const ALL: [Self; 2] = [Self::FindTools, Self::RunCode];

    pub fn name(self) -> &'static str {
        match self {
            Self::RunCode => "run_code",
            Self::FindTools => "find_tools",
        }
    }

    pub fn input_schema(self) -> &'static Schema {
        static SCHEMAS: LazyLock<[Schema; 2]> = LazyLock::new(|| {
            let code = json!({ "code": { "type": "string", "description": "The program" } });
            let search = json!({
                "query": { "type": "string", "description": "Keywords for what the tool does, or its name" },
                "limit": { "type": "integer", "minimum": 1, "maximum": 20, "default": 5 },
            });
            [(code, "code"), (search, "query")].map(|(properties, required)| {
                let schema = json!({ "type": "object", "properties": properties, "required": [required] });
                Schema::compile(&schema).expect("these schemas are valid")
            })
        });
        &SCHEMAS[self as usize]
    }

    pub fn description(self, agent: &Agent, caller: Audience) -> String {
        match (self, &agent.code_mode) {
            (Self::RunCode, Some(code_mode)) => how_to_write(&code_mode.settings, caller),
            (_, Some(_)) => format!(
                "Finds tools by keyword, and gives their declarations for use in `run_code`. The tools: {}.",
                sources_of(agent)
            ),
            (_, None) => {
                format!(
                    "Finds more tools by keyword. You can then call them. The tools: {}.",
                    sources_of(agent)
                )
            }
        }
    }
}

fn how_to_write(CodeModeSettings { language, packages, .. }: &CodeModeSettings, caller: Audience) -> String {
    let [name, call, overlap, print, read, file, library] = match language {
        Language::Python => [
            "Python",
            "await tools.NAME(key=value)",
            "asyncio.gather",
            "print",
            "files.read(entry).text",
            "File(content, \"name.ext\")",
            "the standard library",
        ],
        _ => [
            "JavaScript",
            "await tools.NAME({key: value})",
            "Promise.all",
            "console.log",
            "await (await files.read(entry)).text()",
            "new File([content], \"name.ext\")",
            "Node's modules for data",
        ],
    };
    let packages: String = packages.iter().map(|name| format!("`{name}`, ")).collect();
    let (mut files, mut keeping) = (String::new(), "");
    if let Audience::OwnModel { has_thread } = caller {
        files = format!(
            "`attachments` lists file entries (`name`, `mime_type`): the user's, newest first, and then those that \
             tools returned. `{read}` reads one. Return `{file}`, alone or within a value, to give the user a file.\n"
        );
        keeping = if has_thread {
            ", except what you keep with `kv.set(key, value)` for `kv.get(key)`"
        } else {
            ""
        };
    }
    format!(
        "Runs a {name} program: the statements of an async function, ending in `return`. You see only what it \
         returns and what `{print}` prints, so do the whole job in one program and return little.\n\
         Call a tool with `{call}`, and several at once with `{overlap}`, so that a person can approve them \
         together. A call that fails or is rejected throws.\n\
         {files}It can import {packages}{library}, and has no network. Nothing lasts between programs{keeping}."
    )
}

/// Names each set of tools with its size, and each tool that is in no set.
fn sources_of(agent: &Agent) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for offer in &agent.offers {
        let source = match offer {
            Offer::Server(server, _) => format!("all of the server {server}"),
            Offer::Tool(tool, _) => match tool.name.splitn(3, [':', '/']).collect::<Vec<_>>()[..] {
                ["api" | "toolkit", set, _] => set.to_owned(),
                [plugin, _] if tool.name.contains('/') => plugin.to_owned(),
                _ => tool.spec.name.clone(),
            },
        };
        *counts.entry(source).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let name = |(source, count): &(String, usize)| match count {
        1 => format!("{source:.64}"),
        _ => format!("{count} of {source:.64}"),
    };
    let mut names: Vec<_> = counts.iter().take(MAX_SOURCES_NAMED).map(name).collect();
    names.extend((counts.len() > MAX_SOURCES_NAMED).then(|| "and more".to_owned()));
    names.join(", ")
}

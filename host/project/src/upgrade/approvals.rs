//! What the name in an approval stands for in a program, so that two programs can be compared.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tenon_graph::Node;
use tenon_link::component::{Component, Origin};
use tenon_link::config::Config;
use tenon_link::{Agent, HttpTool, LinkedTool, Offer, Pin, Program, Target, ToolBody};

/// A pause names its node and not its workflow, so this looks in all of them.
pub(super) fn nodes_named<'a>(
    program: &'a Program,
    id: &'a str,
) -> impl Iterator<Item = (&'a Node, &'a Target)> {
    let workflows = program.workflows.values();
    workflows.filter_map(move |flow| {
        flow.graph.find(id).map(|index| (&flow.graph.nodes[index], &flow.targets[index]))
    })
}

/// A description of each tool or node type that the node can call under this name.
pub(super) fn versions_of(program: &Program, config: &Config, node_id: &str, name: &str) -> BTreeSet<String> {
    let (mut tools, mut versions) = (Vec::new(), BTreeSet::new());
    program.granted_tools.values().for_each(|tool| add_tool(tool, &mut tools));
    for (_, target) in nodes_named(program, node_id) {
        match target {
            Target::Tool(tool) => add_tool(tool, &mut tools),
            Target::Agent(agent) => add_offers(agent, &mut tools),
            Target::NodeType(node_type) if node_type.name == name => {
                versions.insert(code_of(&node_type.component, &program.pin, config).to_string());
            }
            _ => {}
        }
    }
    // A model sees a second tool with the same name as `NAME_2`.
    let unnumbered =
        name.rsplit_once('_').filter(|(_, number)| number.parse::<u32>().is_ok()).map(|(it, _)| it);
    tools.retain(|tool| tool.name == name || tool.spec.name == name || Some(&*tool.spec.name) == unnumbered);
    let describe = |tool: &LinkedTool| {
        json!([tool.name, tool.spec.input_schema.source(), body_of(tool, &program.pin, config)]).to_string()
    };
    versions.extend(tools.into_iter().map(describe));
    versions
}

fn add_tool<'a>(tool: &'a LinkedTool, tools: &mut Vec<&'a LinkedTool>) {
    tools.push(tool);
    if let ToolBody::Specialist(agent) = &tool.body {
        add_offers(agent, tools);
    }
}

fn add_offers<'a>(agent: &'a Agent, tools: &mut Vec<&'a LinkedTool>) {
    for offer in &agent.offers {
        if let Offer::Tool(tool, _) = offer {
            add_tool(tool, tools);
        }
    }
}

fn body_of(tool: &LinkedTool, pin: &Pin, config: &Config) -> Value {
    match &tool.body {
        ToolBody::Guest(component) => code_of(component, pin, config),
        ToolBody::Node(node_type, data) => {
            json!([code_of(&node_type.component, pin, config), format!("{data:?}")])
        }
        ToolBody::Webhook(HttpTool::Webhook(webhook), _) => {
            json!([webhook.method, webhook.url, webhook.headers])
        }
        ToolBody::Webhook(HttpTool::Operation(api), _) => json!(api.operation),
        ToolBody::Search { base, .. } => json!(base),
        ToolBody::Toolkit(_) | ToolBody::Mcp(_) => Value::Null,
        ToolBody::Workflow(file) if *file != pin.main => all_but_main(pin),
        // The rest may be defined in the main workflow itself, so any edit counts.
        _ => json!(pin.digest()),
    }
}

fn code_of(component: &Component, pin: &Pin, config: &Config) -> Value {
    let code = match &component.origin {
        Origin::Project { language, body, imports, .. } => {
            json!([language.names(), &**body, imports.digest()])
        }
        Origin::Plugin => {
            json!(pin.plugins.get(component.name.as_str()).map_or(pin.digest(), String::as_str))
        }
    };
    // A guest that calls other tools does whatever they do.
    if config.grant(&component.name).tools().is_empty() { code } else { json!([code, all_but_main(pin)]) }
}

fn all_but_main(pin: &Pin) -> Value {
    let files = Vec::from_iter(pin.files.iter().filter(|(file, _)| **file != pin.main));
    json!([files, pin.imports, pin.plugins, pin.apis, pin.bundle])
}

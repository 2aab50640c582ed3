//! What the name in an approval stands for in a program, so that two programs can be compared.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tenon_base::Owner;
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

/// What a name can stand for, by the route to its caller. Each list is in the order in which the caller has its
/// tools, because that decides which of them gets the name.
pub(super) type Versions = BTreeMap<String, Vec<Value>>;

struct VersionFinder<'a> {
    name: &'a str,
    pin: &'a Pin,
    config: &'a Config,
    versions: Versions,
}

/// A description of each tool or node type that the node can call under this name.
pub(super) fn versions_of(program: &Program, config: &Config, node_id: &str, name: &str) -> Versions {
    let mut finder = VersionFinder { name, pin: &program.pin, config, versions: Versions::new() };
    for (granted, tool) in &program.granted_tools {
        finder.add_tool(&format!("grant {granted}"), tool);
    }
    for (file, flow) in &program.workflows {
        let Some(index) = flow.graph.find(node_id) else { continue };
        let route = format!("workflow {}", Owner::of_file(file).file(flow.graph.stored_name()));
        match &flow.targets[index] {
            Target::Tool(tool) => finder.add_tool(&route, tool),
            Target::Agent(agent) => finder.add_offers(&route, agent),
            Target::NodeType(node_type) if node_type.name == name => {
                let code = code_of(&node_type.component, &program.pin, config);
                finder.add(&route, json!([node_type.spec.config_schema.source(), code]));
            }
            _ => {}
        }
    }
    // A tool that cannot be found may be anywhere, so any edit counts.
    if finder.versions.is_empty() {
        finder.add("", json!(program.pin.digest()));
    }
    finder.versions
}

impl VersionFinder<'_> {
    fn add(&mut self, route: &str, version: Value) {
        self.versions.entry(route.to_owned()).or_default().push(version);
    }

    fn add_tool(&mut self, route: &str, tool: &LinkedTool) {
        // A model sees a second tool with the same name as `NAME_2`.
        let unnumbered =
            self.name.rsplit_once('_').filter(|(_, number)| number.parse::<u32>().is_ok()).map(|(it, _)| it);
        if tool.name == self.name || tool.spec.name == self.name || Some(&*tool.spec.name) == unnumbered {
            let body = body_of(tool, self.pin, self.config);
            self.add(route, json!([tool.name, tool.spec.input_schema.source(), body]));
        }
        if let ToolBody::Specialist(agent) | ToolBody::OfAgent(agent, _) = &tool.body {
            self.add_offers(&format!("{route} > {}", tool.name), agent);
        }
    }

    fn add_offers(&mut self, route: &str, agent: &Agent) {
        for offer in &agent.offers {
            match offer {
                Offer::Tool(tool, _) => self.add_tool(route, tool),
                // A server may have a tool of any name.
                Offer::Server(server, binding) => {
                    self.add(route, json!([server, binding.only, binding.exclude]))
                }
            }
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

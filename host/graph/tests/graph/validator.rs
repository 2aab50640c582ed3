use fastrand::Rng;
use serde_json::{Value, json};
use tenon_base::Problem;
use tenon_graph::{Action, BUILT_IN_TYPES, Document, Graph, Report};

use crate::support::{pick, seeds, value};

const KINDS: &[(&str, &[&str])] = &[
    ("set_state", &["default", "error"]),
    ("condition", &["true", "false"]),
    ("loop", &["continue", "exit"]),
    ("each", &["item", "default"]),
    ("fork", &["left", "right", "default"]),
    ("join", &["default"]),
    ("stop", &[]),
];
/// These node types need a model or a server, or never run.
const UNTESTED_TYPES: &[&str] = &["agent", "llm", "intent_classifier", "rag", "mcp", "note"];

struct RandomGraph {
    kinds: Vec<&'static str>,
    edges: Vec<(usize, &'static str, usize)>,
}

impl RandomGraph {
    /// Node 0 is the start. Most edges lead forward, so that many graphs have no cycle.
    fn random(rng: &mut Rng) -> Self {
        let size = rng.usize(2..9);
        let mut graph = Self { kinds: vec!["start"], edges: vec![(0, "default", 1)] };
        for source in 1..size {
            let (kind, handles) = if source + 1 == size { ("stop", &[][..]) } else { pick(rng, KINDS) };
            graph.kinds.push(kind);
            for handle in handles {
                let lowest = if rng.usize(..3) == 0 { 1 } else { source + 1 };
                graph.edges.extend((rng.usize(..8) > 0).then_some((
                    source,
                    *handle,
                    rng.usize(lowest..size),
                )));
            }
        }
        graph
    }

    /// Each edge is written either as a `next` or in `edges`.
    fn to_json(&self, rng: &mut Rng) -> Value {
        let node = |(id, kind)| {
            let data = if kind == &"each" { json!({"items": "list"}) } else { json!({}) };
            json!({"id": format!("n{id}"), "type": kind, "data": data})
        };
        let (mut nodes, mut edges): (Vec<_>, _) =
            (self.kinds.iter().enumerate().map(node).collect(), Vec::new());
        for (source, handle, target) in &self.edges {
            match rng.bool() {
                true => nodes[*source]["next"][handle] = format!("n{target}").into(),
                false => edges.push(json!({"source": format!("n{source}"), "sourceHandle": handle, "target": format!("n{target}")})),
            }
        }
        rng.shuffle(&mut nodes);
        json!({"nodes": nodes, "edges": edges})
    }

    /// Follows every walk of up to `steps` edges that no `loop` or `each` bounds.
    fn can_walk(&self, from: usize, steps: usize) -> bool {
        let mut edges = self.edges.iter().filter(|(source, handle, _)| *source == from && *handle != "item");
        steps == 0
            || self.kinds[from] != "loop" && edges.any(|(.., target)| self.can_walk(*target, steps - 1))
    }

    fn reaches(&self, target: usize, steps: usize) -> bool {
        let mut sources = self.edges.iter().filter(|edge| edge.2 == target);
        target == 0 || steps > 0 && sources.any(|(source, ..)| self.reaches(*source, steps - 1))
    }
}

fn read(graph: &Value) -> (Graph, Vec<Problem>) {
    let document = Document::parse("w.json", &format!("{graph:#}")).unwrap();
    let report = Report::new(&document);
    let graph = Graph::read("w", &report);
    graph.check_paths(&report);
    (graph, report.finish())
}

#[test]
fn cycles_and_reach_agree_with_brute_force_and_a_valid_graph_keeps_its_edges() {
    let (mut cyclic, mut valid) = (0, 0);
    for mut rng in seeds(2000) {
        let graph = RandomGraph::random(&mut rng);
        let (json, size) = (graph.to_json(&mut rng), graph.kinds.len());
        let (workflow, problems) = read(&json);
        let says = |words: &str| problems.iter().any(|problem| problem.message.contains(words));

        let has_cycle = (0..size).any(|node| graph.can_walk(node, size));
        assert_eq!(says("closes a cycle"), has_cycle, "{json}");
        cyclic += usize::from(has_cycle);
        for node in 0..size {
            assert_eq!(says(&format!("nothing leads to `n{node}`")), !graph.reaches(node, size), "{json}");
        }
        if !problems.iter().any(Problem::is_error) {
            valid += 1;
            let index = |node: &usize| workflow.find(&format!("n{node}"));
            assert_eq!(workflow.first, index(&1));
            for (source, handle, target) in &graph.edges {
                assert_eq!(workflow.nodes[index(source).unwrap()].next(handle), index(target), "{json}");
            }
        }
    }
    assert!(cyclic > 200 && valid > 200, "{cyclic} graphs had a cycle, and {valid} were valid");
}

#[test]
fn a_damaged_graph_gets_problems_with_a_place_and_a_remedy() {
    let fields: Vec<_> =
        "id type next data title retry timeout_ms checkpoint key value operator value_type rules \
        cases max_steps seconds join items concurrency state_map parameters tool_ref output_key source target"
            .split(' ')
            .collect();
    let types: Vec<_> =
        BUILT_IN_TYPES.iter().copied().filter(|kind| !UNTESTED_TYPES.contains(kind)).collect();
    for mut rng in seeds(2000) {
        let mut json = RandomGraph::random(&mut rng).to_json(&mut rng);
        for _ in 0..rng.usize(1..5) {
            let (at, field) = (rng.usize(..4), pick(&mut rng, &fields));
            let places = [format!("/nodes/{at}"), format!("/nodes/{at}/data"), format!("/edges/{at}")];
            let Some(Value::Object(object)) = json.pointer_mut(&places[rng.usize(..3)]) else { continue };
            match rng.usize(..3) {
                0 => object.insert("type".into(), pick(&mut rng, &types).into()),
                _ => object.insert(field.into(), value(&mut rng, 2)),
            };
        }
        let (workflow, problems) = read(&json);
        for problem in &problems {
            assert!(
                problem.line > 0 && problem.column > 0 && !problem.help.is_empty(),
                "{problem} in {json}"
            );
        }
        if !problems.iter().any(Problem::is_error) {
            assert!(workflow.first.is_some(), "{json}");
            for node in &workflow.nodes {
                assert!(
                    !matches!(node.action, Action::Fork { join } if workflow.nodes[join].kind != "join"),
                    "{json}"
                );
            }
        }
    }
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let link =
        |id: usize| json!({"id": id, "type": if id == 0 { "start" } else { "set_state" }, "next": id + 1});
    let nodes: Vec<_> = (0..10_000).map(link).chain([json!({"id": 10_000, "type": "stop"})]).collect();
    assert_eq!(read(&json!({"nodes": nodes})).1, []);
}

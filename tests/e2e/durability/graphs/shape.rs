//! Random programs of nested blocks, and the workflow files that say the same.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

const MAX_DEPTH: usize = 3;
/// Bounds how many simple blocks a run visits.
const MAX_VISITS: usize = 24;
pub const ALWAYS: u32 = 1000;

pub struct Block {
    pub id: String,
    pub kind: Kind,
    pub retries: bool,
    /// Whether its `error` handle is wired.
    pub catches: bool,
}

/// The simple ones add to the text at `trail`.
pub enum Kind {
    Set,
    Human,
    Work { asks: bool, failures: u32 },
    Loop { passes: usize, body: Vec<Block> },
    Fork(Vec<Vec<Block>>),
    Each { items: usize, concurrency: usize, fails_fast: bool, body: Vec<Block> },
    Child { by_guest: bool, body: Vec<Block> },
}

pub fn random(rng: &mut Rng) -> Vec<Block> {
    loop {
        let blocks = sequence(rng, "n", 0);
        if (MAX_VISITS / 3..=MAX_VISITS).contains(&visits(&blocks)) {
            return blocks;
        }
    }
}

fn sequence(rng: &mut Rng, prefix: &str, depth: usize) -> Vec<Block> {
    (0..rng.usize(1..=2)).map(|index| block(rng, format!("{prefix}{index}"), depth)).collect()
}

fn block(rng: &mut Rng, id: String, depth: usize) -> Block {
    let body = |rng: &mut Rng, branch: char| sequence(rng, &format!("{id}{branch}"), depth + 1);
    let kind = match rng.u8(..if depth < MAX_DEPTH { 12 } else { 6 }) {
        0 => Kind::Set,
        1 => Kind::Human,
        2..6 => Kind::Work { asks: rng.u8(..3) == 0, failures: [0, 0, 0, 1, 1, ALWAYS][rng.usize(..6)] },
        6 => Kind::Loop { passes: 2, body: body(rng, 'l') },
        7 | 8 => Kind::Fork(('a'..).take(rng.usize(2..=3)).map(|branch| body(rng, branch)).collect()),
        9 | 10 => {
            let (items, concurrency, fails_fast) = (rng.usize(..=3), rng.usize(1..=3), rng.u8(..4) == 0);
            Kind::Each { items, concurrency, fails_fast, body: body(rng, 'e') }
        }
        _ => Kind::Child { by_guest: rng.bool(), body: body(rng, 'c') },
    };
    let can_fail = !matches!(kind, Kind::Set | Kind::Human | Kind::Loop { .. });
    let retries = matches!(kind, Kind::Work { failures: 1, .. }) || (can_fail && rng.u8(..3) == 0);
    Block { id, kind, retries, catches: can_fail && rng.bool() }
}

fn visits(blocks: &[Block]) -> usize {
    let of = |block: &Block| match &block.kind {
        Kind::Loop { passes: times, body } | Kind::Each { items: times, body, .. } => times * visits(body),
        Kind::Fork(branches) => branches.iter().map(|branch| visits(branch)).sum(),
        Kind::Child { body, .. } => visits(body),
        _ => 1,
    };
    blocks.iter().map(of).sum()
}

/// By name; the main one is `w`.
pub fn workflows(blocks: &[Block]) -> BTreeMap<String, Value> {
    let mut files = BTreeMap::new();
    add_workflow(&mut files, "w", blocks);
    files
}

fn add_workflow(files: &mut BTreeMap<String, Value>, name: &str, blocks: &[Block]) {
    let mut writer = Writer { files, nodes: Vec::new() };
    let first = writer.sequence(blocks, "done");
    let open = writer.set("open", "trail", "{{input}}".into(), &first);
    writer.nodes.push(json!({ "id": "start", "type": "start", "next": open }));
    writer.nodes.push(json!({ "id": "done", "type": "stop", "data": { "reply": "{{trail}}" } }));
    let workflow = json!({ "nodes": writer.nodes });
    files.insert(name.to_owned(), workflow);
}

/// Each method takes the id of the node that follows, and returns that of its own first.
struct Writer<'a> {
    files: &'a mut BTreeMap<String, Value>,
    nodes: Vec<Value>,
}

impl Writer<'_> {
    fn sequence(&mut self, blocks: &[Block], next: &str) -> String {
        blocks.iter().rfold(next.to_owned(), |next, block| self.block(block, &next))
    }

    fn set(&mut self, id: &str, key: &str, value: Value, next: &str) -> String {
        let data = json!({ "key": key, "value": value });
        self.nodes.push(json!({ "id": id, "type": "set_state", "data": data, "next": next }));
        id.to_owned()
    }

    fn block(&mut self, Block { id, kind, retries, catches }: &Block, next: &str) -> String {
        let (trail, mut first) = (format!("{{{{trail}}}} {id}"), id.clone());
        let mut handles = json!({ "default": next });
        let (node_type, data) = match kind {
            Kind::Set => return self.set(id, "trail", trail.into(), next),
            Kind::Human => ("human", json!({ "prompt": trail, "output_key": "trail" })),
            Kind::Work { asks, failures } => ("work", json!({ "asks": asks, "failures": failures })),
            Kind::Loop { passes, body } => {
                handles = json!({ "continue": self.sequence(body, id), "exit": next });
                ("loop", json!({ "state_key": "never", "max_steps": passes, "on_limit": "exit" }))
            }
            Kind::Fork(branches) => {
                let join = format!("{id}_join");
                self.nodes
                    .push(json!({ "id": join, "type": "join", "data": { "output_key": id }, "next": next }));
                for (index, branch) in branches.iter().enumerate() {
                    handles[format!("b{index}")] = self.sequence(branch, &join).into();
                }
                handles["default"] = join.into();
                ("fork", json!({}))
            }
            Kind::Each { items, concurrency, fails_fast, body } => {
                first = self.set(&format!("{id}_items"), "items", (0..*items).collect(), id);
                let body = self.sequence(body, id);
                handles["item"] =
                    self.set(&format!("{id}_mark"), "trail", "{{trail}} #{{item}}".into(), &body).into();
                let on_error = if *fails_fast { "fail" } else { "continue" };
                (
                    "each",
                    json!({
                        "items": "items", "concurrency": concurrency, "on_error": on_error, "output_key": id,
                    }),
                )
            }
            Kind::Child { by_guest, body } => {
                let name = format!("child_{id}");
                add_workflow(self.files, &name, body);
                match by_guest {
                    true => ("call", json!({ "workflow": name })),
                    false => (
                        "run_workflow",
                        json!({ "workflow_ref": name, "message": "{{trail}}", "output_key": "trail" }),
                    ),
                }
            }
        };
        if *catches {
            let caught = format!("{{{{trail}}}} {id} caught {{{{error.kind}}}}");
            handles["error"] = self.set(&format!("{id}_caught"), "trail", caught.into(), next).into();
        }
        let mut node = json!({ "id": id, "type": node_type, "data": data, "next": handles });
        if *retries {
            node["retry"] = json!({ "max_attempts": 2, "backoff_ms": 1 });
        }
        self.nodes.push(node);
        first
    }
}

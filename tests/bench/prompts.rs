//! The bytes and the rounds that three jobs cost, with and without code mode.
//!
//! The model is a script that makes the fewest calls that each job needs, so this shows cost and not skill.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::measure::{folder, tenon};
use crate::server::{Response, Server};

const SPEC: &str = "../../tests/apis/node_modules/@octokit/openapi/generated/api.github.com.json";
const TOOLS: [(&str, &str); 4] = [
    ("tools/list_orders.yaml", "description: Lists the ids of a customer's orders
input_schema: {type: object, properties: {customer: {type: string}}, required: [customer]}
output_schema: {type: array, items: {type: integer}}
body: 'return Array.from({length: 20}, (_, n) => n + 1)'"),
    ("tools/get_order.yaml", "description: Reads an order
input_schema: {type: object, properties: {id: {type: integer}}, required: [id]}
output_schema: {type: object, properties: {id: {type: integer}, total: {type: number}, lines: {type: array}}}
body: 'return {id: input.id, total: input.id * 10, lines: Array.from({length: 5}, (_, n) => ({sku: `SKU-${input.id}-${n}`, count: n + 1, price: 2}))}'"),
    ("tools/list_invoices.yaml", "description: Lists all invoices
output_schema: {type: array, items: {type: object, properties: {id: {type: integer}, email: {type: string}, days_late: {type: integer}}}}
body: 'return Array.from({length: 1000}, (_, id) => ({id, email: `customer${id}@example.com`, days_late: id % 200 ? 0 : 45}))'"),
    ("tools/remind.yaml", "description: Sends a reminder for an invoice
input_schema: {type: object, properties: {id: {type: integer}}, required: [id]}
body: return 'sent'"),
];

/// The calls of each round, as pairs of a name and arguments.
type Script = Vec<Vec<(&'static str, Value)>>;

pub fn all() {
    let program = |code: &str| vec![("run_code", json!({ "code": code }))];
    let find = || vec![("find_tools", json!({"query": "list repository issues"}))];
    let page = |page| vec![("issues/list-for-repo", json!({"owner": "acme", "repo": "app", "page": page}))];
    let own = "[list_orders, get_order, list_invoices, remind]";
    let jobs: [(&str, &str, Script, Script, &str); 3] = [
        (
            "Add up a customer's 20 orders",
            own,
            vec![
                vec![("list_orders", json!({"customer": "ana"}))],
                (1..=20).map(|id| ("get_order", json!({ "id": id }))).collect(),
            ],
            vec![program(
                "const ids = await tools.list_orders({customer: 'ana'});\nconst orders = await Promise.all(ids.map((id) => tools.get_order({id})));\nreturn orders.reduce((sum, order) => sum + order.total, 0);",
            )],
            "2100",
        ),
        (
            "Remind the 5 late ones among 1,000 invoices",
            own,
            vec![
                vec![("list_invoices", json!({}))],
                (0..5).map(|n| ("remind", json!({"id": n * 200}))).collect(),
            ],
            vec![program(
                "const late = (await tools.list_invoices()).filter((it) => it.days_late > 30);\nawait Promise.all(late.map(({id}) => tools.remind({id})));\nreturn late.length;",
            )],
            "5",
        ),
        (
            "Count unassigned issues on 3 pages, over GitHub's whole API",
            "['api:github']",
            vec![find(), page(1), page(2), page(3)],
            vec![
                find(),
                program(
                    "let count = 0;\nfor (let page = 1; ; page++) {\n  const issues = await tools.issues_list_for_repo({owner: 'acme', repo: 'app', page});\n  count += issues.filter((it) => !it.assignee).length;\n  if (issues.length < 30) return count;\n}",
                ),
            ],
            "35",
        ),
    ];
    println!("\n| Job | Without code mode | With it | Bytes saved |\n|---|---|---|---|");
    for (job, tools, direct, coded, answer) in jobs {
        let (without, _) = cost(&format!("tools: {tools}"), direct);
        let (with, result) = cost(&format!("tools: {tools}\ncode_mode: true"), coded);
        assert_eq!(result, answer);
        let shown =
            |(rounds, bytes): (usize, usize)| format!("{rounds} rounds, {:.1} KB", bytes as f64 / 1000.0);
        println!(
            "| {job} | {} | {} | {:.0}% |",
            shown(without),
            shown(with),
            100.0 - 100.0 * with.1 as f64 / without.1 as f64
        );
    }
}

/// The rounds and the bytes of all requests to the model, and the last result that it saw.
fn cost(agent: &str, script: Script) -> ((usize, usize), String) {
    let round = AtomicUsize::new(0);
    let model = Server::start(move |request| {
        let (prompt, round) =
            (serde_json::from_str::<Value>(&request.body).unwrap(), round.fetch_add(1, Ordering::Relaxed));
        let last = &prompt["messages"].as_array().unwrap().last().unwrap()["content"];
        assert!(!last.to_string().starts_with("\"Error"), "{last}");
        let call = |(index, (name, arguments)): (usize, &(&str, Value))| {
            // A name that providers would refuse is respelled.
            let offered = prompt["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["name"]);
            let name = offered
                .into_iter()
                .find(|it| it.as_str().unwrap().starts_with(&name.replace('/', "_")))
                .unwrap();
            json!({"id": format!("c{round}-{index}"), "type": "function", "function": {"name": name, "arguments": arguments.to_string()}})
        };
        let (message, finish) = match script.get(round) {
            Some(calls) => {
                (json!({"tool_calls": Vec::from_iter(calls.iter().enumerate().map(call))}), "tool_calls")
            }
            None => (json!({ "content": last }), "stop"),
        };
        let body = json!({"choices": [{"message": message, "finish_reason": finish}]});
        Some(Response {
            headers: vec![("content-type", "application/json".to_owned())],
            ..Response::ok(body)
        })
    });
    let github = Server::start(|request| {
        let issue = |n| json!({"number": n, "title": format!("Issue {n}"), "state": "open", "body": "Steps to reproduce. ".repeat(8), "assignee": (n % 2 == 0).then(|| json!({"login": "ana"}))});
        Some(Response::ok(Value::from_iter(
            (0..if request.path.contains("page=3") { 10 } else { 30 }).map(issue),
        )))
    });
    let settings = format!(
        "[providers.openai]\nbase_url = '{}'\napi_key = 'none'\n[apis.github]\nspec = {:?}\nbase_url = '{}'",
        model.url,
        Path::new(env!("CARGO_MANIFEST_DIR")).join(SPEC),
        github.url
    );
    let workflow = "nodes:\n- {id: start, type: start, next: a}\n- {id: a, type: agent, data: {agent_ref: a, output_key: reply}, next: end}\n- {id: end, type: stop}";
    let files = [("tenon.toml", &*settings), ("agents/a.yaml", agent), ("workflows/w.yaml", workflow)];
    let project = folder(&[&files[..], &TOOLS].concat());
    let output = tenon(project.path(), &["run", "w", "Do the job."]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let requests = model.requests();
    let bytes = requests.iter().map(|request| request.body.len()).sum();
    ((requests.len(), bytes), String::from_utf8(output.stdout).unwrap().trim().to_owned())
}

//! `tenon test`.

use crate::measure::{folder, report_time, sample_process, tenon};

const CASES: usize = 1000;
const WORKFLOW: &str = r#"nodes:
  - {id: start, type: start, next: ask}
  - {id: ask, type: human, data: {prompt: "Pay {{amount}}?", output_key: answer}, next: pay}
  - {id: pay, type: tool, data: {tool_ref: pay, parameters: {amount: "{{amount}}"}}, next: write}
  - {id: write, type: llm, data: {prompt: "Confirm {{amount}}"}, next: end}
  - {id: end, type: stop, data: {reply: "{{llm_response}} {{amount}}"}}"#;
const TOOL: &str = "body: |\n  return (await fetch('https://shop.example.com', { method: 'POST', body: JSON.stringify(input) })).json()";

pub fn all() {
    let case = |amount: usize| {
        format!(
            "  - state: {{amount: {amount}}}
    answers: ['yes']
    http: [{{url: 'https://shop.example.com/*', body: {{ok: true}}}}]
    model: [Paid]
    expect: {{reply: Paid {amount}, requests: [{{body: {{amount: {amount}}}}}]}}\n"
        )
    };
    let tests = format!("workflow: refund\ncases:\n{}", String::from_iter((0..CASES).map(case)));
    let folder = folder(&[
        ("tenon.toml", "grants.pay.http = ['https://shop.example.com']"),
        ("workflows/refund.yaml", WORKFLOW),
        ("tools/pay.yaml", TOOL),
        ("tests/refund.yaml", &tests),
    ]);
    let time = sample_process(5, "1000 passed, 0 failed", || tenon(folder.path(), &["test"]));
    report_time(
        "`tenon test` of 1,000 cases, each with a question, a JS tool's request and a model's reply",
        time,
        2e6,
    );
}

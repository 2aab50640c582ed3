//! A real Ollama server, on each of the four protocols that it speaks.

use serde_json::json;

use super::fixture::{column, events_named, flow, text};
use crate::support::{Project, assert_has};

const GUIDE: &str = "instructions: Answer in one short sentence.\ntemperature: 0\nmax_tokens: 60";
const RATE: &str =
    "id: l, type: llm, data: {temperature: 0, max_tokens: 60, output_schema: Rating}, next: end";
const RATING: &str =
    "{type: object, properties: {tier: {enum: [hot]}}, required: [tier], additionalProperties: false}";

#[test]
#[ignore = "needs Ollama: run it under scripts/with-ollama"]
fn one_thread_moves_through_all_four_protocols() {
    let url = std::env::var("TENON_TEST_OLLAMA_URL").expect("scripts/with-ollama sets this variable");
    let files =
        [("agents/guide.yaml", GUIDE), ("workflows/rate.yaml", &flow(RATE)), ("schemas/Rating.yaml", RATING)];
    let (project, mut earlier_tokens) = (Project::new(&files), 0);
    for (api, path, country, capital) in [
        ("ollama", "", "France", "Paris"),
        ("openai", "/v1", "Italy", "Rome"),
        ("openai-responses", "/v1", "Germany", "Berlin"),
        ("anthropic", "", "Spain", "Madrid"),
    ] {
        let provider = format!("[providers.live]\napi = '{api}'\nbase_url = '{url}{path}'");
        project.write("tenon.toml", format!("[model]\nprovider = 'live'\nname = 'smollm2'\n{provider}"));
        let question = format!("What is the capital of {country}?");
        let events =
            project.tenon(&["chat", "guide", &question, "--thread", "t", "--events"]).expect(0).json_lines();
        let (run, deltas) =
            (&events.last().unwrap()["outcome"], column(&events_named(&events, "token"), "delta"));
        assert_eq!(deltas.as_array().unwrap().iter().map(text).collect::<String>(), run["reply"], "{api}");
        assert_has(run["reply"].clone(), &[capital]);
        let tokens = run["usage"]["prompt_tokens"].as_u64().unwrap();
        assert!(tokens > earlier_tokens && run["usage"]["estimated_cost"].is_null(), "{api}: {run}");
        earlier_tokens = tokens;
        project.tenon(&["replay", text(&run["run_id"])]).expect(0);

        // Ollama ignores an output schema on Anthropic's protocol.
        if api != "anthropic" {
            assert_eq!(
                project.json(0, &["run", "rate", "Rate it."])["state"]["llm_response"],
                json!({"tier": "hot"})
            );
        }
    }
}

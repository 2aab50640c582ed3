//! What LLM tools read in exported spans: the `gen_ai.*` attributes, content, and `traceparent`.

use std::process::Command;

use serde_json::{Value, json};

use crate::agents::fixture::{CALL_REFUND, Fixture, REFUND, text};
use crate::durability::otlp::{AS_JSON, ENDPOINT, collector, spans};
use crate::serve::fixture::Served;
use crate::support::{CommandOutput, Server, assert_has, wait_until};

const CAPTURE: (&str, &str) = ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true");
const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER: &str = "00f067aa0ba902b7";
const CHAT: &[&str] = &["chat", "a", CALL_REFUND, "--thread", "t", "--json"];

fn refunding(settings: &str) -> Fixture {
    let agent = "provider: openai\nmodel: m\ninstructions: Be private.\ntools: [refund]";
    let fixture = Fixture::new(&[REFUND, ("agents/a.yaml", agent)]);
    fixture.settings(settings);
    fixture
}

fn exporting(fixture: &Fixture, url: &str, arguments: &[&str], variables: &[(&str, &str)]) -> CommandOutput {
    let mut command = fixture.project.command(arguments);
    command.env(ENDPOINT, url).envs(variables.iter().copied()).output().unwrap().into()
}

fn named<'a>(spans: &'a [Value], name: &str) -> Vec<&'a Value> {
    spans.iter().filter(|span| span["name"] == name).collect()
}

#[track_caller]
fn assert_attributes(attributes: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&attributes[key], value, "`{key}` of {attributes}");
    }
}

fn traceparent_of(span: &Value) -> String {
    format!("00-{}-{}-01", text(&span["traceId"]), text(&span["spanId"]))
}

fn traceparents(server: &Server) -> Vec<String> {
    server.requests().iter().filter_map(|sent| Some(sent.header("traceparent")?.to_owned())).collect()
}

#[test]
fn an_agents_spans_follow_the_conventions_and_hold_no_content() {
    for protocol in ["http/protobuf", "http/json"] {
        let (fixture, collector) = (refunding(""), collector());
        let prices = "[providers.openai.prices]\nm = { prompt_per_1k = 0.5, completion_per_1k = 2.5 }";
        let settings = std::fs::read_to_string(fixture.project.path().join("tenon.toml")).unwrap();
        fixture.write("tenon.toml", &format!("{settings}{prices}"));
        exporting(&fixture, &collector.url, CHAT, &[(AS_JSON.0, protocol)]).expect(0);

        let spans = spans(&collector);
        let (chats, agent) = (named(&spans, "chat m"), named(&spans, "invoke_agent a")[0]);
        let tool = named(&spans, "execute_tool refund")[0];
        let expected = json!({
            "gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "m",
            "gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100, "tenon.cost": 0.75,
            "gen_ai.response.finish_reasons": ["tool_call"], "gen_ai.conversation.id": "t",
        });
        assert_attributes(&chats[0]["attributes"], expected);
        assert_eq!(chats[1]["attributes"]["gen_ai.response.finish_reasons"], json!(["stop"]));
        assert_attributes(
            &tool["attributes"],
            json!({"gen_ai.tool.name": "refund", "gen_ai.tool.call.id": "c1"}),
        );
        assert!([chats[0], tool, chats[1]].iter().all(|span| span["parentSpanId"] == agent["spanId"]));
        let all = json!(spans).to_string();
        assert!(["private", "amount", "done 1"].iter().all(|content| !all.contains(content)), "{all}");
    }
}

#[test]
fn content_is_exported_on_request_and_is_bounded() {
    let (fixture, collector) = (refunding(""), collector());
    exporting(&fixture, &collector.url, CHAT, &[CAPTURE]).expect(0);
    exporting(&fixture, &collector.url, &["chat", "a", &"é".repeat(50_000)], &[CAPTURE]).expect(0);

    let spans = spans(&collector);
    let chats = named(&spans, "chat m");
    let read = |nth: usize, key: &str| -> Value {
        serde_json::from_str(text(&chats[nth]["attributes"][format!("gen_ai.{key}")])).unwrap()
    };
    assert_eq!(read(0, "system_instructions"), json!([{"type": "text", "content": "Be private."}]));
    let asked = json!([{"role": "user", "parts": [{"type": "text", "content": CALL_REFUND}]}]);
    assert_eq!(read(0, "input.messages"), asked);
    let call = json!({"type": "tool_call", "id": "c1", "name": "refund", "arguments": {"amount": 5}});
    assert_eq!(read(0, "output.messages")[0]["parts"], json!([call]));
    let result = json!({"type": "tool_call_response", "id": "c1", "response": "done 1"});
    assert_eq!(read(1, "input.messages"), json!([{"role": "tool", "parts": [result]}]));
    let tool = &named(&spans, "execute_tool refund")[0]["attributes"];
    assert_attributes(
        tool,
        json!({"gen_ai.tool.call.arguments": r#"{"amount":5}"#, "gen_ai.tool.call.result": "done 1"}),
    );
    for key in ["input.messages", "output.messages"] {
        let long = read(2, key);
        assert_eq!(long[0]["parts"][0]["content"], format!("{}… (83616 more bytes)", "é".repeat(8192)));
    }
}

#[test]
fn a_run_stays_in_its_callers_trace_across_a_pause_and_its_requests_name_their_spans() {
    let (fixture, collector) = (refunding("require_approval = ['refund']"), collector());
    let caller = format!("00-{TRACE}-{CALLER}-00");
    let paused = exporting(&fixture, &collector.url, CHAT, &[("TRACEPARENT", &caller)]).expect(3).json();
    let other = format!("00-{}-{CALLER}-01", "1".repeat(32));
    let resume = ["resume", text(&paused["run_id"]), "--approve", "--json"];
    let run = exporting(&fixture, &collector.url, &resume, &[("TRACEPARENT", &other)]).expect(0).json();

    let spans = spans(&collector);
    let is_exported = |id: &Value| spans.iter().any(|span| span["spanId"] == *id);
    let roots: Vec<_> = spans.iter().filter(|span| !is_exported(&span["parentSpanId"])).collect();
    assert!(spans.iter().all(|span| span["traceId"] == TRACE));
    assert_eq!(roots.iter().map(|root| &root["parentSpanId"]).collect::<Vec<_>>(), [CALLER; 2]);
    assert_eq!(roots[1]["links"][0]["traceId"], "1".repeat(32));
    let chats: Vec<_> = named(&spans, "chat m").into_iter().map(traceparent_of).collect();
    assert_eq!((chats.len(), traceparents(&fixture.model)), (2, chats));
    assert_eq!((fixture.shop.requests().len(), traceparents(&fixture.shop).len()), (1, 0));
    fixture.assert_replays(&run);
}

#[test]
fn a_malformed_traceparent_is_ignored_and_none_is_sent_without_a_collector() {
    let (fixture, collector) = (refunding(""), collector());
    let caller = format!("00-{TRACE}-{CALLER}-01");
    exporting(&fixture, "", CHAT, &[("TRACEPARENT", &caller)]).expect(0);
    assert_eq!(traceparents(&fixture.model).len(), 0);

    exporting(&fixture, &collector.url, CHAT, &[("TRACEPARENT", &format!("{caller}\r\nx-evil: 1"))])
        .expect(0);
    assert!(spans(&collector).iter().all(|span| span["traceId"] != TRACE));
    assert_eq!(traceparents(&fixture.model).len(), 2);
}

#[test]
fn a_sampler_decides_only_if_the_operator_names_one() {
    let (fixture, collector) = (refunding(""), collector());
    let variables = [
        ("TRACEPARENT", &*format!("00-{TRACE}-{CALLER}-00")),
        ("OTEL_TRACES_SAMPLER", "parentbased_always_on"),
    ];
    exporting(&fixture, &collector.url, CHAT, &variables).expect(0);
    assert!(collector.requests().is_empty() && traceparents(&fixture.model)[0].ends_with("-00"));
}

#[test]
fn a_server_takes_the_trace_from_a_header_or_from_mcps_meta() {
    let (fixture, collector) = (refunding("[mcp_server]\nexpose = ['refund']"), collector());
    let mut serve = fixture.project.command(&["serve", "--listen", "0", "--json"]);
    let served = Served::spawn(serve.envs([(ENDPOINT, &*collector.url), AS_JSON]));
    let parent = |digit: &str| format!("00-{}-{CALLER}-01", digit.repeat(32));
    let send = |line: &str, traceparent: &str, body: Value| {
        let accept = ("accept", "application/json, text/event-stream");
        let headers = [("traceparent", traceparent), ("content-type", "application/json"), accept];
        served.send(line, &headers, body.to_string()).json(200);
    };
    let call = |meta: Value| {
        let params = json!({"name": "refund", "arguments": {"amount": 1}, "_meta": meta});
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    };
    send("POST /api/chat", &parent("1"), json!({"agent": "a", "message": "Hi"}));
    send("POST /mcp", &parent("2"), call(json!({})));
    send("POST /mcp", &parent("9"), call(json!({"traceparent": parent("3")})));
    served.stop().expect(0);

    let roots = spans(&collector).into_iter().filter(|span| span["parentSpanId"] == CALLER);
    let mut traces: Vec<_> = roots.map(|root| text(&root["traceId"]).to_owned()).collect();
    traces.sort();
    assert_eq!(traces, ["1", "2", "3"].map(|digit| digit.repeat(32)));
}

#[test]
fn an_mcp_server_is_told_the_span_of_its_call() {
    let (fixture, collector) = (Fixture::new(&[("notes/old.txt", "An old note")]), collector());
    let program = crate::agents::mcp::program("mcp-server-filesystem");
    let arguments = json!(["-c", "tee heard | \"$0\" notes", program]);
    fixture.settings(&format!("[mcp.files]\ncommand = 'sh'\nargs = {arguments}")).agent("tools: [mcp:files]");
    exporting(&fixture, &collector.url, &["run", "w", "call list_allowed_directories {}"], &[]).expect(0);

    let sent = traceparent_of(named(&spans(&collector), "tools/call list_allowed_directories")[0]);
    let heard = std::fs::read_to_string(fixture.project.path().join("heard")).unwrap();
    assert_has(heard, &[&format!(r#""traceparent":"{sent}""#)]);
}

#[test]
#[ignore = "needs Phoenix: scripts/with-phoenix cargo test --test e2e phoenix -- --ignored"]
fn phoenix_recognises_the_agent_its_tools_and_its_tokens() {
    let (fixture, url) = (refunding(""), std::env::var("TENON_TEST_PHOENIX_URL").unwrap());
    assert!(!exporting(&fixture, &url, CHAT, &[CAPTURE]).expect(0).stderr.contains("OTLP"));
    let mut spans = Vec::new();
    wait_until("Phoenix has stored the run", || {
        let listed = Command::new("curl").args(["-s", &format!("{url}/v1/projects/default/spans")]).output();
        spans = CommandOutput::from(listed.unwrap()).json()["data"].as_array().cloned().unwrap_or_default();
        !named(&spans, "invoke_workflow chat a").is_empty()
    });
    let kinds =
        ["invoke_agent a", "chat m", "execute_tool refund"].map(|name| &named(&spans, name)[0]["span_kind"]);
    assert_eq!(kinds, ["AGENT", "LLM", "TOOL"]);
    for chat in named(&spans, "chat m") {
        let expected = json!({
            "llm.model_name": "m", "llm.provider": "openai", "session.id": "t",
            "llm.token_count.prompt": 1000, "llm.token_count.completion": 100,
        });
        assert_attributes(&chat["attributes"], expected);
    }
    assert_has(json!(spans).to_string(), &["llm.input_messages", "llm.output_messages", "Be private."]);
}

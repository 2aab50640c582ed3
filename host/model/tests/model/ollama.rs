//! Ollama's own API, where the small live model cannot show it: choosing tools, and thinking.

use serde_json::{Value, json};
use tenon_base::FaultKind;

use crate::server::Answer;
use crate::support::*;

fn tool_calls() -> Value {
    json!([{"id": "call_a", "function": {"name": "weather", "arguments": {"city": "Évora"}}}])
}

fn last(message: Value) -> Value {
    json!({"model": "m", "message": message, "done": true, "done_reason": "stop", "prompt_eval_count": 20,
        "eval_count": 7})
}

pub fn stream() -> Answer {
    Answer::lines(json!([
        {"message": {"role": "assistant", "content": "", "thinking": "Hm"}, "done": false},
        {"message": {"role": "assistant", "content": "One "}, "done": false},
        {"message": {"role": "assistant", "content": "moment", "tool_calls": tool_calls()}, "done": false},
        last(json!({"role": "assistant", "content": ""})),
    ]))
}

#[tokio::test]
async fn a_tool_loop_returns_its_thinking() {
    let message =
        json!({"role": "assistant", "content": "One moment", "thinking": "Hm", "tool_calls": tool_calls()});
    for (streams, first) in [(false, Answer::json(last(message.clone()))), (true, stream())] {
        let (models, server) = serve("ollama", "", [first]);
        let mut request = with_weather(request("ollama", "m"));
        let response = take_turn(&models, &mut request, streams).await;
        assert_eq!(calls(&response), [["call_a", "weather", r#"{"city":"Évora"}"#]]);
        assert_eq!((response.usage.total_tokens(), response.usage.cost), (27, None));
        request.messages.push(files(&["image/png"]));
        take_turn(&models, &mut request, streams).await;

        let seen = &server.seen()[1];
        assert_eq!((&*seen.target, &seen.body["stream"]), ("/api/chat", &json!(streams)));
        let messages = json!([
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Weather in Lisbon?"},
            message,
            {"role": "tool", "tool_call_id": "call_a", "tool_name": "weather", "content": "Sunny"},
            {"role": "user", "content": "Look\n\n(The file \"file\" is attached.)", "images": ["aGk="]},
        ]);
        assert_eq!(seen.body["messages"], messages);
    }
}

#[tokio::test]
async fn a_hosted_tool_is_refused_with_the_providers_that_have_it() {
    let mut request = request("ollama", "m");
    request.provider_tools = vec![hosted("web_search", Value::Null)];
    let (models, _server) = serve("ollama", "", [stream()]);
    assert_fault(
        models.complete(&request, None, None).await,
        FaultKind::Config,
        &["provider:web_search", "gemini"],
    );
}

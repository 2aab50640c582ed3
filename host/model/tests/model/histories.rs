//! Conversations of any shape, checked against the rules by which providers refuse them.

use std::collections::HashSet;

use serde_json::{Value, json};
use tenon_model::{Message, Request, ToolCall};

use crate::server::Answer;
use crate::support::*;

pub fn random_history(rng: &mut fastrand::Rng) -> Vec<Message> {
    let long = "c".repeat(80);
    let ids = ["a", "b", "", "functions.weather:0", &long];
    let length = rng.usize(..8);
    let message = |position| {
        let text = ["", " \n", &format!("text{position}.")][rng.usize(..5).min(2)].to_owned();
        match rng.u8(..3) {
            0 => Message::user(text),
            1 => result(ids[rng.usize(..5)], &text, rng.bool()),
            _ => {
                let count = rng.usize(..3);
                let call = |_| ToolCall {
                    id: ids[rng.usize(..5)].into(),
                    name: ["weather", "no such.tool", ""][rng.usize(..3)].into(),
                    arguments: ["{}", "", "[1]", "{oops"][rng.usize(..4)].into(),
                };
                let opaque = Some(json!({"seal": "0", "items": [{"type": "foreign"}]}));
                Message::Assistant { text, tool_calls: (0..count).map(call).collect(), opaque }
            }
        }
    };
    (0..length).map(message).collect()
}

/// A request's messages as `U` for a user's text, `A` for the model's, `C` for a call and `R` for
/// a result; and the ids of the calls and of the results.
#[derive(Default)]
struct Outline {
    shape: String,
    calls: Vec<Value>,
    results: Vec<Value>,
}

impl Outline {
    fn read(&mut self, value: &Value, mut role: char) {
        if let Some(items) = value.as_array() {
            return items.iter().for_each(|item| self.read(item, role));
        }
        if let Some(name) = value["role"].as_str() {
            role = if name == "user" { 'U' } else { 'A' };
        }
        let member = |keys: &[&str]| keys.iter().find_map(|key| value.pointer(key));
        if let Some(call) = member(&["/function", "/functionCall"]).or(value.get("name").map(|_| value)) {
            let name = call["name"].as_str().unwrap();
            assert!(!name.is_empty() && !name.contains([' ', '.']), "{name}");
            let arguments = ["arguments", "input", "args"].iter().find_map(|key| call.get(key)).unwrap();
            assert!(arguments.as_str().map_or(arguments.clone(), |text| text.parse().unwrap()).is_object());
            self.calls.push(member(&["/call_id", "/id", "/functionCall/id"]).unwrap().clone());
            self.shape.push('C');
        } else if let Some(id) =
            member(&["/tool_call_id", "/tool_use_id", "/call_id", "/functionResponse/id"])
        {
            self.results.push(id.clone());
            self.shape.push('R');
        } else if let Some(text) = value.as_str() {
            assert!(!text.trim().is_empty());
            self.shape.push(role);
        } else {
            let parts = ["content", "parts", "text", "tool_calls"].map(|key| value.get(key));
            let is_beside_calls = |part: &&Value| *part == "" && value["tool_calls"].is_array();
            parts
                .into_iter()
                .flatten()
                .filter(|part| !is_beside_calls(part))
                .for_each(|part| self.read(part, role));
        }
    }
}

#[tokio::test]
async fn every_history_is_sent_by_turns_with_each_call_answered_and_no_text_lost() {
    let mut rng = fastrand::Rng::with_seed(4);
    for provider in PROTOCOLS {
        let (models, server) = serve(provider, "", [plain(provider)]);
        for _ in 0..150 {
            let request = Request { messages: random_history(&mut rng), ..request(provider, "m") };
            models.complete(&request, None, None).await.unwrap();
            let body = server.last_body();
            let mut outline = Outline::default();
            outline
                .read(["messages", "input", "contents"].iter().find_map(|key| body.get(key)).unwrap(), 'U');

            let Outline { shape, calls, results } = outline;
            let is_disordered = ["UU", "AA", "CA", "CU", "UR", "AR"].iter().any(|pair| shape.contains(pair));
            assert!(
                shape.starts_with('U') && shape.ends_with(['U', 'R']) && !is_disordered,
                "{shape} {body}"
            );
            assert_eq!(calls, results, "{body}");
            let ids: HashSet<_> = calls.iter().map(|id| id.as_str().unwrap()).collect();
            assert!(ids.len() == calls.len() && ids.iter().all(|id| (1..=40).contains(&id.len())), "{body}");
            let text = body.to_string();
            assert!(request.messages.iter().all(|message| text.contains(message.text().trim())), "{body}");
            assert!(
                !text.contains("foreign") && (provider == "openai" || !text.contains("weather:0")),
                "{body}"
            );
        }
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_sent_is_described() {
    let unread = serde_json::from_value(serde_json::to_value(files(&["image/png"])).unwrap()).unwrap();
    for (message, kind) in [(files(&["video/mp4"]), "video/mp4"), (unread, "image/png")] {
        let request = Request { messages: vec![message], ..request("anthropic", "m") };
        assert_eq!(
            sent(&request).await["messages"][0]["content"][0]["text"],
            format!("Look\n\n(The file \"file\", {kind}, cannot be shown to this model.)")
        );
    }
}

#[tokio::test]
async fn tool_names_are_respelled_for_the_model_and_restored() {
    let long = "é".repeat(70);
    let names = ["csv/parse", "a.b", "a_b", "a b", "1st", &long];
    let request = Request { tools: names.map(|name| tool(name, json!({}))).into(), ..request("openai", "m") };
    let body = sent(&request).await;
    let spelled: Vec<_> =
        (0..names.len()).map(|n| body["tools"][n]["function"]["name"].as_str().unwrap()).collect();
    assert_eq!([spelled[0], spelled[2], spelled[4]], ["csv_parse", "a_b", "_1st"]);
    assert!(spelled.iter().all(
        |name| name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    ));

    let tool_calls: Vec<_> = spelled.iter().map(|name| json!({"function": {"name": name}})).collect();
    let (models, _server) =
        serve("openai", "", [Answer::json(json!({"choices": [{"message": {"tool_calls": tool_calls}}]}))]);
    let response = models.complete(&request, None, None).await.unwrap();
    assert_eq!(response.tool_calls.iter().map(|call| &call.name).collect::<Vec<_>>(), names);
}

#[tokio::test]
async fn the_stored_form_is_compact() {
    let mut request = request("scripted", "m");
    request.messages.extend([Message::assistant("Hi"), result("a", "No", true)]);
    let expected = json!({"provider": "scripted", "model": "m", "messages": [
        {"role": "user", "text": "Weather in Lisbon?"},
        {"role": "assistant", "text": "Hi"},
        {"role": "tool", "call_id": "a", "name": "weather", "text": "No", "is_error": true},
    ]});
    assert_eq!(json!(request), expected);
    let response = models("").complete(&request, None, None).await.unwrap();
    assert_eq!(
        json!(response),
        json!({"text": "No", "usage": {"prompt_tokens": 6, "completion_tokens": 1, "cost": 0.0}})
    );
}

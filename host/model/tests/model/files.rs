//! Files in a tool's result, in each protocol's own form.

use serde_json::{Value, json};
use tenon_model::{Message, Request, ToolCall};

use crate::support::*;

async fn sent_with(provider: &str, model: &str, types: &[&str]) -> Value {
    let call = ToolCall { id: "call12345".into(), name: "weather".into(), arguments: "{}".into() };
    let attachments = files(types).attachments().to_vec();
    let messages = vec![
        Message::user("Hi"),
        Message::Assistant { text: String::new(), tool_calls: vec![call], opaque: None },
        Message::Tool {
            call_id: "call12345".into(),
            name: "weather".into(),
            text: "Map".into(),
            is_error: false,
            attachments,
        },
    ];
    sent(&Request { messages, ..request(provider, model) }).await
}

#[tokio::test]
async fn a_file_goes_within_the_result_where_the_protocol_allows_that() {
    let body = sent_with("anthropic", "m", &["image/png", "application/pdf", "video/mp4"]).await;
    let content = &body["messages"][2]["content"][0]["content"];
    assert_eq!([0, 1, 2].map(|index| &content[index]["type"]), ["text", "image", "document"]);
    assert!(content[0]["text"].as_str().unwrap().contains("video/mp4"));

    let body = sent_with("gemini", "gemini-3-flash", &["image/png"]).await;
    let parts = &body["contents"][2]["parts"];
    assert_eq!(
        (&parts[0]["functionResponse"]["parts"][0]["inlineData"]["mimeType"], &parts[1]),
        (&json!("image/png"), &Value::Null)
    );
}

#[tokio::test]
async fn elsewhere_it_follows_the_results() {
    let body = sent_with("gemini", "gemini-2.5-flash", &["image/png"]).await;
    assert_eq!(body["contents"][2]["parts"][2]["inlineData"]["mimeType"], "image/png");
    let body = sent_with("openai", "m", &["image/png"]).await;
    assert_eq!(
        (&body["messages"][2]["content"], &body["messages"][3]["content"][1]["type"]),
        (&json!("Map"), &json!("image_url"))
    );
    let body = sent_with("ollama", "m", &["image/png"]).await;
    assert_eq!(body["messages"][3]["images"].as_array().unwrap().len(), 1);
}

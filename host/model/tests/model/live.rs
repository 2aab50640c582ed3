//! A real Ollama server, on each of the four protocols that it speaks.

use serde_json::{Value, json};
use tenon_base::FaultKind;
use tenon_model::{Finish, Message, Models, Parameters, Request};

use crate::histories::random_history;
use crate::support::*;

const MODEL: &str = "smollm2";

fn live(api: &str, path: &str) -> Models {
    let url = std::env::var("TENON_TEST_OLLAMA_URL").expect("scripts/with-ollama sets this variable");
    models(&format!("live = {{ api = '{api}', base_url = '{url}{path}' }}"))
}

fn short(max_tokens: u64, messages: Vec<Message>) -> Request {
    let parameters =
        Parameters { temperature: Some(0.0), max_tokens: Some(max_tokens), ..Parameters::default() };
    Request { messages, parameters, ..request("live", MODEL) }
}

async fn converses(models: &Models) {
    // The Responses API takes no lower limit.
    let story = short(16, vec![Message::user("Tell a long story.")]);
    for stream in [false, true] {
        let response = take_turn(models, &mut story.clone(), stream).await;
        assert_eq!(
            (response.finish, response.usage.completion_tokens, response.usage.cost),
            (Finish::Length, 16, None)
        );
        assert!(!response.text.is_empty() && response.usage.prompt_tokens > 5, "{response:?}");
    }

    let question = short(
        30,
        vec![
            Message::user("Capital of Italy?"),
            Message::assistant("Rome."),
            Message::user("Capital of France?"),
        ],
    );
    let response = take_turn(models, &mut question.clone(), true).await;
    assert!(response.finish == Finish::Stop && response.text.contains("Paris"), "{response:?}");

    let mut rng = fastrand::Rng::with_seed(11);
    for _ in 0..3 {
        let mut request = with_weather(short(1, random_history(&mut rng)));
        request.tools.push(tool("csv/parse", json!({"properties": {"any": true}})));
        assert!(take_turn(models, &mut request, false).await.usage.prompt_tokens > 20);
    }

    let unknown = models.complete(&request("live", "absent"), None, None).await;
    assert_fault(unknown, FaultKind::Config, &["no model `absent`"]);
}

async fn follows_a_schema(models: &Models) {
    let schema = json!({"type": "object", "properties": {"tier": {"$ref": "#/$defs/tier"}},
        "required": ["tier"],
                        "additionalProperties": false, "$defs": {"tier": {"type": "string",
                            "const": "lukewarm"}}});
    let mut request = Request { output_schema: Some(schema), ..short(40, vec![Message::user("Rate it.")]) };
    let response = take_turn(models, &mut request, false).await;
    assert_eq!(response.text.parse::<Value>().unwrap(), json!({"tier": "lukewarm"}));
}

async fn embeds(models: &Models) {
    let (vectors, usage) = models.embed("live", MODEL, &["sun", "", "sun"].map(String::from)).await.unwrap();
    assert_eq!(vectors.iter().map(Vec::len).collect::<Vec<_>>(), [576; 3]);
    assert!(vectors[0] != vectors[1] && usage.prompt_tokens >= 3);
}

#[tokio::test]
#[ignore = "needs Ollama: run it under scripts/with-ollama"]
async fn ollama_s_own_api() {
    let models = live("ollama", "");
    converses(&models).await;
    follows_a_schema(&models).await;
    embeds(&models).await;
}

/// The model's window is 1,024 tokens. Unless it is told otherwise, Ollama cuts a prompt to that and answers.
#[tokio::test]
#[ignore = "needs Ollama: run it under scripts/with-ollama"]
async fn ollama_refuses_a_prompt_past_its_window() {
    let models = live("ollama", "");
    let long = short(1, vec![Message::user("one two three four ".repeat(300))]);
    let error = models.complete(&long, None, None).await.unwrap_err();
    assert!(error.overflow.is_some(), "{}", error.fault);
}

#[tokio::test]
#[ignore = "needs Ollama: run it under scripts/with-ollama"]
async fn chat_completions() {
    let models = live("openai", "/v1");
    converses(&models).await;
    follows_a_schema(&models).await;
    embeds(&models).await;
}

#[tokio::test]
#[ignore = "needs Ollama: run it under scripts/with-ollama"]
async fn responses() {
    let models = live("openai-responses", "/v1");
    converses(&models).await;
    follows_a_schema(&models).await;
}

/// Ollama ignores an output schema on this protocol.
#[tokio::test]
#[ignore = "needs Ollama: run it under scripts/with-ollama"]
async fn anthropic_messages() {
    let models = live("anthropic", "");
    converses(&models).await;
}

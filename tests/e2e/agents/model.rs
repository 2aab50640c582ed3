//! A model that speaks Chat Completions, and does as the newest user message says.
//!
//! A line `call NAME ARGUMENTS` is a tool call, and a blank line begins the next round. After the
//! last round it answers with that round's results. A message without calls is echoed.

#[path = "../../../host/model/tests/model/server/record.rs"]
mod record;

use serde_json::{Value, json};

use crate::support::{Request, Response};

/// The body of one request.
pub struct Prompt(pub Value);

impl Prompt {
    pub fn of(request: &Request) -> Self {
        Self(serde_json::from_str(&request.body).unwrap())
    }

    pub fn messages(&self) -> &[Value] {
        self.0["messages"].as_array().unwrap()
    }

    /// The text of each message in this role.
    pub fn texts(&self, role: &str) -> Vec<&str> {
        let messages = self.messages().iter().filter(|message| message["role"] == role);
        let texts = messages.map(|message| &message["content"]);
        texts.filter_map(|content| content.as_str().or(content[0]["text"].as_str())).collect()
    }

    pub fn system(&self) -> String {
        self.texts("system").concat()
    }

    pub fn user(&self) -> &str {
        self.texts("user").pop().unwrap()
    }

    /// The results with which the conversation ends.
    pub fn results(&self) -> Vec<&str> {
        let count = self.messages().iter().rev().take_while(|message| message["role"] == "tool").count();
        let mut all = self.texts("tool");
        all.split_off(all.len() - count)
    }

    /// How many rounds of calls the present turn has had.
    pub fn round(&self) -> usize {
        let turn = self.messages().iter().rev().take_while(|message| message["role"] != "user");
        turn.filter(|message| message["role"] == "assistant").count()
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.tools().map(|tool| tool["name"].as_str().unwrap()).collect()
    }

    #[track_caller]
    pub fn tool(&self, name: &str) -> &Value {
        self.tools().find(|tool| tool["name"] == name).unwrap_or_else(|| panic!("no `{name}` in {}", self.0))
    }

    pub fn parameter_names(&self, tool: &str) -> Vec<&str> {
        let properties = self.tool(tool)["parameters"]["properties"].as_object();
        properties.into_iter().flatten().map(|(name, _)| name.as_str()).collect()
    }

    fn tools(&self) -> impl Iterator<Item = &Value> {
        self.0["tools"].as_array().into_iter().flatten().map(|tool| &tool["function"])
    }

    pub fn obey(&self) -> Response {
        let mut rounds = self.user().split("\n\n").filter(|round| round.starts_with("call "));
        match rounds.nth(self.round()) {
            Some(calls) => self.call(calls),
            None if self.round() == 0 => self.say(self.user()),
            None => self.say(&self.results().join("\n")),
        }
    }

    pub fn say(&self, text: &str) -> Response {
        self.reply(json!({"content": text}), "stop")
    }

    /// The ids are `c1`, `c2` and so on in the first round, and begin at `c11` in the second.
    pub fn call(&self, lines: &str) -> Response {
        let call = |(index, line): (usize, &str)| {
            let (name, arguments) = line.trim().trim_start_matches("call ").split_once(' ').unwrap();
            let id = format!("c{}", self.round() * 10 + index + 1);
            json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
        };
        let calls: Value = lines.lines().enumerate().map(call).collect();
        self.reply(json!({"tool_calls": calls}), "tool_calls")
    }

    /// Each reply uses 1,000 tokens of prompt and 100 of completion. A stream has a word in each event.
    pub fn reply(&self, message: Value, finish: &str) -> Response {
        let response = self.encode(message, finish);
        record::record("agents::model", "/chat/completions", &response.body);
        response
    }

    fn encode(&self, mut message: Value, finish: &str) -> Response {
        let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100});
        if self.0["stream"] != true {
            let choice = json!({"message": message, "finish_reason": finish});
            let headers = vec![("content-type", "application/json".to_owned())];
            return Response { headers, ..Response::ok(json!({"choices": [choice], "usage": usage})) };
        }
        let text = message["content"].take();
        let words = text.as_str().unwrap_or_default().split_inclusive(' ');
        let mut events: Vec<_> =
            words.map(|word| json!({"choices": [{"delta": {"content": word}}]})).collect();
        events.push(json!({"choices": [{"delta": message, "finish_reason": finish}]}));
        events.push(json!({"choices": [], "usage": usage}));
        let mut response = stream(&events);
        response.body += "data: [DONE]\n\n";
        response
    }
}

pub fn stream(events: &[Value]) -> Response {
    let body = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    Response { status: 200, headers: vec![("content-type", "text/event-stream".to_owned())], body }
}

pub fn error(status: u16, code: &str, message: &str) -> Response {
    Response { status, ..Response::ok(json!({"error": {"code": code, "message": message}})) }
}

/// The line that makes the model hand a task to a specialist or a workflow.
pub fn delegate(tool: &str, task: &str) -> String {
    format!("call {tool} {}", json!({"input": task}))
}

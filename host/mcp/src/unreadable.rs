//! Answers that cannot be read. rmcp skips them, which would leave the call waiting for its timeout,
//! so each is exchanged for an error that names the cause.

mod events;
mod lines;

use serde_json::{Value, json};

pub(crate) use self::events::CheckedClient;
pub(crate) use self::lines::CheckedLines;

/// The start of the message of an error that replaces an unreadable answer.
pub(crate) const UNREADABLE: &str = "sent an answer that Tenon cannot read";

/// The error to pass on in place of `message`, if that is an answer and cannot be read.
fn replacement(message: &[u8]) -> Option<String> {
    let text = std::str::from_utf8(message).map(|text| text.trim_start_matches('\u{feff}'));
    let cause = match text.map(tenon_graph::parse_json::<Value>) {
        Ok(Ok(parsed)) if is_response(&parsed) => return None,
        Ok(Ok(_)) => "it is no JSON-RPC response".to_owned(),
        Ok(Err(cause)) => format!("it is not valid JSON: {cause}"),
        Err(_) => "it is not UTF-8".to_owned(),
    };
    let error = json!({ "code": -32700, "message": format!("{UNREADABLE} ({cause}); fix the server") });
    Some(json!({ "jsonrpc": "2.0", "id": answered_id(message)?, "error": error }).to_string())
}

fn is_response(message: &Value) -> bool {
    let is_error = message["error"]["code"].is_i64() && message["error"]["message"].is_string();
    message["jsonrpc"] == "2.0" && (is_error || message.get("result").is_some())
}

/// The `id` of an object that has `jsonrpc` and no `method`, found without parsing its values.
/// A server's log lines and its own requests have none.
fn answered_id(message: &[u8]) -> Option<u64> {
    let (mut id, mut is_rpc, mut depth, mut at) = (None, false, 0, 0);
    while let Some(byte) = message.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => {
                let start = at;
                while *message.get(at).unwrap_or(&b'"') != b'"' {
                    at += if message[at] == b'\\' { 2 } else { 1 };
                }
                let (Some(key), Some(rest)) = (message.get(start..at), message.get(at + 1..)) else { break };
                at += 1;
                match (key, rest.trim_ascii_start().strip_prefix(b":").filter(|_| depth == 1)) {
                    (b"method", Some(_)) => return None,
                    (b"jsonrpc", Some(_)) => is_rpc = true,
                    (b"id", Some(value)) => {
                        let digits = value.trim_ascii_start().iter().take_while(|byte| byte.is_ascii_digit());
                        id = digits.map(|digit| char::from(*digit)).collect::<String>().parse().ok();
                    }
                    _ => {}
                }
            }
            // A line that starts with other text is a log line, which may quote a message.
            _ if depth == 0 && byte.is_ascii_graphic() && !is_rpc => return None,
            _ => {}
        }
    }
    id.filter(|_| is_rpc)
}

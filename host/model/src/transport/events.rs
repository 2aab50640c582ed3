//! Splitting a body into JSON values: server-sent events, JSON Lines, or one document.
//!
//! The body's first character decides, since servers mislabel streams, and some answer a request
//! for a stream with one document.

use serde_json::Value;

#[derive(Debug, PartialEq)]
pub(crate) enum StreamEvent {
    Json(Value),
    /// `data: [DONE]`
    Done,
    /// JSON that stops short.
    Truncated,
    Invalid,
}

#[derive(Clone, Copy, PartialEq)]
enum Framing {
    ServerSent,
    Lines,
    Document,
}

pub(crate) struct EventParser {
    /// What a body that begins as JSON is.
    json_framing: Framing,
    framing: Option<Framing>,
    data: Vec<u8>,
    has_fields: bool,
}

impl EventParser {
    pub fn new(expects_lines: bool) -> Self {
        let json_framing = if expects_lines { Framing::Lines } else { Framing::Document };
        Self { json_framing, framing: None, data: Vec::new(), has_fields: false }
    }

    /// Whether the body is some other text, or a document: whole in itself, and not a stream.
    pub fn is_whole(&self) -> bool {
        match self.framing {
            Some(Framing::Document) => true,
            Some(Framing::ServerSent) => !self.has_fields,
            Some(Framing::Lines) | None => false,
        }
    }

    /// The events that these whole lines complete.
    pub fn feed(&mut self, mut lines: &[u8]) -> Vec<StreamEvent> {
        if self.framing.is_none() {
            lines = lines.strip_prefix(b"\xef\xbb\xbf").unwrap_or(lines);
            self.framing = match lines.trim_ascii_start().first() {
                None => None,
                Some(b'{' | b'[') => Some(self.json_framing),
                Some(_) => Some(Framing::ServerSent),
            };
        }
        match self.framing {
            Some(Framing::ServerSent) => split(lines).filter_map(|line| self.field(line)).collect(),
            Some(Framing::Lines) => split(lines).filter_map(parse).collect(),
            Some(Framing::Document) | None => {
                self.data.extend_from_slice(lines);
                Vec::new()
            }
        }
    }

    /// The event that is complete at a blank line, or at the body's end.
    pub fn flush(&mut self) -> Option<StreamEvent> {
        let event = parse(&self.data);
        self.data.clear();
        event
    }

    fn field(&mut self, line: &[u8]) -> Option<StreamEvent> {
        if line.is_empty() {
            return self.flush();
        }
        self.has_fields |= line.starts_with(b"data") || line.starts_with(b"event") || line.starts_with(b":");
        self.data.extend_from_slice(line.strip_prefix(b"data:")?);
        self.data.push(b'\n');
        None
    }
}

fn split(lines: &[u8]) -> impl Iterator<Item = &[u8]> {
    lines.split_inclusive(|&byte| byte == b'\n').flat_map(|line| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r')
    })
}

fn parse(data: &[u8]) -> Option<StreamEvent> {
    Some(match data.trim_ascii() {
        b"" => return None,
        b"[DONE]" => StreamEvent::Done,
        json if tenon_graph::check_json_keys(json).is_err() => StreamEvent::Invalid,
        json => match serde_json::from_slice(json) {
            Ok(value) => StreamEvent::Json(value),
            Err(error) if error.is_eof() || b"[DONE]".starts_with(json) => StreamEvent::Truncated,
            Err(_) => StreamEvent::Invalid,
        },
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn events_survive_any_line_ending_comment_and_grouping_of_lines() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let values: Vec<_> =
                (0..rng.usize(1..6)).map(|n| json!({"n": n, "text": "data: é\n\n"})).collect();
            let mut body = String::from(["", "\u{feff}", "\n"][rng.usize(..3)]);
            for value in &values {
                body += [": ping\n", "event: x\nid: 1\n", "\n", ""][rng.usize(..4)];
                let text = if rng.bool() { format!("{value:#}") } else { value.to_string() };
                body.extend(text.lines().map(|line| format!("data:{}{line}\n", [" ", ""][rng.usize(..2)])));
                body.push('\n');
            }
            let body = body.replace('\n', ["\n", "\r\n", "\r"][rng.usize(..3)]);

            let (mut events, mut found) = (EventParser::new(false), Vec::new());
            let lines: Vec<_> = body.split_inclusive('\n').collect();
            for group in lines.chunks(rng.usize(1..5)) {
                found.extend(events.feed(group.concat().as_bytes()));
            }
            found.extend(events.flush());
            assert_eq!(found, values.into_iter().map(StreamEvent::Json).collect::<Vec<_>>(), "{body:?}");
        }
    }
}

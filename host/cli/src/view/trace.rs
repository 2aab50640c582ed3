//! A trace, drawn as a tree.

use serde::Deserialize;
use serde_json::Value;
use tenon::{Actor, Span, SpanKind, Trace};

use super::{ERROR, FAINT, GOOD, STRONG, WARNING, brief, escape_controls, print_styled};

const MAX_NAME_CHARS: usize = 200;
const MAX_VALUE_CHARS: usize = 100;

pub fn show(Trace { outcome, workflow, start_us, duration_us, spans, .. }: &Trace) {
    let (id, workflow, started) =
        (escape_controls(&outcome.run_id), escape_controls(workflow), super::local_time(*start_us));
    let mut text = format!(
        "{STRONG}{workflow}{STRONG:#} {} {FAINT}{id} · {started} · {}{FAINT:#}\n",
        outcome.status,
        duration(*duration_us)
    );
    if outcome.usage.total_tokens > 0 {
        text.insert_str(text.len() - 1, &spent(Some(&serde_json::json!(outcome.usage))));
    }
    draw(spans, "", &mut text);
    for warning in &outcome.warnings {
        text += &format!(
            "{WARNING}warning{WARNING:#} in `{}`: {}\n",
            escape_controls(&warning.node_id),
            escape_controls(&warning.message)
        );
    }
    for pause in &outcome.pauses {
        text += &format!(
            "{WARNING}pause {}{WARNING:#} at `{}`: {}\n",
            pause.id,
            escape_controls(&pause.node_id),
            escape_controls(&pause.prompt)
        );
    }
    print_styled(&text);
}

pub fn duration(microseconds: u64) -> String {
    match microseconds {
        ..1_000 => format!("{microseconds} µs"),
        1_000..1_000_000 => format!("{:.1} ms", microseconds as f64 / 1e3),
        1_000_000..120_000_000 => format!("{:.1} s", microseconds as f64 / 1e6),
        _ => indicatif::HumanDuration(std::time::Duration::from_micros(microseconds)).to_string(),
    }
}

fn draw(spans: &[Span], indent: &str, text: &mut String) {
    for (index, span) in spans.iter().enumerate() {
        let (joint, stem) = if index + 1 == spans.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        let inner = format!("{indent}{stem}");
        *text += &format!("{FAINT}{indent}{joint}{FAINT:#}{}\n", heading(span));
        for (label, words) in annotations(span).into_iter().chain(answers(span)) {
            *text += &format!("{FAINT}{inner}{label}:{FAINT:#} {}\n", brief(words.trim(), MAX_NAME_CHARS));
        }
        draw(&span.children, &inner, text);
        for (path, value) in span.detail.get("changes").and_then(Value::as_object).into_iter().flatten() {
            *text += &format!(
                "{FAINT}{inner}{FAINT:#}{GOOD}{}{GOOD:#} = {}\n",
                brief(path, MAX_NAME_CHARS),
                shown(value)
            );
        }
    }
}

/// The reasoning and the sources of a model's reply.
fn annotations(span: &Span) -> Vec<(&'static str, String)> {
    let is_model = span.detail.get("effect").is_some_and(|effect| effect == "model");
    let Some(reply) = span.detail.get("result").filter(|_| is_model) else { return Vec::new() };
    let reasoning = reply["reasoning"].as_str().map(|words| ("reasoning", words.to_owned()));
    let sources = reply["citations"].as_array().into_iter().flatten().map(|citation| {
        ("source", ["title", "url"].map(|key| citation[key].as_str().unwrap_or_default()).join(" "))
    });
    reasoning.into_iter().chain(sources).collect()
}

/// Who answered the span's pauses, and when.
fn answers(span: &Span) -> impl Iterator<Item = (&'static str, String)> {
    span.detail.get("answers").and_then(Value::as_array).into_iter().flatten().filter_map(|answer| {
        let (by, time) = (Actor::deserialize(&answer["by"]).ok()?, answer["time_us"].as_u64()?);
        Some(("answered by", format!("{by}, {}", super::local_time(time))))
    })
}

fn heading(span: &Span) -> String {
    let name = brief(&span.name, MAX_NAME_CHARS);
    let field = |key| {
        span.detail
            .get(key)
            .map(|value| value.as_str().map_or_else(|| value.to_string(), |text| brief(text, MAX_NAME_CHARS)))
    };
    let took = span.duration_us.map_or_else(|| "unfinished".to_owned(), duration);
    let took = format!("{FAINT}{}{took}{FAINT:#}", field("cancelled").map_or("", |_| "cancelled after "));
    match span.kind {
        SpanKind::Step => {
            let number = field("step").map(|number| format!("{number}. ")).unwrap_or_default();
            let handle = field("handle")
                .filter(|handle| handle != "default")
                .map(|handle| format!(" → {handle}"))
                .unwrap_or_default();
            let cached = field("checkpoint_hit").map_or("", |_| " (cached)");
            format!(
                "{number}{STRONG}{name}{STRONG:#} {}{handle}{cached} {took}{}",
                field("node_type").unwrap_or_default(),
                spent(span.detail.get("usage"))
            )
        }
        SpanKind::Branch => format!("branch {name} {took}"),
        SpanKind::Log => format!("{FAINT}{}:{FAINT:#} {name}", field("level").unwrap_or_default()),
        SpanKind::Context => format!("{name} {FAINT}{}{FAINT:#}", field("output").unwrap_or_default()),
        SpanKind::Failure => format!("{ERROR}{}:{ERROR:#} {name}", field("error_kind").unwrap_or_default()),
        SpanKind::Effect => {
            let result = match (span.detail.get("error"), span.detail.get("result")) {
                (Some(error), _) => format!(
                    " → {ERROR}{}{ERROR:#}",
                    brief(error["message"].as_str().unwrap_or_default(), MAX_NAME_CHARS)
                ),
                (None, Some(response)) if span.detail["effect"] == "http" => {
                    format!(" → {}", response["status"])
                }
                (None, Some(reply)) if span.detail["effect"] == "model" => {
                    let said = reply.get("tool_calls").unwrap_or(&reply["text"]);
                    format!(
                        " {} → {}{}",
                        brief(reply["model"].as_str().unwrap_or_default(), MAX_NAME_CHARS),
                        shown(said),
                        spent(reply.get("usage"))
                    )
                }
                (None, Some(_)) if span.detail["effect"] == "thread" => String::new(),
                (None, Some(Value::Null) | None) => String::new(),
                (None, Some(value)) => format!(" → {}", shown(value)),
            };
            let reused =
                if span.detail.get("reused").is_some_and(|reused| reused == true) { " (reused)" } else { "" };
            format!("{name}{result}{reused} {took}")
        }
    }
}

fn spent(usage: Option<&Value>) -> String {
    let Some(usage) = usage else { return String::new() };
    let cost = usage.get("estimated_cost").unwrap_or(&usage["cost"]).as_f64();
    let cost = cost.map_or_else(|| "cost unknown".to_owned(), |cost| format!("${cost:.6}"));
    let cached =
        usage["cache_read_tokens"].as_u64().map(|count| format!(" ({count} cached)")).unwrap_or_default();
    format!(
        "{FAINT} · {}{cached} + {} tokens, {cost}{FAINT:#}",
        usage["prompt_tokens"], usage["completion_tokens"]
    )
}

fn shown(value: &Value) -> String {
    brief(&value.to_string(), MAX_VALUE_CHARS)
}

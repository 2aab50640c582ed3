//! The operator's log on stderr: what `TENON_LOG` lets through, as text or as JSON.

use std::env;
use std::fmt::Debug;
use std::sync::OnceLock;

use serde_json::{Map, Value};
use tenon::{Error, Result};
use tenon_base::refused;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::view;

/// The targets of all of Tenon's crates begin with this.
const OWN_TARGETS: &str = "tenon";
/// The targets whose warnings an ordinary command shows: damaged data, a busy store and lost traces.
const WARNINGS_OF_COMMANDS: [&str; 3] = ["tenon_store::notices", "tenon_telemetry", "opentelemetry"];

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

#[derive(Clone, Copy, PartialEq)]
enum LogFormat {
    /// Text that looks like a command's own warnings.
    Plain,
    /// Text with the time and the target.
    Detailed,
    Json {
        takes_notes: bool,
    },
}

/// Sets up the log, once. A server logs all warnings by default, and other commands only a few.
pub fn init(is_server: bool) -> Result<()> {
    let variable = |name| env::var(name).ok().filter(|value: &String| !value.trim().is_empty());
    let chosen = variable("TENON_LOG");
    let format = match variable("TENON_LOG_FORMAT").as_deref() {
        None | Some("text") if chosen.is_none() => LogFormat::Plain,
        None | Some("text") => LogFormat::Detailed,
        Some("json") => LogFormat::Json { takes_notes: is_server },
        Some(other) => {
            return Err(refused!(Invalid, "TENON_LOG_FORMAT is `{other}`"; "set it to `text` or `json`"));
        }
    };
    FORMAT.get_or_init(|| format);
    let targets = match chosen {
        Some(chosen) => parse(&chosen)?,
        None if is_server => Targets::new().with_default(Level::WARN),
        None => Targets::new()
            .with_default(Level::ERROR)
            .with_targets(WARNINGS_OF_COMMANDS.map(|target| (target, Level::WARN))),
    };
    let subscriber = tracing_subscriber::registry().with(LogLayer).with(filter_fn(is_safe)).with(targets);
    tracing::subscriber::set_global_default(subscriber)
        .map_err(|error| Error::System(error.to_string().into()))
}

/// Targets that are not named keep `warn`. A mistyped level would pass for a target, so it is refused.
fn parse(chosen: &str) -> Result<Targets> {
    let targets = chosen.replace(' ', "").parse::<Targets>().ok();
    let targets = targets.filter(|targets| targets.iter().all(|(target, _)| target.starts_with(OWN_TARGETS)));
    let targets = targets.ok_or_else(|| {
        refused!(Invalid,
            "TENON_LOG is `{chosen}`";
            "give a level (off, error, warn, info or debug), or levels for targets \
             that begin with `{OWN_TARGETS}`, as in `info,tenon_server=debug`"
        )
    })?;
    let default = targets.default_level().unwrap_or(LevelFilter::WARN);
    Ok(targets.with_default(default))
}

/// Libraries log whole messages, statements and headers, so their events are never shown. The one exception
/// is the event that says that a collector has rejected some spans.
fn is_safe(metadata: &Metadata) -> bool {
    metadata.target().starts_with(OWN_TARGETS) || metadata.name() == "HttpTraceClient.PartialSuccess"
}

/// Whether the command's own notes go into the log, so that all of a server's stderr is JSON.
pub fn takes_notes() -> bool {
    FORMAT.get() == Some(&LogFormat::Json { takes_notes: true })
}

/// Writes one entry of the log, whatever the filter says.
pub fn write(level: Level, target: &str, message: &str, fields: Map<String, Value>) {
    let time = || format!("{:.3}", jiff::Timestamp::now());
    match FORMAT.get() {
        Some(LogFormat::Json { .. }) => {
            let head = [time(), level.as_str().to_lowercase(), target.to_owned(), message.to_owned()];
            let head = ["time", "level", "target", "message"]
                .map(str::to_owned)
                .into_iter()
                .zip(head.map(Value::from));
            view::log_line(&escaped(&head.chain(fields).collect::<Map<_, _>>().into()));
        }
        format => {
            let fields: String =
                fields.iter().map(|(name, value)| format!(" {name}={}", escaped(value))).collect();
            // Only the first line of an entry begins at the margin, so no text can pass for another entry.
            let text = message.trim_end().replace('\n', "\n    ") + &fields;
            let origin = (format == Some(&LogFormat::Detailed)).then(|| (time(), target));
            view::log_entry(level, origin, &text);
        }
    }
}

/// Writes JSON with no character that controls a terminal or ends a line. `serde_json` escapes only ASCII's.
fn escaped(value: &Value) -> String {
    let mut json = String::new();
    for character in value.to_string().chars() {
        if tenon::is_control_or_bidi(character) || matches!(character, '\u{2028}' | '\u{2029}') {
            json += &format!("\\u{:04x}", u32::from(character));
        } else {
            json.push(character);
        }
    }
    json
}

/// Writes each event with its own fields and those of the spans around it.
struct LogLayer;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for LogLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = LogFields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut fields = LogFields::default();
        for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            fields
                .0
                .extend(span.extensions().get::<LogFields>().into_iter().flat_map(|outer| outer.0.clone()));
        }
        event.record(&mut fields);
        let (metadata, message) = (event.metadata(), fields.0.shift_remove("message"));
        let message = message.as_ref().and_then(Value::as_str).filter(|message| !message.is_empty());
        write(*metadata.level(), metadata.target(), message.unwrap_or(metadata.name()), fields.0);
    }
}

#[derive(Default)]
struct LogFields(Map<String, Value>);

impl LogFields {
    fn add(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(field.name().to_owned(), value.into());
    }
}

impl Visit for LogFields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.add(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }
}

//! A run's events as they happen: a live line on a terminal, and logs and warnings anywhere.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tenon::{Citation, Event, EventKind, LogLevel};
use tenon_base::lock;

use super::open_pauses::PauseEvents;
use super::{FAINT, GOOD, brief, diagnose, escape_controls};

/// A step that takes this long gets a permanent line.
const NOTABLE_STEP_MS: f64 = 250.0;
const REDRAW: Duration = Duration::from_millis(80);
const SPINNER: &str = "{spinner:.cyan} {wide_msg} {elapsed:.dim}";

#[derive(Clone)]
pub struct ProgressView {
    prints_events: bool,
    is_terminal: bool,
    line: Arc<Mutex<Option<LiveLine>>>,
    /// The tokens of the latest reply, if tokens go to stdout.
    streamed: Option<Arc<Mutex<String>>>,
    /// What has been cited since the last reply was shown.
    sources: Arc<Mutex<Vec<Citation>>>,
    pauses: PauseEvents,
}

struct LiveLine {
    bar: ProgressBar,
    steps: u64,
    branches: String,
    updated: Instant,
}

impl LiveLine {
    fn new() -> Self {
        let bar = ProgressBar::new_spinner().with_style(style(SPINNER)).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(REDRAW);
        Self { bar, steps: 0, branches: String::new(), updated: Instant::now() }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

impl ProgressView {
    pub fn new(prints_events: bool, prints_tokens: bool) -> Self {
        Self {
            prints_events,
            is_terminal: io::stderr().is_terminal(),
            line: Arc::default(),
            streamed: prints_tokens.then(Arc::default),
            sources: Arc::default(),
            pauses: PauseEvents::default(),
        }
    }

    pub fn prints_events(&self) -> bool {
        self.prints_events
    }

    /// Ends the line of streamed tokens, and returns whether they spelt this reply.
    pub fn has_streamed(&self, reply: &str) -> bool {
        let streamed = self.streamed.as_ref().map(|streamed| std::mem::take(&mut *lock(streamed)));
        let streamed = streamed.unwrap_or_default();
        if !streamed.is_empty() && !streamed.ends_with('\n') {
            super::print_piece("\n");
        }
        streamed == reply
    }

    /// Lists the cited sources on stderr, so that stdout holds only the reply.
    pub fn show_sources(&self) {
        let sources = std::mem::take(&mut *lock(&self.sources));
        let mut seen = HashSet::new();
        for Citation { url, title, .. } in sources.iter().filter(|it| seen.insert((&it.url, &it.title))) {
            let source = format!("{} {}", brief(title, 200), brief(url, 2000));
            diagnose(&format!("{FAINT}source:{FAINT:#} {}", source.trim()));
        }
    }

    pub fn show(&self, event: &Event) {
        if self.prints_events {
            return super::print_json(event);
        }
        match &event.kind {
            EventKind::Token { delta, .. } if let Some(streamed) = &self.streamed => {
                self.clear();
                lock(streamed).push_str(delta);
                super::print_piece(delta);
            }
            EventKind::Annotations(annotations) if annotations.publish_reply => {
                lock(&self.sources).extend(annotations.citations.clone());
            }
            EventKind::ToolApprovalRequired(_) if self.streamed.is_some() => _ = self.has_streamed(""),
            EventKind::ToolCall { name, inputs, parent_call_id, .. } => {
                let indent = if parent_call_id.is_some() { "  " } else { "" };
                self.has_streamed("");
                self.above(|| {
                    diagnose(&format!(
                        "{FAINT}{indent}→ {} {}{FAINT:#}",
                        brief(name, 60),
                        brief(inputs.get(), 100)
                    ))
                });
            }
            EventKind::ToolResult { result, is_error: true, .. } => {
                self.above(|| diagnose(&format!("{FAINT}← {}{FAINT:#}", brief(&result.text(), 200))));
            }
            EventKind::Log { node_id, level, message } => self.above(|| match level {
                _ if node_id.is_empty() => super::warning(message),
                LogLevel::Warn | LogLevel::Error => super::warning(format_args!("[{node_id}] {message}")),
                LogLevel::Info | LogLevel::Debug => diagnose(&format!(
                    "{FAINT}[{}]{FAINT:#} {}",
                    escape_controls(node_id),
                    escape_controls(message)
                )),
            }),
            EventKind::Warning(warning) => {
                // A warning must not be taken for the end of the reply's last line.
                if self.streamed.as_ref().is_some_and(|text| lock(text).ends_with(|last| last != '\n')) {
                    diagnose("");
                }
                self.above(|| super::warning(format_args!("in `{}`: {}", warning.node_id, warning.message)))
            }
            EventKind::StepFailed { node_id, attempt, error, will_retry: true } => {
                self.above(|| {
                    super::warning(format_args!(
                        "attempt {attempt} at `{node_id}` failed, and will be repeated: {error}"
                    ))
                });
            }
            kind if self.is_terminal => self.animate(kind, &event.frame),
            _ => {}
        }
    }

    /// Shows how to answer a pause beside which the run goes on. `tenon` is how to call the command.
    pub fn show_lasting_pause(&self, event: &Event, tenon: &Arc<str>) {
        let is_relevant = event.kind.pause().is_some() || !self.pauses.is_empty();
        if is_relevant && !self.prints_events {
            let (view, tenon) = (self.clone(), tenon.clone());
            self.pauses.watch(event, move |run_id, pause| {
                view.above(|| super::outcome::show_pause(run_id, pause, true, &tenon));
            });
        }
    }

    /// Erases the live line.
    pub fn clear(&self) {
        *lock(&self.line) = None;
    }

    fn above(&self, print: impl FnOnce()) {
        match &*lock(&self.line) {
            Some(line) => line.bar.suspend(print),
            None => print(),
        }
    }

    fn animate(&self, kind: &EventKind, frame: &str) {
        let mut slot = lock(&self.line);
        match (kind, slot.as_mut()) {
            (EventKind::TraceStarted { .. }, _) => *slot = Some(LiveLine::new()),
            (EventKind::Indexing { knowledge_base_id, done, total }, _) => {
                let bar = &slot.get_or_insert_with(LiveLine::new).bar;
                bar.set_style(style(if done < total {
                    "{spinner:.cyan} {msg} {bar:30.cyan} {pos}/{len}"
                } else {
                    SPINNER
                }));
                bar.set_message(format!("indexing {}", brief(knowledge_base_id, 60)));
                bar.set_length(*total as u64);
                bar.set_position(*done as u64);
            }
            (EventKind::StepStarted { node_id, node_type, node_title }, Some(line)) => {
                line.steps += 1;
                // Nodes that cannot wait are over too soon to be seen.
                let is_instant =
                    matches!(&**node_type, "set_state" | "condition" | "switch" | "loop" | "join" | "stop");
                if !is_instant || line.updated.elapsed() > REDRAW {
                    line.updated = Instant::now();
                    line.bar.set_message(format!(
                        "step {} · {}{}",
                        line.steps,
                        brief(node_title.as_ref().unwrap_or(node_id), 60),
                        line.branches
                    ));
                }
            }
            (EventKind::BranchCompleted { remaining, .. }, Some(line)) if frame.is_empty() => {
                line.branches =
                    if *remaining == 0 { String::new() } else { format!(" · {remaining} to go") };
            }
            (EventKind::StepCompleted { node_id, node_title, duration_ms, .. }, Some(line))
                if frame.is_empty() && *duration_ms >= NOTABLE_STEP_MS =>
            {
                let (name, took) = (
                    brief(node_title.as_ref().unwrap_or(node_id), 60),
                    super::trace::duration((duration_ms * 1000.0) as u64),
                );
                line.bar.suspend(|| diagnose(&format!("{GOOD}✓{GOOD:#} {name} {FAINT}{took}{FAINT:#}")));
            }
            _ if kind.outcome().is_some() => *slot = None,
            _ => {}
        }
    }
}

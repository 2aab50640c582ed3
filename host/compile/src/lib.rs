//! Tenon's compilers: a body goes in and a component comes out. One module a language.
//!
//! A mistake in a body is a `compile` fault that ends with its line: see [`locate`]. A fault of
//! kind `config` or `denied` is about the machine, and reads "cause; remedy".

pub mod confine;
mod js;
mod manifest;
pub mod plugin;
pub mod python;
pub mod rust;
mod ts;

use std::sync::OnceLock;

pub use tenon_graph::Language;
use tenon_graph::{BodyOrigin, Fault, Manifest};
use tenon_sandbox::Guest;

/// Ends a fault's message, with a line of the body, in every language.
const LINE_MARK: &str = "\n    at line ";

static LONG_STEP_LISTENER: OnceLock<fn(&str)> = OnceLock::new();

/// A body, with all that decides what it becomes.
#[derive(Clone, Copy, Debug)]
pub struct BodySource<'a> {
    /// What it is written in.
    pub language: Language,
    /// The inside of a function.
    pub body: &'a str,
    /// Offers one tool or one node type.
    pub manifest: &'a Manifest,
}

/// What the operator has decided about one source's build.
#[derive(Clone, Debug)]
pub struct BuildPolicy {
    /// Whether it may be built where the system cannot confine the compiler.
    pub trust: confine::BuildTrust,
    /// The limits of the compiler.
    pub limits: confine::BuildLimits,
}

/// The guest that runs a body.
pub async fn compile(source: BodySource<'_>, policy: &BuildPolicy) -> Result<Guest, Fault> {
    let BodySource { language, body, manifest } = source;
    match language {
        Language::Js => js::compile(body, manifest).await,
        Language::Ts => ts::compile(body, manifest, policy).await,
        Language::Python => python::compile(body, manifest).await,
        Language::Rust => rust::compile(body, manifest, policy).await,
    }
}

/// A body as a self-contained component.
pub async fn export(source: BodySource<'_>, policy: &BuildPolicy) -> Result<Vec<u8>, Fault> {
    let BodySource { language, body, manifest } = source;
    match language {
        Language::Js => js::export(body, manifest).await,
        Language::Ts => ts::export(body, manifest, policy).await,
        Language::Python => python::export(body, manifest).await,
        Language::Rust => rust::export(body, manifest, policy).await,
    }
}

/// Splits a fault's message into its text and the line of the author's file that it points at.
pub fn locate<'a>(message: &'a str, origin: &BodyOrigin) -> (&'a str, Option<usize>) {
    let located =
        message.rsplit_once(LINE_MARK).and_then(|(text, line)| Some((text, line.parse::<u32>().ok()?)));
    located.map_or((message, None), |(text, line)| (text, Some(origin.line_of(line as usize))))
}

/// Has `listener` told, in a sentence, of each step that takes many seconds. The first one given stays.
pub fn on_long_build_step(listener: fn(&str)) {
    LONG_STEP_LISTENER.get_or_init(|| listener);
}

fn announce(long_step: &str) {
    LONG_STEP_LISTENER.get().inspect(|listener| listener(long_step));
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("building does not panic")
}

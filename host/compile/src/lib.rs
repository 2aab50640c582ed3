//! Tenon's compilers, which turn a body into a component. Each language has a module.
//!
//! A mistake in a body is a `compile` fault that ends with its line: see [`locate`]. A fault of
//! kind `config` or `denied` is about the machine, and reads "cause; remedy".

pub mod code_mode;
pub mod confine;
mod image;
mod imports;
mod install;
mod js;
mod linker;
mod manifest;
mod php;
pub mod plugin;
mod programs;
mod python;
mod rust;

use std::sync::OnceLock;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tenon_base::{ErrorMessage, Fault, blocking, fault};
pub use tenon_graph::Language;
use tenon_graph::{BodyOrigin, Manifest};
use tenon_sandbox::Guest;

pub use self::imports::{Imports, ProjectFiles, imports};
pub use self::install::{NewPackages, install};
pub use self::php::{ClassKind, PhpClass, build_engine as build_php_engine, plan_import, reflect};

/// In every language, a compile fault's message ends with this text and a line number of the body.
const LINE_PREFIX: &str = "\n    at line ";

static LONG_STEP_LISTENER: OnceLock<fn(&str)> = OnceLock::new();

/// A body, and everything else that determines its component.
#[derive(Clone, Copy, Debug)]
pub struct BodySource<'a> {
    /// The body's language.
    pub language: Language,
    /// The statements of a function, without its signature.
    pub body: &'a str,
    /// Whether the body is that of a method of Studio's, which has `$this` and a typed parameter for each field.
    pub is_method: bool,
    /// The manifest, which has one tool or one node type.
    pub manifest: &'a Manifest,
    /// The files that the body imports.
    pub imports: &'a Imports,
}

/// What the operator has decided about one source's build.
#[derive(Clone, Debug)]
pub struct BuildPolicy {
    /// Whether the body may be built where the system cannot confine the compiler.
    pub trust: confine::BuildTrust,
    /// The limits of the compiler.
    pub limits: confine::BuildLimits,
}

/// Compiles a body into a guest that is ready to run.
pub fn compile<'a>(source: BodySource<'a>, policy: &'a BuildPolicy) -> BoxFuture<'a, Result<Guest, Fault>> {
    Box::pin(async move {
        let BodySource { language, body, manifest, .. } = source;
        match language {
            Language::Js | Language::Ts => js::compile(source, policy).boxed().await,
            Language::Php => php::compile(source).boxed().await,
            Language::Python => python::compile(source).boxed().await,
            Language::Rust => rust::compile(body, manifest, policy).await,
        }
    })
}

/// Compiles a body into a self-contained component.
pub fn export<'a>(source: BodySource<'a>, policy: &'a BuildPolicy) -> BoxFuture<'a, Result<Vec<u8>, Fault>> {
    Box::pin(async move {
        let BodySource { language, body, manifest, .. } = source;
        match language {
            Language::Js | Language::Ts => js::export(source, policy).await,
            Language::Php => php::export(source).boxed().await,
            Language::Python => python::export(source).await,
            Language::Rust => rust::export(body, manifest, policy).await,
        }
    })
}

/// Splits a fault's message into its text and the line of the author's file that it points at.
pub fn locate(message: &str, origin: &BodyOrigin) -> (String, Option<usize>) {
    let located =
        message.rsplit_once(LINE_PREFIX).and_then(|(text, line)| Some((text, line.parse::<u32>().ok()?)));
    let Some((text, line)) = located else { return (message.to_owned(), None) };
    (origin.with_body_line(text, line as usize), Some(origin.line_of(line as usize)))
}

/// Registers a listener that gets a sentence about each slow build step. Only the first listener is kept.
pub fn on_long_build_step(listener: fn(&str)) {
    LONG_STEP_LISTENER.get_or_init(|| listener);
}

fn compile_fault(message: impl Into<ErrorMessage>) -> Fault {
    fault!(Compile, message)
}

fn announce(long_step: &str) {
    LONG_STEP_LISTENER.get().inspect(|listener| listener(long_step));
}

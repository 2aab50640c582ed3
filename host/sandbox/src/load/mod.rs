//! Turns untrusted bytes into native code, or into an error that says why they cannot be loaded.

mod compiler;
mod componentize;
mod go_heap;
mod sections;

use std::fmt::Display;

use tenon_base::{Fault, fault};
use tenon_graph::is_control_or_bidi;

pub(crate) use self::compiler::compile;
pub use self::compiler::reports_out_of_memory;
pub use self::componentize::{PLUGIN_WIT, embed_plugin_world};
pub(crate) use self::sections::{Section, sections};

/// The largest file that is loaded.
pub const MAX_COMPONENT_BYTES: usize = 256 << 20;

const MAX_CAUSE_CHARS: usize = 600;
/// The release whose source the refusals of WASI 0.3 and the async ABI cite.
const RUNTIME: &str = "wasmtime 48";
/// The packages that Tenon implements, each with the line of versions that it accepts.
const PACKAGES: [(&str, &str); 2] = [("tenon:plugin/", "0.1"), ("wasi:", "0.2")];

/// The cause may quote the component, so it is cut to one short line with control characters escaped.
pub(crate) fn load_error(cause: impl Display, remedy: &str) -> Fault {
    let cause = format!("{cause:#}");
    let mut shown = String::new();
    for character in cause.chars().take(MAX_CAUSE_CHARS) {
        match character {
            '\n' => shown.push(' '),
            _ if is_control_or_bidi(character) => shown.extend(character.escape_unicode()),
            _ => shown.push(character),
        }
    }
    fault!(Compile, "{shown}"; "{remedy}")
}

/// Refuses an import or an export whose version Tenon does not implement.
fn check_version(name: &str) -> Result<(), Fault> {
    let Some((package, line)) = PACKAGES.iter().find(|(package, _)| name.starts_with(package)) else {
        return Ok(());
    };
    let patch = name.split_once('@').and_then(|(_, version)| version.strip_prefix(line)?.strip_prefix('.'));
    if patch.is_some_and(|patch| patch.parse::<u32>().is_ok()) {
        return Ok(());
    }
    if name.starts_with("wasi:") && name.contains("@0.3.") {
        let cause = format!(
            "it needs WASI 0.3, which Tenon leaves out because {RUNTIME} marks it as not ready for \
            production and promises it no security patches: it uses {name}"
        );
        return Err(load_error(cause, "build it for WASI 0.2 or preview 1"));
    }
    let package = package.trim_end_matches([':', '/']);
    let cause =
        format!("its WIT version is wrong: it is built for {name}, and this Tenon has {package}@{line}");
    Err(load_error(cause, &format!("build it for {package}@{line}, or use a Tenon of its version")))
}

/// Refuses the async ABI, on which WASI 0.3 is built. `found` is the validator's complaint.
fn needs_async(found: &str) -> Fault {
    let cause = format!(
        "it needs the async ABI, which Tenon leaves out because {RUNTIME} marks it as very incomplete: {found}"
    );
    load_error(cause, "build it with no `async` function, `stream` or `future` in its WIT")
}

/// Rewords the linker's error, whose chain quotes the interface and then the function.
pub(crate) fn unknown_import(error: wasmtime::Error) -> Fault {
    let chain: Vec<_> = error.chain().map(ToString::to_string).collect();
    let names: Vec<_> = chain.iter().take(2).filter_map(|link| link.split('`').nth(1)).collect();
    let (import, root) = (names.join("#"), error.root_cause().to_string());
    let cause = match root.ends_with("implementation is missing") {
        true => format!("it has the unknown import `{import}`"),
        false => format!("its import `{import}` has another type than Tenon's: {root}"),
    };
    let offered = format!("tenon:plugin@0.1.0, and wasi:cli and wasi:http at {}", crate::wasi::VERSION);
    let remedy = format!("build it without, or compose it with what provides that (Tenon has {offered})");
    load_error(cause, &remedy)
}

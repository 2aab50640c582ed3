//! Compiles untrusted code under a time limit and a memory limit.
//!
//! Cranelift cannot be interrupted or given a budget, so it runs in a child process. The child is this same
//! program, taken over before `main`, so a program that embeds Tenon needs no setup.

use std::io::{self, Write};
use std::process::{Command, Output, Stdio};
use std::thread;

use tenon_base::{Fault, fault};
use wasmtime::Engine;

use super::componentize::{component_of, invalid};
use super::load_error;

/// The variable that marks the compiler process, and a value that nobody would set by chance.
const MARKER: (&str, &str) = ("TENON_IS_COMPILER", "of the wasm on stdin");
const TIMEOUT_MS: (&str, u64) = ("TENON_COMPILE_TIMEOUT_MS", 120_000);
const MEMORY_MB: (&str, u64) = ("TENON_COMPILE_MEMORY_MB", 2048);
/// Each thread needs memory, so a cap makes the memory limit mean the same on every machine.
const MAX_THREADS: usize = 8;
const REFUSED: i32 = 65;
/// The compiling process writes this between the cause and the remedy of a refusal.
const END_OF_CAUSE: char = '\0';
const TOO_SLOW: i32 = 66;
/// How Rust, wasmtime, C++, LLVM, V8 and Python say that they were refused memory.
const OUT_OF_MEMORY: &[&str] = &[
    "memory allocation of",
    "allocation error",
    "OutOfMemory",
    "std::bad_alloc",
    "out of memory",
    "Cannot allocate memory",
    "MemoryError",
];

/// Compiles a module or a component to native code, as [`Engine::precompile_component`] does.
pub(crate) fn compile(engine: &Engine, wasm: &[u8]) -> Result<Vec<u8>, Fault> {
    if !takeover::is_possible() {
        return compile_here(engine, wasm);
    }
    let (timeout_ms, memory_mb) = (setting(TIMEOUT_MS)?, setting(MEMORY_MB)?);
    let Output { status, stdout, stderr } = run_compiler(wasm).map_err(|cause| {
        load_error(format_args!("the compiling process cannot start: {cause}"), "check that /proc is mounted")
    })?;
    let message = String::from_utf8_lossy(&stderr);
    let raise = |(variable, _)| format!("if you trust it, raise {variable} in the environment");
    Err(match status.code() {
        Some(0) => return Ok(stdout),
        Some(TOO_SLOW) => load_error(
            format_args!("it takes too long to compile: more than {timeout_ms} ms"),
            &raise(TIMEOUT_MS),
        ),
        _ if reports_out_of_memory(&message) => load_error(
            format_args!("it takes too much memory to compile: more than {memory_mb} MB"),
            &raise(MEMORY_MB),
        ),
        Some(REFUSED) => match message.split_once(END_OF_CAUSE) {
            Some((cause, remedy)) => fault!(Compile, "{cause}"; "{remedy}"),
            None => fault!(Compile, "{message}"),
        },
        _ => {
            load_error(format_args!("the compiler crashed ({status}): {}", message.trim()), "build it again")
        }
    })
}

/// Whether a compiler's message says that it ran out of memory.
pub fn reports_out_of_memory(message: &str) -> bool {
    OUT_OF_MEMORY.iter().any(|sign| message.contains(sign))
}

fn compile_here(engine: &Engine, wasm: &[u8]) -> Result<Vec<u8>, Fault> {
    engine.precompile_component(&component_of(wasm)?).map_err(invalid)
}

fn setting((variable, default): (&str, u64)) -> Result<u64, Fault> {
    let Some(text) = tenon_base::env_var(variable) else { return Ok(default) };
    let wrong = || fault!(Config, "{variable} is not a number above 0"; "correct it");
    text.parse::<u32>().ok().filter(|number| *number > 0).map(u64::from).ok_or_else(wrong)
}

fn run_compiler(wasm: &[u8]) -> io::Result<Output> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    // This path leads to the running program even after an upgrade has replaced its file.
    let mut command = Command::new("/proc/self/exe");
    command.env(MARKER.0, MARKER.1).env("RAYON_NUM_THREADS", threads.to_string()).env("RUST_BACKTRACE", "0");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // If the child exits before it has read everything, its exit status says why.
    let _ = child.stdin.take().expect("it is piped").write_all(wasm);
    child.wait_with_output()
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "a function that runs before `main`, and two questions to the loader")]
mod takeover {
    use std::io::{self, Read, Write};
    use std::time::Duration;
    use std::{env, mem, process, thread};

    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    use wasmtime::Engine;

    use super::{
        END_OF_CAUSE, Fault, MARKER, MEMORY_MB, REFUSED, TIMEOUT_MS, TOO_SLOW, compile_here, setting,
    };

    #[used]
    #[unsafe(link_section = ".init_array")]
    static BEFORE_MAIN: extern "C" fn() = become_compiler_if_asked;

    /// Returns false if Tenon is in a shared library, which the program may not load before `main`.
    pub fn is_possible() -> bool {
        let file_of = |address| {
            // SAFETY: the record is plain data, and `dladdr` accepts any address.
            unsafe {
                let mut found: libc::Dl_info = mem::zeroed();
                libc::dladdr(address, &raw mut found);
                found.dli_fbase
            }
        };
        // SAFETY: `getauxval` only reads what the kernel passed to the process.
        let program_headers = unsafe { libc::getauxval(libc::AT_PHDR) };
        file_of((&raw const BEFORE_MAIN).cast()) == file_of(program_headers as *const libc::c_void)
    }

    extern "C" fn become_compiler_if_asked() {
        if env::var_os(MARKER.0).is_some_and(|value| value == MARKER.1) {
            let ended = serve().inspect_err(|error| match error.downcast_ref() {
                Some(Fault { message, .. }) => {
                    eprint!("{}{END_OF_CAUSE}{}", message.cause(), message.remedy_or("build it again"))
                }
                None => eprint!("{error}"),
            });
            process::exit(if ended.is_ok() { 0 } else { REFUSED });
        }
    }

    fn serve() -> wasmtime::Result<()> {
        let timeout = Duration::from_millis(setting(TIMEOUT_MS)?);
        // The child enforces the deadline itself, so the deadline holds even if the parent is killed.
        thread::Builder::new().spawn(move || {
            thread::sleep(timeout);
            process::exit(TOO_SLOW);
        })?;
        for (resource, most) in [(Resource::Data, setting(MEMORY_MB)? << 20), (Resource::Core, 0)] {
            let most = Some(getrlimit(resource).maximum.map_or(most, |hard| hard.min(most)));
            setrlimit(resource, Rlimit { current: most, maximum: most })?;
        }
        let mut wasm = Vec::new();
        io::stdin().read_to_end(&mut wasm)?;
        let code = compile_here(&Engine::new(&crate::engine::config())?, &wasm)?;
        let mut stdout = io::stdout().lock();
        Ok(stdout.write_all(&code).and_then(|()| stdout.flush())?)
    }
}

#[cfg(not(target_os = "linux"))]
mod takeover {
    pub fn is_possible() -> bool {
        false
    }
}

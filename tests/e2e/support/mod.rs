//! A project in a temporary folder, and the binary run in it.

mod file_server;
pub mod postgres;
pub mod python;
pub mod rust;
mod server;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Once;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

pub use file_server::FileServer;
use serde_json::Value;
pub use server::{Request, Response, Server};
use tempfile::TempDir;

pub const TENON: &str = env!("CARGO_BIN_EXE_tenon");

pub struct Project(TempDir);

pub struct CommandOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The folder that holds `debug/`, `guests/` and the rest.
pub fn target_dir() -> &'static Path {
    Path::new(TENON).ancestors().nth(2).unwrap()
}

/// The folder of Studio's own templates, which is outside the repository.
pub fn studio_templates() -> PathBuf {
    repository().join("../shared/reference/studio-templates")
}

pub fn studio_file(name: &str) -> String {
    fs::read_to_string(studio_templates().join(name)).expect("../shared holds Studio's templates")
}

/// The number in an environment variable that varies or lengthens a test.
pub fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} takes a number")))
}

/// Polls until `is_so`, and fails the test if that takes a minute.
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        // Otherwise each test that starts early would compile the JS engine for itself.
        static ENGINE: Once = Once::new();
        ENGINE.call_once(|| {
            Self(TempDir::new().unwrap()).write("tools/t.yaml", "body: return 1").tenon(&["check"]).expect(0);
        });
        let project = Self(tempfile::Builder::new().prefix("tenon test ").tempdir().unwrap());
        files.iter().for_each(|(file, text)| _ = project.write(file, text));
        project
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Copies in `NAME.wasm`, one of those that `scripts/build-guests` builds.
    pub fn add_guest(&self, name: &str) -> &Self {
        let wasm = fs::read(target_dir().join(format!("guests/{name}.wasm")));
        self.write(&format!("{name}.wasm"), wasm.expect("scripts/build-guests has been run"))
    }

    /// The binary, in the project's folder, with none of the caller's settings or keys.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(TENON);
        command
            .args(arguments)
            .current_dir(self.path())
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap());
        command.env("HOME", self.path()).env("TENON_CACHE_DIR", target_dir().join("test-cache"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn tenon(&self, arguments: &[&str]) -> CommandOutput {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs a command with `input` as all of its stdin.
    pub fn piped(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> CommandOutput {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.command(arguments).spawn().unwrap()
    }

    /// Runs with `--json`, expects this exit status, and returns what was printed.
    #[track_caller]
    pub fn json(&self, code: i32, arguments: &[&str]) -> Value {
        self.tenon(&[arguments, &["--json"]].concat()).expect(code).json()
    }
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl CommandOutput {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Asserts that a text, or a JSON string, holds each of the parts.
#[track_caller]
pub fn assert_has(text: impl Into<Value>, parts: &[&str]) {
    let value = text.into();
    let text = value.as_str().unwrap_or_else(|| panic!("{value} is not text"));
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}

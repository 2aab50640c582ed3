use std::process::Command;
use std::{fs, thread};

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::Value;

use super::{assert_error, definition, fresh_rust, json_of, with_rust};
use crate::support::{CommandOutput, Project, assert_has};

const CANARY: &str = "canary-7f3a91";

/// Runs a command as on a kernel that was built without Landlock.
fn without_landlock(mut command: Command, code: i32) -> Value {
    let calls = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
    let (missing, architecture) =
        (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into());
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, missing, architecture.unwrap()).unwrap();
    // A filter holds for its thread, and for the processes that the thread starts.
    let filtered = thread::spawn(move || {
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
        json_of(&mut command, code)
    });
    filtered.join().unwrap()
}

#[test]
fn a_rust_build_reads_no_file_and_no_variable_of_the_host() {
    let project = Project::new(&[("canary.rs", &format!("{CANARY:?}"))]);
    let file = project.path().join("canary.rs");
    let tenon = |code: &str, arguments: &[&str]| {
        project.write("tools/t.yaml", fresh_rust(code));
        let ran = CommandOutput::from(with_rust(&project, arguments).env("CANARY", CANARY).output().unwrap());
        assert!(!ran.stdout.contains(CANARY) && !ran.stderr.contains(CANARY), "{code}");
        ran
    };
    for (code, words) in [
        (format!("Ok(include_str!({file:?}))"), "Permission denied"),
        (format!("Ok(include!({file:?}))"), "Permission denied"),
        (format!("compile_error!(include_str!({file:?}))"), "Permission denied"),
        (format!("#[path = {file:?}] mod canary; Ok(1)"), ""),
        (r#"Ok(env!("CANARY"))"#.to_owned(), "not defined"),
    ] {
        assert_has(tenon(&code, &["tool", "call", "t"]).expect(2).stderr, &["tools/t.yaml:3", words]);
    }
    let optional = r#"Ok(option_env!("CANARY").unwrap_or("absent"))"#;
    assert_has(tenon(optional, &["tool", "call", "t"]).expect(0).stdout, &["absent"]);
    tenon(optional, &["export", "tool", "t", "-o", "t.wasm"]).expect(0);
    let exported = String::from_utf8_lossy(&fs::read(project.path().join("t.wasm")).unwrap()).into_owned();
    assert!(exported.contains("absent") && !exported.contains(CANARY) && !exported.contains("test-cache"));
}

#[test]
fn a_rust_build_ends_at_its_limits() {
    let project = Project::new(&[
        ("tenon.toml", "[limits.spins]\nbuild_timeout_ms = 700\n[limits.grows]\nbuild_memory_mb = 400"),
        ("tools/spins.yaml", &fresh_rust("#[allow(long_running_const_eval)]\nconst N: u8 = loop {};\nOk(N)")),
        ("tools/grows.yaml", &fresh_rust("static MANY: [u8; 1 << 30] = [1; 1 << 30];\nOk(MANY.len())")),
    ]);
    let call = |tool| json_of(&mut with_rust(&project, &["tool", "call", tool]), 2);
    assert_error(&call("spins"), "compile", &["700 ms", "`build_timeout_ms` under [limits.spins]"]);
    assert_error(&call("grows"), "compile", &["memory"]);
}

#[test]
fn where_nothing_confines_it_only_a_trusted_source_is_built() {
    let project = Project::new(&[
        ("canary.txt", CANARY),
        ("tools/typed.yaml", &definition("ts", "return 1 as number")),
    ]);
    let reading = fresh_rust(&format!("Ok(include_str!({:?}))", project.path().join("canary.txt")));
    project.write("tools/t.yaml", &reading).write("tools/other.yaml", &reading);
    let call = |tool| with_rust(&project, &["tool", "call", tool]);
    assert_error(
        &without_landlock(call("t"), 2),
        "compile",
        &["cannot confine", r#"trusted_builds = ["t"]"#],
    );
    assert_eq!(without_landlock(call("typed"), 0)["result"], 1);

    project.write("tenon.toml", "trusted_builds = ['t']");
    assert_eq!(without_landlock(call("t"), 0)["result"], CANARY);
    assert_error(&without_landlock(call("other"), 2), "compile", &["cannot confine"]);
    // Trust lifts nothing where a build can be confined, and what it let through is not reused.
    assert_error(&json_of(&mut call("t"), 2), "compile", &["Permission denied"]);
}

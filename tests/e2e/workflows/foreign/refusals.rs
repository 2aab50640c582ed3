//! Files that are refused at load, each by name.

use std::fs;
use std::time::{Duration, Instant};

use super::with_wat;
use crate::support::{CommandOutput, Project, assert_has, target_dir};

/// The message of `check`, whose environment has these variables.
#[track_caller]
fn refusal(project: &Project, variables: &[(&str, &str)]) -> String {
    let ran = CommandOutput::from(
        project.command(&["check", "--json"]).envs(variables.iter().copied()).output().unwrap(),
    );
    let said = ran.expect(2).json()["problems"][0].take();
    assert!(!project.path().join(".tenon").exists());
    format!("{}; {}", said["message"].as_str().unwrap(), said["help"].as_str().unwrap())
}

#[test]
fn a_file_that_is_cut_short_too_large_or_no_wasm_is_refused() {
    let (project, whole) =
        (with_wat("(component)"), fs::read(target_dir().join("guests/errands.wasm")).unwrap());
    for (bytes, name) in [
        (&whole[..whole.len() / 2], "truncated"),
        (&whole[..6], "truncated"),
        (b"<html>404</html>", "not WebAssembly"),
        (b"", "not WebAssembly"),
        (b"\0asm\x0d\0\x01\0\x01\x02\0\0", "not valid WebAssembly"),
    ] {
        assert_has(refusal(project.write("p.wasm", bytes), &[]), &[name]);
    }
    fs::File::create(project.path().join("p.wasm")).unwrap().set_len(257 << 20).unwrap();
    assert_has(refusal(&project, &[]), &["larger than the limit of 256 MB"]);
}

#[test]
fn what_tenon_does_not_implement_is_refused() {
    let with_function = |interface: &str, name: &str| {
        format!(r#"(component (import "{interface}" (instance (export "{name}" (func (param "x" u8))))))"#)
    };
    let future = r#"(component (instance $i) (export "tenon:plugin/guest@0.2.0" (instance $i)))"#;
    for (wat, parts) in [
        (future.to_owned(), &["WIT version", "tenon:plugin/guest@0.2.0", "tenon:plugin@0.1"][..]),
        (with_function("wasi:cli/exit@0.3.0", "exit"), &["WIT version", "wasi:cli/exit@0.3.0", "wasi@0.2"]),
        (with_function("acme:gpu/compute", "launch"), &["unknown import `acme:gpu/compute#launch`"]),
        (
            with_function("tenon:plugin/kv@0.1.9", "watch"),
            &["unknown import", "kv@0.1.9#watch", "plugin@0.1.0"],
        ),
        (with_function("tenon:plugin/kv@0.1.0", "get"), &["kv@0.1.0#get", "another type"]),
        (r#"(module (import "env" "abort" (func)))"#.to_owned(), &["unknown import `env::abort`"]),
        (r#"(module (func (export "add")))"#.to_owned(), &["offers no tool"]),
        ("(component (type (stream u8)))".to_owned(), &["async ABI"]),
    ] {
        assert_has(refusal(&with_wat(&wat), &[]), parts);
    }
    let known = r#"(component
  (import "wasi:random/random@0.2.0" (instance (export "get-random-u64" (func (result u64)))))
  (core module $m (func (export "one") (result i32) (i32.const 1)))
  (core instance $i (instantiate $m))
  (func (export "one") (result u32) (canon lift (core func $i "one"))))"#;
    assert_eq!(with_wat(known).json(0, &["tool", "call", "p/one"])["result"], 1);
}

#[test]
fn a_refusal_quotes_no_control_character() {
    let message = refusal(&with_wat(r#"(module (import "env" "\1b[2J\0d\u{202e}" (func)))"#), &[]);
    assert_has(&*message, &[r"\u{1b}[2J\u{d}\u{202e}"]);
}

#[test]
fn compiling_ends_at_its_limits() {
    // Cranelift's work on one function grows faster than its size: here many values live across many branches.
    let uses: String = (0..20_000).map(|n| format!("(drop (i32.load (local.get {n})))")).collect();
    let branches =
        "(if (i32.load (i32.const 0)) (then (i32.store (i32.const 0) (i32.const 1))))".repeat(20_000);
    let project =
        with_wat(&format!("(module (memory 1) (func (local {}) {branches} {uses}))", "i32 ".repeat(20_000)));

    let began = Instant::now();
    let slow = refusal(&project, &[("TENON_COMPILE_TIMEOUT_MS", "300")]);
    assert_has(slow, &["too long to compile: more than 300 ms", "raise TENON_COMPILE_TIMEOUT_MS"]);
    assert!(began.elapsed() < Duration::from_secs(5));
    let large = refusal(&project, &[("TENON_COMPILE_MEMORY_MB", "64")]);
    assert_has(large, &["too much memory to compile: more than 64 MB", "raise TENON_COMPILE_MEMORY_MB"]);
}

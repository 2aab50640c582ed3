//! Files that are refused at load, each by name.

use std::fs;
use std::time::{Duration, Instant};

use super::with_wat;
use crate::support::{CommandOutput, Project, assert_has, repository, target_dir};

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
        (with_function("wasi:cli/exit@1.0.0", "exit"), &["WIT version", "wasi:cli/exit@1.0.0", "wasi@0.2"]),
        (with_function("acme:gpu/compute", "launch"), &["unknown import `acme:gpu/compute#launch`"]),
        (
            with_function("tenon:plugin/kv@0.1.9", "watch"),
            &["unknown import", "kv@0.1.9#watch", "plugin@0.1.0"],
        ),
        (with_function("tenon:plugin/kv@0.1.0", "get"), &["kv@0.1.0#get", "another type"]),
        (r#"(module (import "env" "abort" (func)))"#.to_owned(), &["unknown import `env::abort`"]),
        (r#"(module (func (export "add")))"#.to_owned(), &["offers no tool"]),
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

/// The refusals cite wasmtime's own words, so a new release of wasmtime must be read before this test passes.
#[test]
fn wasi_0_3_and_the_async_abi_are_refused_with_what_is_missing() {
    let manifest = fs::read_to_string(repository().join("Cargo.toml")).unwrap();
    let version = manifest.split_once("\nwasmtime = { version = \"").unwrap().1;
    let runtime = format!("wasmtime {} marks it", version.split_once('.').unwrap().0);
    let refused = |body: &str, parts: &[&str]| {
        assert_has(refusal(&with_wat(&format!("(component {body})")), &[]), &[parts, &[&runtime]].concat());
    };
    let async_export = r#"
  (core func $return (canon task.return))
  (core module $m
    (import "" "return" (func $return))
    (func (export "run") (result i32) (call $return) (i32.const 0))
    (func (export "callback") (param i32 i32 i32) (result i32) unreachable))
  (core instance $i (instantiate $m (with "" (instance (export "return" (func $return))))))
  (func $run async (canon lift (core func $i "run") async (callback (core func $i "callback"))))"#;
    for body in [
        &format!(r#"{async_export} (export "run" (func $run))"#),
        &format!(r#"(component {async_export} (export "run" (func $run)))"#),
        r#"(import "acme:slow/api" (instance (export "get" (func async (result u32)))))"#,
        "(type (stream u8))",
        "(type (future string))",
        "(type error-context)",
        "(core func (canon waitable-set.new))",
    ] {
        refused(body, &["it needs the async ABI", "very incomplete", "no `async` function"]);
    }
    let command = format!(
        r#"{async_export} (instance $c (export "run" (func $run))) (export "wasi:cli/run@0.3.0" (instance $c))"#
    );
    refused(&command, &["it needs WASI 0.3", "wasi:cli/run@0.3.0", "build it for WASI 0.2"]);
    for version in ["0.3.0", "0.3.0-rc-2025-09-16"] {
        let clock = format!("wasi:clocks/monotonic-clock@{version}");
        let import = format!(r#"(import "{clock}" (instance (export "now" (func (result u64)))))"#);
        refused(&import, &["it needs WASI 0.3", "no security patches", &clock]);
    }
}

#[test]
fn a_core_module_that_misses_the_plugins_abi_is_told_where() {
    let module = r#"(module
  (import "tenon:plugin/log@0.1.0" "write" (func (param i32 i32 i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\08\00\00\00\09\00\00\00no luck!\n")
  (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
    (i32.shl (memory.grow (i32.const 1)) (i32.const 16)))
  (func (export "tenon:plugin/guest@0.1.0#describe") (result i32)
    (drop (call $write (i32.const 2) (i32.const 0) (i32.const 1) (i32.const 32))) unreachable)
  (func (export "tenon:plugin/guest@0.1.0#call-tool") (param i32 i32 i32 i32) (result i32) unreachable)
  (func (export "tenon:plugin/guest@0.1.0#run-node") (param i32 i32 i32 i32) (result i32) unreachable))"#;
    // Loading keeps no log, so the message has what the plugin printed.
    assert_has(refusal(&with_wat(module), &[]), &["panicked", "no luck!"]);
    for (from, to, parts) in [
        ("#run-node", "#run_node", &["does not match Tenon's WIT", "run-node"][..]),
        ("(param i32 i32 i32))", "(param i32))", &["does not match Tenon's WIT", "write"]),
        (r#""write""#, r#""print""#, &["does not match Tenon's WIT", "print"]),
        (r#""cabi_realloc""#, r#""malloc""#, &["does not match Tenon's WIT", "cabi_realloc"]),
        ("log@0.1.0", "log@0.2.0", &["WIT version", "tenon:plugin/log@0.2.0"]),
        ("guest@0.1.0", "guest@0.2.0", &["WIT version", "tenon:plugin/guest@0.2.0"]),
        ("(memory (", r#"(func (export "_start")) (memory ("#, &["is a command", "-buildmode=c-shared"]),
    ] {
        assert_has(refusal(&with_wat(&module.replace(from, to)), &[]), parts);
    }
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

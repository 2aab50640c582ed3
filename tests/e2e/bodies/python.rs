use std::fs;
use std::process::Command;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{assert_error, assert_has_every_ability, assert_starts_and_exports, definition, json_of};
use crate::support::python::COMPONENTIZE_PY;
use crate::support::{CommandOutput, Project, Response, Server, assert_has, target_dir, wait_until};

/// The binary, with the engine in its cache and no toolchain at hand.
pub fn with_python(project: &Project, arguments: &[&str]) -> Command {
    // On an empty cache, this is the test of several first builds at once.
    static ENGINE: Once = Once::new();
    ENGINE.call_once(|| {
        let projects = [0, 1].map(|n| Project::new(&[("tools/t.yaml", &python(&format!("return {n}")))]));
        let children = projects.each_ref().map(|project| {
            project.command(&["tool", "call", "t"]).env("COMPONENTIZE_PY", &*COMPONENTIZE_PY).spawn().unwrap()
        });
        for (n, child) in children.into_iter().enumerate() {
            assert_eq!(CommandOutput::from(child.wait_with_output().unwrap()).expect(0).json(), n);
        }
    });
    let mut command = project.command(arguments);
    command.env_remove("PATH");
    command
}

pub fn python(code: &str) -> String {
    definition("python", code)
}

/// Calls the tool `t`, with this code from line 3 of its file.
#[track_caller]
pub fn call(project: &Project, code: &str, status: i32) -> Value {
    json_of(&mut with_python(project.write("tools/t.yaml", python(code)), &["tool", "call", "t"]), status)
}

#[test]
fn a_body_has_every_ability() {
    let code = r#"n = state.get("n")
print("logged", n)
path = fetch(data["url"]).json()["path"]
visits = kv.update("visits", lambda visits: visits + 1, 0)
doubled, said = host.tool("double", {"n": n}), host.model("Hello")
state.set("seen", [path, doubled, said, host.ask("Go on?"), visits, context.run_id])
return "done""#;
    assert_has_every_ability(&python(code), with_python);
}

#[test]
fn a_new_body_runs_and_so_does_its_export() {
    assert_starts_and_exports("python", with_python);
}

#[test]
fn the_language_and_its_library_work() {
    let project = Project::new(&[("tools/t.yaml", "language: python\nsource: t.py")]);
    project.write("tools/t.py", include_str!("library.py.txt"));
    assert_eq!(json_of(&mut with_python(&project, &["tool", "call", "t"]), 0)["result"], "all is well");
}

#[test]
fn results_become_json() {
    let code = "import dataclasses, datetime, decimal\n@dataclasses.dataclass\nclass P:\n    x: int\n\
                return [P(1), {'b', 'a'}, (n for n in range(2)), datetime.date(2027, 1, 2), \
                decimal.Decimal('0.10'), 'é\\ud83d', None]";
    let expected = json!([{"x": 1}, ["a", "b"], [0, 1], "2027-01-02", "0.10", "é\u{fffd}", null]);
    assert_eq!(call(&Project::new(&[]), code, 0)["result"], expected);
}

#[test]
fn mistakes_point_at_the_authors_line() {
    let project = Project::new(&[]);
    for (code, parts) in [
        ("x = 1\nreturn (x +", ["t.yaml:4", "never closed"]),
        ("x = 1\nif x:\nreturn x", ["t.yaml:5", "expected an indented block"]),
        ("x = 1\n  return x", ["t.yaml:4", "unexpected indent"]),
        ("x = 1\nimport numpy", ["t.yaml:4", "cannot import `numpy`"]),
        ("import curses", ["t.yaml:3", "lacks that part of the standard library"]),
        ("import requests", ["t.yaml:3", "`tenon install --python"]),
        ("x = 1\nreturn await fetch('')", ["t.yaml:4", "give their results directly"]),
    ] {
        let mut check = with_python(project.write("tools/t.yaml", python(code)), &["check"]);
        assert_has(CommandOutput::from(check.output().unwrap()).expect(2).stderr, &parts);
    }
    for (code, kind, parts) in [
        ("def f():\n    return input['no']\n\nreturn f()", "guest_error", ["t.yaml:4", "KeyError: 'no'"]),
        ("import json\njson.loads('{')", "guest_error", ["t.yaml:4", "JSONDecodeError"]),
        ("if input == {}:\n    import mmap", "guest_error", ["t.yaml:4", "cannot import `mmap`"]),
        ("x = 1\nfetch('https://example.com')", "denied", ["t.yaml:4", "[grants.t]"]),
        ("raise InvalidInput('name a city')", "invalid_input", ["t.yaml:3", "name a city"]),
        ("raise Error('pretended', 'denied')", "guest_error", ["t.yaml:3", "pretended"]),
        ("def f(): f()\nf()", "guest_error", ["t.yaml:3", "RecursionError"]),
        ("import sys\nsys.exit(2)", "guest_error", ["t.yaml:4", "SystemExit: 2"]),
        ("return object()", "guest_error", ["`t` failed", "object is not JSON"]),
        ("return float('nan')", "guest_error", ["`t` failed", "nan is not JSON"]),
    ] {
        assert_error(&call(&project, code, 1), kind, &parts);
    }
}

#[test]
fn a_body_as_people_save_it_behaves_like_a_clean_one() {
    let clean = "# A comment\nn = 0\nfor i in range(3):\n    if i:\n        n += 1\n    n += 10\n\
                 text = '''a\n\tb'''\nraise ValueError(f'{n} {text!r}')\n";
    let project = Project::new(&[("tools/t.yaml", "language: python\nsource: t.py")]);
    for saved in [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace("    ", "\t"),
        clean.replace("        n += 1", "\t\tn += 1"),
        clean.replace("    n += 10", "\tn += 10").replace("        n += 1", "      n += 1"),
        clean.replace('\n', "\n    "),
    ] {
        let failed =
            json_of(&mut with_python(project.write("tools/t.py", &saved), &["tool", "call", "t"]), 1);
        assert_error(&failed, "guest_error", &["tools/t.py:9", r"32 'a\n\tb'"]);
    }
    // With a tab of 4 the line is outside the `if`, and with one of 8 it is inside.
    project.write("tools/t.py", clean.replace("    n += 10", "\tn += 10"));
    assert_has(
        CommandOutput::from(with_python(&project, &["check"]).output().unwrap()).expect(2).stderr,
        &["t.py:6"],
    );
}

#[test]
fn requests_overlap_and_carry_what_they_are_given() {
    let arrived = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        arrived.fetch_add(1, Ordering::SeqCst);
        wait_until("the requests overlap", || arrived.load(Ordering::SeqCst) >= 3);
        Some(Response::ok(json!([
            request.method,
            request.path,
            request.header("content-type"),
            request.body
        ])))
    });
    let project = Project::new(&[("tenon.toml", &format!("[grants.t]\nhttp = ['{}']", server.url))]);
    let code = format!(
        "url = '{}'\n\
         a = http.start(url + '/?a=1', params={{'q': 'São & Paulo', 'n': [1, 2], 'no': None}})\n\
         try:\n    first(a, timeout=0.02)\nexcept TimeoutError:\n    b = http.start(url, json={{'n': 1}})\n\
         c = http.start(url, method='put', data={{'n': 'a b'}})\n\
         return [first(a, b, c).wait().ok] + [each.json() for each in gather(a, b, c)]",
        server.url
    );
    let expected = json!([
        true,
        ["GET", "/?a=1&q=S%C3%A3o+%26+Paulo&n=1&n=2", null, ""],
        ["POST", "/", "application/json", r#"{"n":1}"#],
        ["PUT", "/", "application/x-www-form-urlencoded", "n=a+b"],
    ]);
    assert_eq!(call(&project, &code, 0)["result"], expected);
}

#[test]
fn time_and_chance_are_fresh_in_each_call_and_the_same_after_a_pause() {
    let code = "import datetime, random, secrets, time, uuid\n\
                seen = [random.random(), random.randrange(10**15), str(uuid.uuid4()), secrets.token_hex(), \
                time.time(), str(datetime.datetime.now())]\n\
                state.set('seen', [repr(seen), host.ask(repr(seen))])";
    let project = Project::new(&[("nodes/n.yaml", &python(code))]);
    let prompts = [0, 1].map(|_| {
        let paused = json_of(&mut with_python(&project, &["node", "call", "n"]), 3);
        let done =
            json_of(&mut with_python(&project, &["resume", paused["run_id"].as_str().unwrap(), "y"]), 0);
        assert_eq!(done["state"]["seen"][0], paused["pauses"][0]["prompt"]);
        done["state"]["seen"][0].as_str().unwrap().to_owned()
    });
    assert!(prompts[0].split(", ").zip(prompts[1].split(", ")).all(|(a, b)| a != b), "{prompts:?}");
}

#[test]
fn a_retry_draws_the_same_numbers_only_before_what_it_must_not_repeat() {
    let server = Server::start(|_| Some(Response::ok("")));
    let code = format!(
        "import random\nbefore = random.random()\nfetch('{}', data=str(before))\n\
         print(before, random.random(), sep=';')\nassert context.attempt > 1",
        server.url
    );
    let workflow = "nodes:\n- {id: start, type: start, next: n}\n\
                    - {id: n, type: n, data: {retry: 1}, next: end}\n- {id: end, type: stop}";
    let project = Project::new(&[
        ("tenon.toml", &format!("[grants.n]\nhttp = ['{}']", server.url)),
        ("nodes/n.yaml", &python(&code)),
        ("workflows/w.yaml", workflow),
    ]);
    let said = CommandOutput::from(with_python(&project, &["run", "w"]).output().unwrap()).expect(0).stderr;
    let drawn: Vec<_> = said.lines().filter_map(|line| line.split_once("] 0.")?.1.split_once(';')).collect();
    assert!(drawn[0].0 == drawn[1].0 && drawn[0].1 != drawn[1].1, "{said}");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn no_call_sees_what_another_left() {
    let code = "import builtins, json\n\
                seen = [hasattr(builtins, 'planted'), hasattr(json, 'planted'), 'planted' in globals()]\n\
                builtins.planted = json.planted = globals()['planted'] = 1\nreturn seen";
    let project = Project::new(&[
        ("tenon.toml", "[grants.t]\ntools = ['a', 'b']"),
        ("tools/a.yaml", &python(code)),
        ("tools/b.yaml", &python(&format!("{code} + []"))),
    ]);
    let seen = call(&project, "return [host.tool(name) for name in 'aabab']", 0);
    assert_eq!(seen["result"], json!(vec![[false; 3]; 5]));
}

#[test]
fn a_body_reads_no_file_and_no_variable_of_the_host() {
    const CANARY: &str = "canary-52c0de";
    let project = Project::new(&[("canary.py", &format!("SECRET = {CANARY:?}"))]);
    let file = project.path().join("canary.py");
    let tenon = |code: &str, arguments: &[&str]| {
        project.write("tools/t.yaml", python(&format!("{code}\n# {}", fastrand::u64(..))));
        let mut command = with_python(&project, arguments);
        let ran = CommandOutput::from(
            command.env("CANARY", CANARY).env("PYTHONPATH", project.path()).output().unwrap(),
        );
        assert!(!ran.stdout.contains(CANARY) && !ran.stderr.contains(CANARY), "{code}");
        ran
    };
    // Defaults and class bodies are what a stock build would run.
    let reading = format!("def f(text=open({file:?}).read()): return text\nreturn f()");
    let variable = "import os\nclass C: value = os.environ.get('CANARY', 'absent')\nreturn C.value";
    assert_has(tenon(&reading, &["tool", "call", "t"]).expect(1).stderr, &["t.yaml:3", "FileNotFoundError"]);
    assert_has(tenon("from canary import SECRET", &["check"]).expect(2).stderr, &["cannot import `canary`"]);
    assert_has(tenon(variable, &["tool", "call", "t"]).expect(0).stdout, &["absent"]);
    tenon(
        &format!("if input:\n    {}\n{variable}", reading.replace('\n', "\n    ")),
        &["export", "tool", "t", "-o", "t.wasm"],
    )
    .expect(0);
    let exported = String::from_utf8_lossy(&fs::read(project.path().join("t.wasm")).unwrap()).into_owned();
    assert!(exported.contains("CANARY") && !exported.contains(CANARY));
}

#[test]
fn a_body_ends_at_its_limits() {
    let project = Project::new(&[("tenon.toml", "[limits]\ntimeout_ms = 1500\noutput_kb = 8")]);
    for (code, kind) in [
        ("while True:\n    try:\n        while True: pass\n    except BaseException: pass", "timeout"),
        ("import time\ntime.sleep(60)", "timeout"),
        ("kept = []\nwhile True: kept.append(bytes(1 << 20))", "memory"),
        ("while True: print('x' * 100)", "output_limit"),
        ("import json\njson.loads('[' * 500_000)", "guest_error"),
    ] {
        assert_error(&call(&project, code, 1), kind, &[]);
    }
    let deep = format!("return {}", "-".repeat(50_000) + "1");
    for (code, words) in [(deep, "too complex"), (format!("return '{}'", "x".repeat(950_000)), "900 KB")] {
        assert_error(&call(&project, &code, 2), "compile", &[words]);
    }
}

#[test]
fn a_missing_toolchain_gives_the_command_that_installs_it() {
    let project = Project::new(&[("tools/t.yaml", &python("return 1"))]);
    let mut check = project.command(&["check"]);
    check.env_remove("PATH").env("TENON_CACHE_DIR", project.path().join("cache"));
    let said = CommandOutput::from(check.output().unwrap()).expect(2).stderr;
    assert_has(said, &["tools/t.yaml:1", "`pip install componentize-py==0.25.1`"]);
}

#[test]
fn an_installed_engine_needs_no_toolchain_and_a_damaged_one_is_named() {
    let project = Project::new(&[("tools/t.yaml", &python("return 'from the file'"))]);
    // The layout is a wheel's. A link must be on the program's own disk.
    let prefix = tempfile::tempdir_in(target_dir()).unwrap();
    let (program, engines) = (prefix.path().join("bin/tenon"), prefix.path().join("share/tenon"));
    fs::create_dir(prefix.path().join("bin")).unwrap();
    fs::hard_link(project.command(&[]).get_program(), &program).unwrap();
    let mut build = with_python(&project, &["build-python", "--json", "--out", engines.to_str().unwrap()]);
    let built = CommandOutput::from(build.output().unwrap()).expect(0).json();
    let engine = built["file"].as_str().unwrap();
    let installed = |arguments: &[&str]| {
        let mut command = Command::new(&program);
        command.env_clear().env("TENON_CACHE_DIR", prefix.path().join("cache"));
        CommandOutput::from(command.args(arguments).current_dir(project.path()).output().unwrap())
    };

    let whole = fs::read(engine).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&flipped[..], &whole[..whole.len() - 1], &[]] {
        fs::write(engine, damaged).unwrap();
        let name = engine.rsplit('/').next().unwrap();
        assert_has(installed(&["check"]).expect(2).stderr, &[name, "is damaged", "install Tenon again"]);
    }
    fs::write(engine, whole).unwrap();
    assert_has(installed(&["tool", "call", "t"]).expect(0).stdout, &["from the file"]);
}

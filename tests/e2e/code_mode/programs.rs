//! What a program can do, and what the model hears of it.

use std::fs::{self, DirEntry};

use serde_json::json;

use super::{coding, program, result_of, tenon};
use crate::agents::fixture::{Fixture, REFUND, column, events_named, meeting_point};
use crate::agents::model::Prompt;
use crate::support::{CommandOutput, Response, assert_has};

#[test]
fn only_what_a_js_program_returns_and_prints_goes_back() {
    let fixture = coding("code_mode: true, tools: [double]");
    for (code, expected) in [
        ("let n = 1;\nfor (let i = 0; i < 5; i++) n = await tools.double({n});\nreturn n", "32"),
        ("return await Promise.all([1, 2].map((n) => tools.double({n})))", "[2,4]"),
        ("console.log('a', {b: 1}); return 'c'", r#"{"printed":"a { b: 1 }","returned":"c"}"#),
        ("const unused = 1", "The program ran, and returned and printed nothing."),
        ("```js\nreturn 1\n```", "1"),
        ("return (1234.5).toLocaleString('de-DE') + Buffer.from('a').toString('hex')", "1.234,561"),
        (
            "import { createHash } from 'node:crypto';\nreturn createHash('md5').digest('hex').slice(0, 6)",
            "d41d8c",
        ),
        ("return require('path').basename('/a/b')", "b"),
    ] {
        assert_eq!(result_of(&fixture, code), expected, "{code}");
    }
    assert_eq!(fixture.last_prompt().tool_names(), ["run_code"]);
}

#[test]
fn a_python_program_awaits_its_tools() {
    let fixture = coding("code_mode: python, tools: [double, refund]");
    for (code, expected) in [
        ("n = 1\nfor _ in range(5):\n    n = await tools.double(n=n)\nreturn n", "32"),
        ("import asyncio\nreturn await asyncio.gather(*[tools.double({'n': n}) for n in (1, 2)])", "[2,4]"),
        ("async def main():\n  return await tools.double(n=4)\nreturn asyncio.run(main())", "8"),
        (
            "import statistics\nprint('a')\nreturn statistics.mean([1, 2])",
            r#"{"printed":"a","returned":1.5}"#,
        ),
        (
            "try:\n  await tools.double(n='x')\nexcept Exception as error:\n  return error.kind",
            "invalid_input",
        ),
    ] {
        assert_eq!(result_of(&fixture, code), expected, "{code}");
    }
    for (code, parts) in [
        ("a = 1\nb = a / 0", &["Error: line 2: ZeroDivisionError"][..]),
        ("a = 1\n\nif a\n  pass", &["Error: line 3: SyntaxError"]),
        ("\nawait tools.dubble(n=1)", &["line 2", "did you mean `double`"]),
        ("\nimport pandas", &["line 2: cannot import `pandas`; import only the standard library"]),
    ] {
        assert_has(result_of(&fixture, code), parts);
    }
    result_of(&fixture, "tools.refund(amount=7)\nreturn 1");
    assert_eq!(fixture.orders(), json!([{"amount": 7}]), "a call that is never awaited is still made");
}

#[test]
fn an_error_names_its_line_and_the_calls_that_were_made() {
    let fixture = coding("code_mode: true, tools: [double, refund]");
    for (code, parts) in [
        ("const a = 1;\nconst b: number = 2;", &["Error: line 2: SyntaxError"][..]),
        (
            "await tools.refund({amount: 1});\nconsole.log('paid');\nnull.x",
            &["line 3: TypeError", "refund ×1", "It printed:\npaid"],
        ),
        ("\nawait tools.dubble({n: 1})", &["line 2", "did you mean `double`"]),
        ("await tools.double({n: 1, limit: 2})", &["line 1", "`double` has no argument `limit`"]),
        ("await tools.double({})", &["line 1", "does not fit its schema"]),
        ("Buffer.from('');\n\nnull.x", &["line 3: TypeError"]),
        ("\nimport lodash from 'lodash'", &["line 2: cannot import `lodash`"]),
        ("return tools.double({n: 1}) + 1", &["await it"]),
    ] {
        assert_has(result_of(&fixture, code), parts);
    }
    assert_has(
        fixture.run(0, r#"call double {"n":1}"#)["reply"].clone(),
        &["call `run_code` with a program"],
    );
}

#[test]
fn calls_overlap() {
    let meet = meeting_point(3);
    let fixture = Fixture::with_servers(&[REFUND], Prompt::obey, move |_| {
        meet();
        Some(Response::ok("paid"))
    });
    fixture.agent("code_mode: true, tools: [refund]");
    let code = "return (await Promise.all([1, 2, 3].map((amount) => tools.refund({amount})))).join()";
    assert_eq!(result_of(&fixture, code), "paid,paid,paid");
}

#[test]
fn events_and_the_trace_show_a_programs_calls_beneath_it() {
    let fixture = coding("code_mode: true, tools: [double]");
    let message = program("return await tools.double({n: await tools.double({n: 1})})");
    let events = fixture.project.tenon(&["run", "w", &message, "--events"]).expect(0).json_lines();
    let calls = events_named(&events, "tool_call");
    assert_eq!(column(&calls, "call_id"), json!(["c1", "c1.1", "c1.2"]));
    assert_eq!(column(&calls, "parent_call_id"), json!([null, "c1", "c1"]));
    assert_eq!(column(&events_named(&events, "tool_result"), "result"), json!([2, 4, 4]));

    let run = &events.last().unwrap()["outcome"];
    let spans = fixture.spans(run, "effect", "tool");
    assert_eq!(spans[0]["request"]["name"], "run_code");
    assert_eq!(column(&spans[0]["children"], "result"), json!([2, 4]));
    fixture.assert_replays(run);
}

#[test]
fn a_program_can_be_tried_without_a_model_and_leaves_nothing_in_the_cache() {
    let fixture = coding("");
    fixture.write("agents/a.yaml", "code_mode: true\ntools: [double]");
    let cache = tempfile::tempdir().unwrap();
    let call = |code: &str| {
        let mut command = fixture.project.command(&[
            "tool",
            "call",
            "agent:a:run_code",
            &json!({ "code": code }).to_string(),
        ]);
        let output = CommandOutput::from(command.env("TENON_CACHE_DIR", cache.path()).output().unwrap());
        output.expect(0).stdout
    };
    // An entry gets a marker beside it when it is first loaded again.
    let is_entry = |file: &DirEntry| file.path().extension().is_some_and(|ending| ending != "checked");
    let files = || fs::read_dir(cache.path().join("code")).unwrap().flatten().filter(is_entry).count();
    assert_eq!(call("return await tools.double({n: 2})").trim(), "4");
    call("import 'node:path'");
    let before = files();
    assert_eq!(call("return await tools.double({n: 3})").trim(), "6");
    assert_eq!(
        call("import util from 'util'; return util.format('%d', new Intl.Locale('de').language.length)")
            .trim(),
        "2"
    );
    assert_eq!(files(), before);
    assert_has(
        tenon(&fixture, 0, &["tool", "call", "agent:a:find_tools", r#"{"query":"doubling"}"#]).to_string(),
        &["double(args"],
    );
}

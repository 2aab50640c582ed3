//! What a body has, and where its errors point.

use serde_json::{Value, json};

use super::{answer, assert_fields, body, column, failure_of, http_grant, meeting_point, result_of};
use crate::support::{Project, Response, Server, assert_has};

pub(super) fn tool(code: &str) -> Project {
    Project::new(&[("tools/t.yaml", &body(code))])
}

pub(super) fn fetching(code: &str, server: &Server) -> Value {
    result_of(tool(code).write("tenon.toml", http_grant("t", server)), "t", json!({"url": server.url}))
}

#[test]
fn expressions_give_what_node_gives() {
    assert_gives_what_node_gives(include_str!("javascript.txt"));
}

/// Each line of `table` is an expression, ` ==> `, and the JSON that Node.js 20 gives for it.
pub(super) fn assert_gives_what_node_gives(table: &str) {
    let cases: Vec<_> = table.lines().map(|line| line.split_once(" ==> ").unwrap()).collect();
    let pushes = cases
        .iter()
        .map(|(code, _)| format!("all.push(await (async () => ({code}))().catch((error) => error.name));\n"));
    let results = result_of(
        &tool(&format!("const all = [];\n{}return all;", String::from_iter(pushes))),
        "t",
        json!({}),
    );
    for (index, (code, expected)) in cases.into_iter().enumerate() {
        assert_eq!(results[index], serde_json::from_str::<Value>(expected).unwrap(), "{code}");
    }
}

#[test]
fn randomness_and_the_clock_are_not_frozen() {
    let project = tool(
        "return [Math.random(), Math.random(), crypto.randomUUID(), crypto.randomUUID(), Date.now(), +new Date()]",
    );
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let (before, calls, after) = (now(), [(); 2].map(|()| result_of(&project, "t", json!({}))), now());
    let mut seen = std::collections::HashSet::new();
    for call in &calls {
        assert!((0..4).all(|index| seen.insert(call[index].to_string())), "{calls:?}");
        assert!((4..6).all(|index| (before..=after).contains(&call[index].as_u64().unwrap())), "{call}");
    }
}

#[test]
fn any_json_crosses_both_ways() {
    let input = json!({"text": "\"\\\n\0 é 🙂 {{x}}", "__proto__": {"a": 1}, "n": [0.1, -7, 1e300], "none": null, "empty": {}});
    assert_eq!(result_of(&tool("return input"), "t", input.clone()), input);
    for (code, expected) in [
        ("", json!(null)),
        ("return '🙂'.slice(0, 1)", json!("\u{fffd}")),
        ("const input = 1; return input // comment", json!(1)),
    ] {
        assert_eq!(result_of(&tool(&format!("{code} ;")), "t", json!({})), expected);
    }
}

#[test]
fn the_console_writes_to_the_log_and_never_to_stdout() {
    let project = tool(
        "console.log('%s=%d', 'n', 2, {a: [1, 'b']}, new Map([[1, 2]]));\nconsole.error(new Error('oh'));\nreturn 'result'",
    );
    let ran = project.tenon(&["tool", "call", "t"]).expect(0);
    assert_eq!(ran.stdout, "result\n");
    assert_has(ran.stderr, &["[t] n=2 { a: [ 1, \"b\" ] } Map", "1 => 2", "warning: [t] Error: oh"]);
}

#[test]
fn an_error_points_at_the_authors_own_line() {
    let codes = [
        ("const a = 1;\nconst b = ;\nreturn a;", 2, "compile", "SyntaxError"),
        ("\n\nconst a = null;\na.b;\nreturn a;", 4, "guest_error", "TypeError"),
        ("function f() {\n  throw new Error('inner');\n}\n[1].map(f);", 2, "guest_error", "inner"),
        (
            "const text = '{\\n\\n\\n\\nx';\nJSON.parse(text);\n1;\n2;\n3;\n4;",
            2,
            "guest_error",
            "SyntaxError",
        ),
        (
            "await new Promise((go) => setTimeout(go, 1));\n\nmissing();\nreturn 1;",
            3,
            "guest_error",
            "missing",
        ),
        ("1;\nawait new Response('not JSON').json();\nreturn 1;", 2, "guest_error", "SyntaxError"),
        ("1;\nnew URL('no URL');\nreturn 1;", 2, "guest_error", "Invalid URL"),
        ("1;\nawait host.tool('other');\nreturn 1;", 2, "denied", "[grants.t]"),
    ];
    for (code, line, kind, words) in codes {
        let yaml = format!("# é\ndescription: d\n{}", body(code));
        for (file, text, place) in [
            ("tools/t.yaml", yaml.clone(), format!("tools/t.yaml:{}:", line + 3)),
            (
                "tools/t.yaml",
                format!("\u{feff}{}", yaml.replace('\n', "\r\n")),
                format!("tools/t.yaml:{}:", line + 3),
            ),
            ("tools/t.yaml", "source: t.js".to_owned(), format!("tools/t.js:{line}:")),
            (
                "tools/t.json",
                format!("{:#}", json!({"description": "d", "body": code})),
                "tools/t.json:3:".to_owned(),
            ),
        ] {
            let project = Project::new(&[(file, &text), ("tools/t.js", code)]);
            let failed = project.json(if kind == "compile" { 2 } else { 1 }, &["tool", "call", "t"]);
            assert_eq!(failed["error"]["kind"], kind, "{failed}");
            assert_has(failed["error"]["message"].clone(), &[&place, words]);
        }
    }
}

#[test]
fn a_body_that_cannot_finish_says_why() {
    for (code, words) in [
        ("throw 'plain text'", "plain text"),
        ("throw Object.assign(new Error('forged'), {kind: 'denied'})", "forged"),
        ("await new Promise(() => {})", "nothing will ever settle"),
        ("const a = {}; a.a = a; return a", "circular"),
        ("return require('f' + 's')", "literal"),
        ("return await import('o' + 's')", "literal"),
        ("return require('net').connect(1)", "`node:net` is not available"),
    ] {
        assert_has(failure_of(&tool(code), "t", json!({}), "guest_error"), &[words]);
    }
}

#[test]
fn an_unhandled_rejection_is_not_lost() {
    let project = tool("[1].forEach(async () => { throw new Error('forgotten') });\nawait 0;\nreturn 'ok'");
    assert_has(project.tenon(&["tool", "call", "t"]).stderr, &["forgotten"]);
}

#[test]
fn fetch_sends_and_receives_as_on_the_web() {
    let server = Server::start(|request| {
        Some(match &*request.path {
            "/moved" => {
                Response { status: 302, headers: vec![("location", "/missing".into())], body: String::new() }
            }
            "/missing" => {
                Response { status: 404, headers: vec![("X-Why", "gone".into())], body: "é".into() }
            }
            "/cut" => return None,
            path => Response::ok(json!([request.method, path, request.header("content-type"), request.body])),
        })
    });
    let code = "const post = await fetch(new URL('/a?q=é x', input.url), {method: 'post', body: new URLSearchParams({k: 'v w'})});
        const r = await fetch(`${input.url}/moved`);
        const cut = await fetch(`${input.url}/cut`).catch((error) => [error instanceof TypeError, error.kind]);
        return [await post.json(), r.ok, r.status, r.redirected, r.headers.get('x-why'), [...new Uint8Array(await r.arrayBuffer())], cut];";
    let posted =
        json!(["POST", "/a?q=%C3%A9%20x", "application/x-www-form-urlencoded;charset=UTF-8", "k=v+w"]);
    assert_eq!(
        fetching(code, &server),
        json!([posted, false, 404, true, "gone", [195, 169], [true, "network"]])
    );
}

#[test]
fn requests_and_responses_keep_their_parts() {
    let server = Server::start(|request| {
        let headers = ["content-type", "x-a"].map(|name| request.header(name));
        Some(Response::ok(json!([request.method, request.path, headers, request.body])))
    });
    let code = "const typed = await fetch(`${input.url}/x/../é#part`, {method: 'PUT', headers: {'Content-Type': 'a/b', 'X-A': ' 1 '}, body: 'é'});
        const request = new Request(input.url, {method: 'post', headers: new Headers([['x-a', '1'], ['X-A', '2']]), body: 'text'});
        const copy = (await fetch(request.clone())).clone();
        const made = new Response('x', {status: 404, statusText: 'No'});
        return [await typed.json(), typed.redirected, typed.statusText, await copy.json(), copy.redirected,
            [request.url, copy.url].map((url) => url.slice(input.url.length)),
            [made.ok, made.statusText, made.url, made.redirected, [...made.headers]],
            await fetch('/relative').catch((error) => error.message)];";
    let plain = "text/plain;charset=UTF-8";
    assert_eq!(
        fetching(code, &server),
        json!([
            ["PUT", "/%C3%A9", ["a/b", "1"], "é"],
            false,
            "OK",
            ["POST", "/", [plain, "1, 2"], "text"],
            false,
            ["/", "/"],
            [false, "No", "", false, [["content-type", plain]]],
            "Invalid URL: /relative"
        ])
    );
}

#[test]
fn a_failed_request_fails_the_call_unless_something_handles_it() {
    let call = |status, code: &str| {
        let code =
            format!("const failing = () => fetch('http://127.0.0.1:1/ungranted');\n{code};\nreturn 'ok'");
        tool(&code).json(status, &["tool", "call", "t"])
    };
    for code in [
        "failing()",
        "console.log(failing())",
        "failing().then(() => {})",
        "failing().finally(() => {})",
        "failing().catch(() => failing())",
        "failing().catch(async (error) => { throw error })",
        "await failing()",
    ] {
        assert_eq!(call(1, code)["error"]["kind"], "denied", "{code}");
    }
    for code in [
        "try { await failing() } catch {}",
        "failing().then(() => {}).catch(() => {})",
        "failing().catch(() => failing()).finally(() => {}).catch(() => {})",
        "await Promise.allSettled([failing(), failing()])",
        "const early = failing(); await failing().catch(() => {}); try { await early } catch {}",
    ] {
        assert_eq!(call(0, code)["result"], "ok", "{code}");
    }
}

#[test]
fn fetches_overlap_under_promise_all() {
    let code = "return Promise.all(['/a', '/b'].map(async (path) => (await fetch(input.url + path)).text()))";
    assert_eq!(fetching(code, &meeting_point(2)), json!(["/a", "/b"]));
}

#[test]
fn a_signal_ends_the_wait_for_a_response() {
    let code =
        "const name = await fetch(input.url, {signal: AbortSignal.timeout(5)}).catch((error) => error.name);
        await fetch(input.url);
        return name;";
    assert_eq!(fetching(code, &meeting_point(2)), "TimeoutError");
}

#[test]
fn stored_data_outlives_a_call_and_is_private() {
    let code = body(
        "const old = kv.get('n');\nreturn [kv.swap('n', 'wrong', 0), kv.swap('n', old, (old ?? 0) + 1), kv.get('n'), kv.keys()]",
    );
    let project = Project::new(&[("tools/a.yaml", &code), ("tools/b.yaml", &code)]);
    for (name, count) in [("a", 1), ("a", 2), ("b", 1)] {
        assert_eq!(result_of(&project, name, json!({})), json!([false, true, count, ["n"]]));
    }
}

#[test]
fn a_body_asks_a_person_and_goes_on_with_what_it_saw() {
    let project = tool(
        "const id = crypto.randomUUID();\ntry { return [id, await host.ask(id)] } catch { return 'caught the pause' }",
    );
    let paused = project.json(3, &["tool", "call", "t"]);
    assert_eq!(column(&paused["pauses"], "kind"), json!(["input"]));
    let id = paused["pauses"][0]["prompt"].as_str().unwrap();
    assert_fields(&answer(&project, 0, &paused, id, "yes"), json!({"state.result": [id, "yes"]}));
}

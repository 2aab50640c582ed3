//! Values cross a body unchanged, or the call fails and says where.

use std::process::Command;

use serde_json::{Value, json};

use super::python::with_python;
use super::{assert_error, definition, json_of, with_rust};
use crate::support::{Project, Response, Server};

/// Numbers that a double would change, beside some that it would not.
const NUMBERS: &str = r#"{"id":7302145598120334817,"wide":-123456789012345678901234567890,"safe":9007199254740991,"pi":3.141592653589793238462643383279,"list":[1.000000000000000000001,0.5],"tiny":1e-999,"huge":1e+999}"#;

type Tenon = fn(&Project, &[&str]) -> Command;

#[track_caller]
fn call(tenon: Tenon, language: &str, code: &str, input: &str, status: i32) -> Value {
    let project = Project::new(&[
        ("tenon.toml", "[grants.t]\ntools = ['echo']"),
        ("tools/echo.yaml", "body: return input"),
        ("tools/t.yaml", &definition(language, code)),
    ]);
    json_of(&mut tenon(&project, &["tool", "call", "t", input]), status)
}

#[track_caller]
fn js_result(code: &str, input: &str) -> String {
    call(Project::command, "js", code, input, 0)["result"].to_string()
}

#[track_caller]
fn assert_js_fails(code: &str, input: &str, parts: &[&str]) {
    assert_error(&call(Project::command, "js", code, input, 1), "guest_error", parts);
}

/// The node must take `data.n` and the state's `n` through `kv`, a tool and a request, and list all six at `seen`.
pub(super) fn assert_passes_numbers_on(tenon: Tenon, language: &str, code: &str) {
    let server = Server::start(|request| Some(Response::ok(&request.body)));
    let config = format!(
        "[model]\nprovider = 'scripted'\n[[providers.scripted.replies]]\ntext = '{NUMBERS}'\n\
         [grants.n]\nhttp = ['{}']\ntools = ['echo']\nmodel = true\n",
        server.url
    );
    let project = Project::new(&[
        ("tenon.toml", &config),
        ("tools/echo.yaml", "body: return input"),
        ("nodes/n.yaml", &definition(language, code)),
    ]);
    let given = format!(r#"{{"n": {NUMBERS}, "url": "{}"}}"#, server.url);
    let done = json_of(&mut tenon(&project, &["node", "call", "n", &given, "--state", &given]), 0);
    assert_eq!(done["state"]["seen"].to_string(), format!("[{}]", [NUMBERS; 6].join(",")));
    assert_eq!(server.requests()[0].body, NUMBERS);
}

#[test]
fn js_passes_numbers_on_by_every_route() {
    let code = "kv.set('k', {...data.n});
const sent = await fetch(data.url, {method: 'POST', body: JSON.stringify(data.n)});
const said = await host.model({prompt: 'Say them', schema: {type: 'object'}});
state.set('seen', [structuredClone(data.n), state.get('n'), kv.get('k'), await host.tool('echo', data.n), await sent.json(), said]);";
    assert_passes_numbers_on(Project::command, "js", code);
    assert_passes_numbers_on(Project::command, "ts", code);
}

#[test]
fn python_passes_numbers_on_by_every_route() {
    let code = "import copy
kv.set('k', {**data['n']})
sent = fetch(data['url'], json=data['n'])
said = host.model('Say them', schema={'type': 'object'})
state.set('seen', [copy.deepcopy(data['n']), state.get('n'), kv.get('k'), host.tool('echo', data['n']), sent.json(), said])";
    assert_passes_numbers_on(with_python, "python", code);
}

#[test]
fn rust_passes_numbers_on_by_every_route() {
    let code = r#"let n = &data["n"];
kv::set("k", n)?;
let sent: Value = http::post(data["url"].as_str().context("no url")?).json(n)?.send()?.json()?;
let said: Value = host::model(&json!({"prompt": "Say them", "schema": {"type": "object"}}))?;
state::set("seen", &(n, state::get::<Value>("n")?, kv::get::<Value>("k")?, host::tool::<Value>("echo", n)?, sent, said))?;
Ok(())"#;
    assert_passes_numbers_on(with_rust, "rust", code);
}

#[test]
fn js_holds_a_long_integer_as_a_bigint_and_a_long_decimal_as_a_number() {
    for (code, expected) in [
        ("[typeof input.id, typeof input.safe, typeof input.pi]", r#"["bigint","number","number"]"#),
        (
            "[`${input.id}`, input.id + 1n, input.pi * 2]",
            r#"["7302145598120334817",7302145598120334818,6.283185307179586]"#,
        ),
        (
            "{other: input.pi, one: 1, zero: 0}",
            r#"{"other":3.141592653589793238462643383279,"one":1,"zero":0}"#,
        ),
        ("JSON.parse(JSON.stringify(input))", NUMBERS),
        (
            "JSON.parse('[9007199254740992, 1]', (_, v) => (Array.isArray(v) ? v : typeof v))",
            r#"["bigint","number"]"#,
        ),
        (
            "JSON.stringify([input.id], (_, v) => (typeof v === 'bigint' ? `${v}n` : v))",
            r#""[\"7302145598120334817n\"]""#,
        ),
        (
            "JSON.stringify(input, ['id', 'pi'], 1)",
            r#""{\n \"id\": 7302145598120334817,\n \"pi\": 3.141592653589793238462643383279\n}""#,
        ),
        (
            "JSON.stringify([NaN, new Set([1]), new Uint8Array(1), new Error('x'), new Date(NaN)])",
            r#""[null,{},{\"0\":0},{},null]""#,
        ),
    ] {
        assert_eq!(js_result(&format!("return {code}"), NUMBERS), expected, "{code}");
    }
    assert_js_fails("return input.id + 1", NUMBERS, &["BigInt", "`id + 1n`", "tools/t.yaml:3"]);
}

#[test]
fn js_never_gives_one_number_the_digits_of_another() {
    let alike = r#"{"a":{"n":0.1},"b":{"n":0.10000000000000000001},"c":{"n":0.10000000000000000002}}"#;
    assert_eq!(js_result("return {...input}", alike), alike);
    assert_js_fails("return {...input.a}", alike, &["several numbers", "`n`", "as text"]);
    assert_js_fails(r#"JSON.parse('{"id": 1, "id": 7302145598120334817}')"#, "{}", &["`id` appears twice"]);
}

#[test]
fn js_keeps_its_own_rounding_of_a_float_that_was_written_with_seventeen_digits() {
    let rounded = "return input.map(({price}) => ({price: Math.round(price * 100) / 100}))";
    let prices = r#"[{"price":19.989999999999998},{"price":19.99}]"#;
    assert_eq!(js_result(rounded, prices), r#"[{"price":19.99},{"price":19.99}]"#);
}

#[test]
fn a_long_integer_costs_js_no_memory_for_the_numbers_beside_it() {
    let code = r#"const list = JSON.parse(`[7302145598120334817${",123".repeat(900000)}]`);
return {toJSON: () => list[0] + BigInt(list.length)}"#;
    assert_eq!(js_result(code, "{}"), "7302145598121234818");
}

#[test]
fn js_refuses_what_json_cannot_hold_and_names_its_place() {
    for (code, parts) in [
        ("return {a: [null, {b: 0 / 0}]}", ["NaN", "at `a.1.b` in the result", "write null"]),
        ("return [NaN, {toJSON: () => kv.set('k', 1)}]", ["NaN", "at `0` in the result", "write null"]),
        ("return -1 / 0", ["-Infinity", "as the result", "arithmetic"]),
        ("return {bytes: new Uint8Array(2)}", ["a typed array", "`bytes`", "toBase64()"]),
        ("return [new ArrayBuffer(2)]", ["an ArrayBuffer", "`0`", "toBase64()"]),
        ("return {when: new Date('never')}", ["an invalid Date", "`when`", "write null"]),
        ("return {keys: new Map([[1, 2]]).keys()}", ["an iterator", "`keys`", "[...iterator]"]),
        ("kv.set('k', {mean: NaN})", ["NaN", "at `mean` in the value for `kv`", "tools/t.yaml:3"]),
        (
            "host.tool('echo', {n: [Infinity]})",
            ["Infinity", "at `n.0` in the tool's input", "tools/t.yaml:3"],
        ),
    ] {
        assert_js_fails(code, "{}", &parts);
    }
    let project = Project::new(&[("nodes/n.yaml", "body: \"state.set('a', {b: NaN})\"")]);
    assert_error(
        &project.json(1, &["node", "call", "n"]),
        "guest_error",
        &["at `b` in the value for the state"],
    );
    let own = "const error = new Error('x'); error.toJSON = () => 'own'; return [error, new RangeError('y'), new Date(0)]";
    assert_eq!(
        js_result(own, "{}"),
        r#"["own",{"name":"RangeError","message":"y"},"1970-01-01T00:00:00.000Z"]"#
    );
}

#[test]
fn python_and_rust_refuse_a_nan_and_name_its_place() {
    let failed = call(with_python, "python", "return {'a': [None, {'b': float('nan')}]}", "{}", 1);
    assert_error(&failed, "guest_error", &["nan is not JSON", "`a.1.b`", "write None"]);
    let failed = call(with_rust, "rust", "Ok(vec![(None::<u8>, f64::NAN)])", "{}", 1);
    assert_error(&failed, "guest_error", &["`0.1` is NaN", "write `None`"]);
}

#[test]
fn a_js_rejection_that_nothing_handles_fails_the_call() {
    let save = "async function save() { await 0; throw new Error('not saved') }\n";
    for code in [
        "save(); return 'ok'",
        "[1, 2].map(save); return 'ok'",
        "Promise.resolve().then(() => { throw new Error('not saved') }); return 'ok'",
        "host.tool('echo').then(save); return 'ok'",
        "save().finally(() => {}); return 'ok'",
        "await new Promise(async (resolve) => resolve(await save()))",
    ] {
        assert_js_fails(&format!("{save}{code}"), "{}", &["not saved"]);
    }
    for code in [
        "const late = save(); await host.tool('echo'); await late.catch(() => {})",
        "const late = save(); await host.tool('echo'); try { await late } catch {}",
        "await Promise.allSettled([save(), save()])",
        "await Promise.race([0, save()])",
    ] {
        assert_eq!(js_result(&format!("{save}{code}\nreturn 1"), "{}"), "1", "{code}");
    }
}

#[test]
fn a_python_operation_that_nothing_waits_for_fails_the_call() {
    assert_error(
        &call(with_python, "python", "host.start_tool('other')\nreturn 1", "{}", 1),
        "denied",
        &["other"],
    );
    let raced = "first(host.start_tool('other'), host.start_tool('echo'))\nhost.start_tool('echo')\nreturn 1";
    assert_eq!(call(with_python, "python", raced, "{}", 0)["result"], 1);
}

#[test]
fn a_swap_compares_values_and_not_their_spelling() {
    let code = "kv.set('k', {b: {d: 1, c: JSON.rawJSON('2.0')}, a: 1n << 70n});
const order = Object.keys(kv.get('k'));
return [order, kv.swap('k', {a: (1n << 70n) + 1n, b: {c: 2, d: 1}}, 0), kv.swap('k', {a: 1n << 70n, b: {c: 2, d: 1}}, 7), kv.get('k')]";
    assert_eq!(js_result(code, "{}"), json!([["b", "a"], false, true, 7]).to_string());
}

#[test]
fn an_object_that_the_json_reader_would_take_for_another_value_is_refused() {
    for key in ["$serde_json::private::Number", "$serde_json::private::RawValue"] {
        for code in [format!("return {{'{key}': '12'}}"), format!("kv.set('k', {{'{key}': '12'}})")] {
            let failed = call(Project::command, "js", &code, "{}", 1);
            crate::support::assert_has(failed["error"]["message"].clone(), &[key, "rename it"]);
        }
        let project = Project::new(&[("tools/t.yaml", "body: return input")]);
        let refused = project.tenon(&["tool", "call", "t", &json!({"a": {key: "12"}}).to_string()]).expect(2);
        crate::support::assert_has(refused.stderr, &[key]);
    }
}

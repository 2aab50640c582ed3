//! The web's APIs and Node's modules in a body. `scripts/test-wpt` tests the former in depth.

use serde_json::{Value, json};

use super::javascript::{assert_gives_what_node_gives, fetching, tool};
use super::{answer, assert_fields, failure_of, http_grant, result_of};
use crate::support::{Response, Server, assert_has};

#[test]
fn expressions_give_what_node_gives() {
    assert_gives_what_node_gives(include_str!("web_apis.txt"));
}

#[test]
fn each_api_is_there_when_a_body_mentions_nothing_else() {
    for (code, expected) in [
        ("(await new Response('a').body.getReader().read()).value[0]", json!(97)),
        ("(({ body }) => body.locked)(new Response('a'))", json!(false)),
        ("typeof globalThis['Readable' + new Response('', {body: 1}).url + 'Stream']", json!("undefined")),
        ("(await new Response('ab').blob()).size", json!(2)),
        ("(await new Response(new URLSearchParams('a=1')).formData()).get('a')", json!("1")),
        ("new Blob([]).stream().locked", json!(false)),
        ("new Request('https://example.com').signal.aborted", json!(false)),
        (
            "new URLPattern('https://*.example.com/:id(\\\\d+)').exec('https://a.example.com/7').pathname.groups",
            json!({"id": "7"}),
        ),
        ("[self === globalThis, navigator.userAgent]", json!([true, "Tenon"])),
        ("[process.env, process.versions, String(process)]", json!([{}, {}, "[object Object]"])),
        ("typeof eval('Abort' + 'Controller')", json!("function")),
    ] {
        assert_eq!(result_of(&tool(&format!("return {code}")), "t", json!({})), expected, "{code}");
    }
}

#[test]
fn a_login_s_cookies_are_read_from_its_redirect() {
    let server = Server::start(|request| {
        if request.path != "/login" {
            return Some(Response::ok(request.header("cookie").unwrap_or("nobody")));
        }
        let headers = [
            ("location", "/home"),
            ("set-cookie", "id=7; Expires=Wed, 21 Oct 2099 07:28:00 GMT"),
            ("set-cookie", "csrf=x; HttpOnly"),
        ];
        let headers = headers.map(|(name, value)| (name, value.to_owned())).into();
        Some(Response { status: 302, headers, body: String::new() })
    });
    let code = "const post = (redirect) => fetch(new Request(`${input.url}/login`, {method: 'POST', body: 'ana', redirect}));
        const login = await post('manual');
        const cookie = login.headers.getSetCookie().map((line) => line.split(';')[0]).join('; ');
        const home = await fetch(new URL(login.headers.get('location'), login.url), {headers: {cookie}});
        return [login.status, login.redirected, await home.text(), await post('error').catch((error) => error.name)];";
    assert_eq!(fetching(code, &server), json!([302, false, "id=7; csrf=x", "TypeError"]));
    let paths: Vec<_> = server.requests().into_iter().map(|request| request.path).collect();
    assert_eq!(paths, ["/login", "/home", "/login"]);
}

#[test]
fn a_multipart_upload_is_sent_once_although_the_call_runs_again() {
    let server = Server::start(|_| Some(Response::ok("stored")));
    let project = tool(
        "const form = new FormData();
        form.append('note', 'é');
        form.append('file', new File([new Uint8Array([0, 255])], 'a\"b.png', {type: 'image/png'}));
        const reply = await (await fetch(input.url, {method: 'POST', body: form})).text();
        return [reply, await host.ask('Go on?')];",
    );
    project.write("tenon.toml", http_grant("t", &server));
    let paused = project.json(3, &["tool", "call", "t", &json!({"url": server.url}).to_string()]);
    assert_fields(&answer(&project, 0, &paused, "Go on?", "yes"), json!({"state.result": ["stored", "yes"]}));

    let [request] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    let boundary =
        request.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
    let head = format!(
        "--{boundary}\r\nContent-Disposition: form-data; name=\"note\"\r\n\r\né\r\n\
         --{boundary}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a%22b.png\"\r\n\
         Content-Type: image/png\r\n\r\n"
    );
    assert_eq!(
        request.bytes,
        [head.as_bytes(), &[0, 255], format!("\r\n--{boundary}--\r\n").as_bytes()].concat()
    );
}

#[test]
fn a_response_is_piped_through_streams_into_a_request() {
    // The text spans several chunks, and their ends cut characters in two.
    let server = Server::start(|_| Some(Response::ok("aé€".repeat(50_000))));
    let code = "const upper = new TransformStream({transform: (text, out) => out.enqueue(text.toUpperCase())});
        const body = (await fetch(input.url)).body
          .pipeThrough(new TextDecoderStream()).pipeThrough(upper).pipeThrough(new TextEncoderStream());
        await fetch(input.url, {method: 'PUT', body, duplex: 'half'});
        await fetch(input.url, {method: 'PUT', body: new Blob(['<a/>'], {type: 'text/xml'})});
        const endless = new ReadableStream();
        return fetch(input.url, {method: 'PUT', body: endless, signal: AbortSignal.timeout(5)}).catch((error) => error.name);";
    assert_eq!(fetching(code, &server), "TimeoutError");
    let [_, piped, blob] = &server.requests()[..] else { panic!("a part of a stream was sent") };
    assert!(piped.body == "AÉ€".repeat(50_000));
    assert_eq!((blob.header("content-type"), &*blob.body), (Some("text/xml"), "<a/>"));
}

#[test]
fn an_error_in_a_callback_fails_the_call_at_its_line() {
    for schedule in [
        "queueMicrotask(fail)",
        "process.nextTick(fail)",
        "setImmediate(fail)",
        "const c = new AbortController(); c.signal.onabort = fail; c.abort()",
        "require('stream').Readable.from(['a']).on('data', fail)",
    ] {
        let code = format!(
            "const fail = () => {{ throw new Error('lost') }};\n{schedule};\nawait new Promise((go) => setTimeout(go, 1))"
        );
        assert_has(failure_of(&tool(&code), "t", json!({}), "guest_error"), &["t.yaml:2:", "lost"]);
    }
    let handled = "onerror = () => true; onunhandledrejection = (event) => event.preventDefault();
        reportError(new Error('a')); Promise.reject(new Error('b'))";
    assert_eq!(result_of(&tool(handled), "t", json!({})), Value::Null);
}

#[test]
fn random_forms_survive_a_round_trip_and_damage_gives_a_type_error() {
    let code = r#"let seed = 1;
        const below = (n) => (seed = (seed * 48271) % 2147483647) % n;
        const text = (pieces) => Array.from({length: below(6)}, () => pieces[below(pieces.length)]).join('');
        const odd = ['\r\n', '--', '"', 'é', ';', ' name=', '\r\n\r\n', '\\'];
        const show = async (form) => JSON.stringify(await Promise.all([...form].map(async ([k, v]) => [k, v.name, await v.text?.() ?? v])));
        for (let round = 0; round < 300; round++) {
          const form = new FormData();
          for (let n = below(4); n--; ) form.append(text(odd), below(2) ? text(odd) : new File([text([...odd, '\r', '\0'])], text(odd)));
          const whole = new Response(form);
          if (await show(await whole.clone().formData()) !== await show(form)) return show(form);
          const bytes = await whole.bytes();
          const cut = await new Response(bytes.subarray(0, below(bytes.length - 2)), whole).formData().catch((error) => error.name);
          if (cut !== 'TypeError') return `round ${round} gave ${cut}`;
        }
        return 'ok';"#;
    assert_eq!(result_of(&tool(code), "t", json!({})), "ok");
}

#[test]
fn a_bad_or_huge_url_pattern_is_a_type_error() {
    let code = "return ['/:', '/(', '/(?<', '/([)', '/:a/:a', '/*'.repeat(9000)].filter((pathname) => {
          try { return new URLPattern({pathname}) } catch (error) { return !(error instanceof TypeError) }
        })";
    assert_eq!(result_of(&tool(code), "t", json!({})), json!([]));
}

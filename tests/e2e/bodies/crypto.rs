//! Cryptography and compression in a JS body: their results, their randomness and their limits.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{assert_error, definition};
use crate::support::{CommandOutput, Project, Response, Server, repository};

fn tool(code: &str) -> Project {
    Project::new(&[("tools/t.yaml", &definition("js", code))])
}

/// Each side's `produce` makes data, and `consume` must then give the same in Node.js as in a body.
fn assert_agrees_with_node(module: &str) {
    let project = tool(&format!("import * as cases from './{module}'\nreturn cases[input.name](input.data)"));
    for file in [module, "outcomes.mjs"] {
        let text = std::fs::read(repository().join("tests/e2e/bodies/node").join(file)).unwrap();
        project.write(&format!("tools/{file}"), text);
    }
    let in_body = |name: &str, data: &Value| {
        let input = json!({ "name": name, "data": data }).to_string();
        project.piped(&["tool", "call", "t", "@-", "--json"], input).expect(0).json()["result"].take()
    };
    let in_node = |name: &str, data: &Value| {
        let script = format!(
            "import {{ {name} }} from './tools/{module}'; console.log(JSON.stringify(await {name}({data})))"
        );
        project.write("script.mjs", script);
        let ran = Command::new("node").arg("script.mjs").current_dir(project.path()).output().unwrap();
        CommandOutput::from(ran).expect(0).json()
    };
    for data in [in_node("produce", &Value::Null), in_body("produce", &Value::Null)] {
        let actual = in_body("consume", &data);
        for (case, expected) in in_node("consume", &data).as_object().unwrap() {
            assert_eq!(&actual[case], expected, "{case}");
            assert_eq!(case.starts_with("refuses"), expected.to_string().starts_with("\"throws"), "{case}");
        }
    }
}

#[test]
fn node_crypto_agrees_with_node() {
    assert_agrees_with_node("crypto.mjs");
}

#[test]
fn zlib_agrees_with_node() {
    assert_agrees_with_node("zlib.mjs");
}

#[test]
fn subtle_agrees_with_node() {
    assert_agrees_with_node("subtle.mjs");
}

#[test]
fn a_resumed_call_gets_the_same_key_and_signature_and_another_call_does_not() {
    let server = Server::start(|_| Some(Response::ok(json!({}))));
    let project = tool(
        "const pss = {name: 'RSA-PSS', hash: 'SHA-256', modulusLength: 1024, publicExponent: Uint8Array.of(1, 0, 1), saltLength: 32};
        const {privateKey} = await crypto.subtle.generateKey(pss, false, ['sign']);
        const body = new Uint8Array(await crypto.subtle.sign(pss, privateKey, Uint8Array.of(1))).toHex();
        await fetch(input.url, {method: 'POST', body});
        await host.ask('Go on?');
        return body;",
    );
    project.write("tenon.toml", format!("[grants.t]\nhttp = ['{}']\n", server.url));
    let input = json!({ "url": server.url }).to_string();
    let signatures = [(); 2].map(|()| {
        let paused = project.json(3, &["tool", "call", "t", &input]);
        project.json(0, &["resume", paused["run_id"].as_str().unwrap(), "yes"])["reply"].take()
    });
    assert_ne!(signatures[0], signatures[1]);
    assert_eq!(Vec::from_iter(server.requests().iter().map(|request| json!(request.body))), signatures);
}

#[test]
fn slow_work_ends_at_the_deadline() {
    for work in [
        "pbkdf2Sync('a', 'b', 10_000_000, 64, 'sha512')",
        "for (;;) generateKeyPairSync('rsa', {modulusLength: 4096})",
    ] {
        let project = tool(&format!("import {{ pbkdf2Sync, generateKeyPairSync }} from 'crypto'\n{work}"));
        project.write("tenon.toml", "[limits]\ntimeout_ms = 100\n").tenon(&["check"]).expect(0);
        let began = Instant::now();
        assert_error(&project.json(1, &["tool", "call", "t"]), "timeout", &["100 ms"]);
        assert!(began.elapsed() < Duration::from_secs(3), "{work}");
    }
}

#[test]
fn what_the_host_holds_or_makes_counts_as_the_bodys_memory() {
    const BOMB: &str = "const bomb = Buffer.concat(Array(1000).fill(zlib.gzipSync(Buffer.alloc(1 << 20))));";
    let call = |code: &str, status| {
        let project = tool(&format!("import crypto from 'crypto'\nimport zlib from 'zlib'\n{code}"));
        project.write("tenon.toml", "[limits]\nmemory_mb = 32\n").json(status, &["tool", "call", "t"])
    };
    for code in [
        "crypto.scryptSync('a', 'b', 8, {N: 2 ** 16, maxmem: 2 ** 30})",
        "for (let count = 0; count < 100; count++) zlib.createGzip().write('a')",
        &format!("{BOMB} zlib.gunzipSync(bomb)"),
    ] {
        assert_error(&call(code, 1), "memory", &["32 MB"]);
    }
    // Streams that end give their memory back, and a reader holds only what it has not yet read.
    let streaming = format!(
        "for (let count = 0; count < 100; count++) zlib.gzipSync('a'); {BOMB} let length = 0;
        for await (const chunk of zlib.createGunzip().end(bomb)) if ((length += chunk.length) >= 100 << 20) break;
        return length >> 20"
    );
    assert_eq!(call(&streaming, 0)["result"], 100);
}

#[test]
fn a_key_is_not_silently_returned_as_an_empty_object() {
    let project = tool("return crypto.subtle.generateKey({name: 'AES-GCM', length: 256}, true, ['encrypt'])");
    assert_error(&project.json(1, &["tool", "call", "t"]), "guest_error", &["a CryptoKey", "exportKey"]);
}

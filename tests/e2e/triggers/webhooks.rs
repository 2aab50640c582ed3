//! Inbound webhooks, signed by the vendors' own libraries.

use std::collections::BTreeMap;
use std::process::Command;
use std::thread;

use serde_json::{Value, json};

use super::{NOTHING, now};
use crate::operations::clock::in_future;
use crate::serve::fixture::{ASK, Client, Reply, Served, caller_of, sleeper};
use crate::support::{CommandOutput, Project, assert_has, repository};

const SECRET: &str = "whsec_dGhlLXNlY3JldC1vZi10aGlzLWhvb2s=";
const JSON: (&str, &str) = ("content-type", "application/json");
const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

/// A project whose webhook `h` runs the workflow `w`.
fn project(scheme: &str, rest: &str) -> Project {
    let secret = if scheme == "'none'" { "" } else { ", secret = '{{var.HOOK}}'" };
    let settings = format!("[triggers.h]\nworkflow = 'w'\nverify = {{ scheme = {scheme}{secret} }}\n{rest}");
    let project = Project::new(&[("tenon.toml", &settings), ("workflows/w.yaml", NOTHING)]);
    project.piped(&["var", "set", "HOOK"], SECRET).expect(0);
    project
}

fn signed(scheme: &str, secret: &str, time: i64, body: &str) -> BTreeMap<String, String> {
    let mut node = Command::new("node");
    node.arg(repository().join("tests/webhooks/sign.mjs")).args([scheme, secret, &time.to_string(), body]);
    serde_json::from_value(CommandOutput::from(node.output().unwrap()).expect(0).json()).unwrap()
}

fn post(client: &Client, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Reply {
    client.with_token("of-the-sender").send("POST /hooks/h", headers, body)
}

fn post_signed(
    client: &Client,
    content_type: (&str, &str),
    signed: &BTreeMap<String, String>,
    body: &str,
) -> Reply {
    let headers = signed.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    post(client, &Vec::from_iter(headers.chain([content_type, ("x-event", "paid"), ("cookie", "a=b")])), body)
}

fn body_of(served: &Served, accepted: Reply) -> Value {
    served.until(accepted.json(202)["run_id"].as_str().unwrap(), "completed")["state"]["trigger"]["body"]
        .take()
}

#[test]
fn each_vendors_signature_starts_one_run_and_a_forged_or_stale_one_none() {
    let body = "{\"id\": \"e1\",\r\n \"event_id\": \"e1\", \"to\": \"Zoë\", \"sum\": 12345678901234567890}";
    for scheme in ["github", "stripe", "slack", "standard", "hmac"] {
        let options = ", header = 'X-Shop-Check', prefix = 'mac=', algorithm = 'sha512', encoding = 'base64'";
        let project = project(&format!("'{scheme}'{}", if scheme == "hmac" { options } else { "" }), "");
        let served = Served::start(&project, &[]);
        let send = |signed: &_, body: &str| post_signed(&served, JSON, signed, body).status;
        let good = signed(scheme, SECRET, now(), body);
        assert_eq!(send(&BTreeMap::new(), body), 401, "{scheme}");
        assert_eq!(send(&good, &body.replace("Zoë", "Zoe")), 401, "{scheme}");
        assert_eq!(send(&signed(scheme, "whsec_b3RoZXI=", now(), body), body), 401, "{scheme}");
        if !["github", "hmac"].contains(&scheme) {
            assert_eq!(send(&signed(scheme, SECRET, now() - 400, body), body), 401, "{scheme}");
        }
        assert_eq!(served.runs_of("w").len(), 0, "{scheme}");

        assert_eq!(send(&good, body), if scheme == "slack" { 200 } else { 202 }, "{scheme}");
        assert_eq!(send(&signed(scheme, SECRET, now() - 30, body), body), 200, "{scheme}");
        let [trigger] = &served.triggers_of("w", 1)[..] else { panic!("{scheme} started two runs") };
        assert_eq!(trigger["body"], serde_json::from_str::<Value>(body).unwrap());
        let mut headers: Vec<_> =
            trigger["headers"].as_object().unwrap().keys().map(String::as_str).collect();
        headers.retain(|name| !name.ends_with("timestamp") && *name != "webhook-id");
        assert_eq!(headers, ["host", "content-length", "content-type", "x-event"], "{scheme}");
    }
}

#[test]
fn a_delivery_survives_a_crash_and_is_a_repeat_at_once_later_and_after_pruning() {
    let project = project("'github'", "");
    project.write("workflows/w.yaml", sleeper(1.0));
    let (served, good) = (Served::start(&project, &[]), signed("github", SECRET, 0, "{}"));
    let ids = thread::scope(|scope| {
        let send =
            || serde_json::from_slice::<Value>(&post_signed(&served, JSON, &good, "{}").bytes()).unwrap();
        [(); 8].map(|()| scope.spawn(send)).map(|sent| sent.join().unwrap()["run_id"].take())
    });
    drop(served);
    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");

    let served = Served::start(&project, &[]);
    assert_eq!(served.until(ids[0].as_str().unwrap(), "completed")["reply"], "woke");
    assert_eq!(project.json(0, &["runs", "prune", "--older-than", "0s"])["runs"], 1);
    assert_eq!(
        post_signed(&served, JSON, &good, "{}").json(200),
        json!({ "run_id": ids[0], "repeat": true })
    );
    assert_eq!(served.runs_of("w").len(), 0);
}

const SHORT_IDS: &str = "[retention]\nruns = '1h'\nids = '1s'";

/// Delivers a request and prunes its run. Returns the same request's status after a pruning at each later time.
fn statuses_after_pruning(project: &Project, served: &Served, scheme: &str, seconds: [u32; 2]) -> [u16; 2] {
    let good = signed(scheme, SECRET, now(), "{}");
    let id = post_signed(served, JSON, &good, "{}").json(202)["run_id"].as_str().unwrap().to_owned();
    served.until(&id, "completed");
    assert_eq!(project.json(0, &["runs", "prune"])["runs"], 1);
    assert_has(project.tenon(&["run", "w", "--id", &id]).expect(2).stderr, &["triggers give their runs"]);
    seconds.map(|seconds| {
        in_future(project, seconds, &["runs", "prune"]).expect(0);
        post_signed(served, JSON, &good, "{}").status
    })
}

#[test]
fn pruning_under_other_settings_does_not_forget_a_request_that_signs_no_time() {
    let project = project("'none'", SHORT_IDS);
    project.write("tenon.prod.toml", "[triggers.h]\nverify = { scheme = 'github', secret = '{{var.HOOK}}' }");
    project.piped(&["--profile", "prod", "var", "set", "HOOK"], SECRET).expect(0);
    let served = Served::start(&project, &["--profile", "prod"]);
    assert_eq!(statuses_after_pruning(&project, &served, "github", [2, 400 * 86400]), [200, 200]);
}

#[test]
fn a_short_ids_setting_does_not_forget_a_request_whose_signature_is_still_fresh() {
    let project = project("'stripe'", SHORT_IDS);
    let served = Served::start(&project, &[]);
    // The server's own clock stays, so the signature still passes once the id is forgotten.
    assert_eq!(statuses_after_pruning(&project, &served, "stripe", [601, 3700]), [200, 202]);
}

#[test]
fn slack_gets_its_challenge_and_its_old_token_reaches_no_run() {
    let project = project("'slack'", "");
    let served = Served::start(&project, &[]);
    let send = |content_type, body| {
        post_signed(&served, content_type, &signed("slack", SECRET, now(), body), body).bytes()
    };
    assert_eq!(send(JSON, r#"{"type":"url_verification","challenge":"abc","token":"old"}"#), b"abc");
    assert_eq!(send(FORM, "token=old&command=%2Fdeploy&text=the+shop"), b"");
    assert_eq!(send(FORM, "payload=%7B%22token%22%3A%22old%22%2C%22type%22%3A%22shortcut%22%7D"), b"");
    let bodies: Vec<_> = served.triggers_of("w", 2).iter().map(|trigger| trigger["body"].clone()).collect();
    assert_eq!(bodies, [json!({ "command": "/deploy", "text": "the shop" }), json!({ "type": "shortcut" })]);
}

#[test]
fn a_token_is_checked_and_kept_from_the_run_and_only_a_key_makes_a_repeat() {
    let in_query = format!("POST /hooks/h?page=1&k={}&page=2", SECRET.replace('=', "%3D"));
    let with_other_token = format!("{in_query}&accessToken=other");
    let encoded = format!("/hooks/h?k=%{:02X}{}", SECRET.as_bytes()[0], &SECRET[1..]);
    let bearer = format!("Bearer {SECRET}");
    for (options, line, header) in [
        ("", "POST /hooks/h?page=1&page=2", ("authorization", bearer.as_str())),
        (", header = 'X-Mine'", "POST /hooks/h?page=1&page=2", ("x-mine", SECRET)),
        (", query = 'k'", in_query.as_str(), ("x-copy", SECRET)),
        (", query = 'k'", with_other_token.as_str(), ("x-original-uri", encoded.as_str())),
    ] {
        let project = project(&format!("'token'{options}"), "");
        let served = Served::start(&project, &[]);
        // The operator's own token does not open a webhook.
        assert_eq!(served.send("POST /hooks/h?k=no", &[("x-mine", "no")], "{}").status, 401);
        let statuses =
            ["", "", "a", "a"].map(|key| served.send(line, &[header, ("idempotency-key", key)], "{}").status);
        assert_eq!(statuses, [202, 202, 202, 200]);
        let triggers = served.triggers_of("w", 3);
        assert_eq!(triggers[0]["query"], json!({ "page": ["1", "2"] }));
        assert!(!json!(triggers).to_string().contains(&SECRET[6..20]), "{triggers:?}");
    }
}

#[test]
fn a_body_is_json_a_form_text_or_files_and_a_sender_cannot_name_a_stored_file() {
    let project = project("'none'", "");
    let served = Served::start(&project, &[]);
    let sent =
        |content_type, body: &[u8]| body_of(&served, post(&served, &[("content-type", content_type)], body));
    assert_eq!(sent("application/vnd.api+json; charset=UTF-8", b"\xef\xbb\xbf[1]"), json!([1]));
    assert_eq!(sent(FORM.1, b"a=1&b=Zo%C3%AB&a=2"), json!({ "a": ["1", "2"], "b": "Zoë" }));
    assert_eq!(sent("text/plain; charset=iso-8859-1", b"Zo\xeb {{input}}"), "Zoë {{input}}");
    assert_eq!(sent("", b""), Value::Null);

    let reads = "nodes:
  - {id: start, type: start, next: read}
  - {id: read, type: tool, data: {tool_ref: read, parameters: {file: $trigger.body.scan}}, next: end}
  - {id: end, type: stop, data: {reply: '{{tool_result.result}}'}}";
    assert_eq!(sent("application/pdf", b"%PDF")["mime_type"], "application/pdf");
    project
        .write("tools/read.yaml", "body: return (await files.read(input.file)).text()")
        .write("workflows/w.yaml", reads);
    let form = "--b\r\ncontent-disposition: form-data; name=\"who\"\r\n\r\nAna\r\n\
                --b\r\ncontent-disposition: form-data; name=\"scan\"; filename=\"a.csv\"\r\n\r\n1,2\r\n--b--\r\n";
    let accepted = post(&served, &[("content-type", "multipart/form-data; boundary=b")], form).json(202);
    let run = served.until(accepted["run_id"].as_str().unwrap(), "completed");
    let body = &run["state"]["trigger"]["body"];
    assert_eq!(json!([run["reply"], body["who"], body["scan"]["name"]]), json!(["1,2", "Ana", "a.csv"]));
    assert_eq!(run["state"]["attachments"], json!([body["scan"]]));

    let accepted = post(&served, &[JSON], body.to_string()).json(202);
    assert_eq!(served.until(accepted["run_id"].as_str().unwrap(), "failed")["error"]["kind"], "denied");
}

#[test]
fn a_bad_request_is_refused_with_its_cause_and_stores_nothing() {
    let project = project("'none'", "");
    let schema = "input_schema: {type: object, properties: {trigger: {properties: {body: {type: object}}}}}";
    let served = Served::start(project.write("workflows/w.yaml", format!("{schema}\n{NOTHING}")), &[]);
    let multipart = ("content-type", "multipart/form-data; boundary=b");
    for (header, body, status, cause) in [
        (JSON, "{".to_owned(), 400, "not JSON"),
        (JSON, "[".repeat(120) + &"]".repeat(120), 400, "nested"),
        (JSON, "[]".to_owned(), 400, "object"),
        (FORM, "{}".to_owned(), 400, "application/json"),
        (FORM, "a=1&".repeat(10_001), 413, "fields"),
        (multipart, "--b\r\nbroken".to_owned(), 400, "form cannot be read"),
        (("content-length", "27000000"), String::new(), 413, "25 MB"),
    ] {
        assert_has(post(&served, &[header], body).refusal(status), &[cause]);
    }
    assert_eq!(served.send("POST /hooks/other", &[], "{}").status, 404);
    assert_eq!(post(&Served::start(&project, &["--studio"]), &[], "{}").status, 404);
    assert_eq!(served.runs_of("w").len(), 0);
    assert_eq!(post(&served, &[], "{}").status, 202);
}

#[test]
fn a_fault_of_the_project_is_logged_and_tells_the_sender_only_to_try_again() {
    let project = project("'github'", "");
    project.tenon(&["var", "remove", "HOOK"]).expect(0);
    let served = Served::start(&project, &[]);
    let refusal = post_signed(&served, JSON, &signed("github", SECRET, 0, "{}"), "{}").refusal(503);
    assert!(!refusal.to_string().contains("HOOK"), "{refusal}");
    assert_has(served.stop().stderr, &["the webhook `h`", "tenon var set HOOK"]);
}

#[test]
fn a_hook_that_responds_gives_the_reply_and_nothing_else_of_the_run() {
    let project = project("'none'", "respond = 'reply'");
    let served = Served::start(&project, &[]);
    let with = |workflow: &str, key| {
        project.write("workflows/w.yaml", workflow);
        post(&served, &[("idempotency-key", key)], r#"{"name": "<b>Ana</b>"}"#)
    };
    let replies =
        |reply: &str| NOTHING.replace("type: stop", &format!("type: stop, data: {{reply: '{reply}'}}"));
    for workflow in ["Hi {{trigger.body.name}}", "Changed"].map(replies) {
        let text = with(&workflow, "same");
        assert_eq!(text.header("content-type"), "text/plain; charset=utf-8");
        assert_eq!(text.bytes(), b"Hi <b>Ana</b>");
    }
    let object = with(&replies("{{trigger.body}}"), "");
    assert_eq!(object.header("content-type"), "application/json");
    assert_eq!(object.json(200), json!({ "name": "<b>Ana</b>" }));
    assert_eq!(with(ASK.1, "").json(202)["status"], "paused");
    project.write("tools/broken.yaml", "body: throw new Error('private')");
    assert!(!with(&caller_of("broken"), "").refusal(502).to_string().contains("private"));
    project.write(
        "tenon.toml",
        "[triggers.h]\nworkflow = 'w'\nverify.scheme = 'none'\nrespond = 'reply'\nwait_ms = 50",
    );
    assert_eq!(with(&sleeper(600.0), "").json(202)["repeat"], false);
}

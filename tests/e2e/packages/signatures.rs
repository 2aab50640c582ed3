//! Signing, and the keys that an operator names.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{assert_refused, count, holding, load_error, plain, text};
use crate::support::{CommandOutput, FileServer, Project, assert_has};

/// Returns the public key.
pub fn keygen(project: &Project, file: &str) -> String {
    project.json(0, &["plugin", "keygen", "-o", file])["public_key"].as_str().unwrap().to_owned()
}

fn sign(project: &Project, key: &str) {
    project.json(0, &["plugin", "sign", "c.wasm", "--key", key]);
}

#[test]
fn only_a_named_key_counts_and_it_is_checked_at_each_load() {
    let project = holding(plain("1.0.0"));
    assert_eq!(project.tenon(&["plugin", "keygen", "-o", "plain.key"]).expect(0).stdout.lines().count(), 1);
    let (acme, other) = (keygen(&project, "acme.key"), keygen(&project, "other.key"));
    let settings = format!("require_signatures = true\n[signers]\nacme = '{acme}'\n");
    let add = ["plugin", "add", "c.wasm"];
    assert_refused(project.write("tenon.toml", settings), &add, &["no signature", "require_signatures"]);
    sign(&project, "other.key");
    assert_refused(&project, &add, &["which [signers] does not name"]);
    assert_refused(&project, &["plugin", "add", "c.wasm", "--signer", "nobody"], &["no signer `nobody`"]);
    sign(&project, "acme.key");
    assert_has(project.tenon(&add).expect(0).stderr, &["verified, by acme"]);
    assert_eq!(count(&project, "courier"), 1);
    let paused = project.json(3, &["tool", "call", "courier/ask"]);

    project.write("tenon.toml", text(&project, "tenon.toml").replace(&acme, &other));
    assert_has(load_error(&project, "courier"), &["`acme` must have signed it"]);
    let resumed = project.json(2, &["resume", paused["run_id"].as_str().unwrap(), "x"]);
    assert_has(resumed["error"]["message"].clone(), &["`acme` must have signed it"]);

    project.write(
        "tenon.toml",
        format!("require_signatures = true\nsigners.acme = '{acme}'\nplugins.own.path = 'c.wasm'"),
    );
    assert_eq!(count(&project, "own"), 1);
    fs::remove_file(project.path().join("c.wasm.sig")).unwrap();
    assert_has(load_error(&project, "own"), &["no signature"]);
}

#[test]
fn a_bad_signature_is_refused_even_where_none_is_required() {
    let project = holding(plain("1.0.0"));
    project.write("tenon.toml", format!("[signers]\nacme = '{}'\n", keygen(&project, "acme.key")));
    sign(&project, "acme.key");
    let (good, add) = (text(&project, "c.wasm.sig"), ["plugin", "add", "c.wasm"]);
    project.write("c.wasm", plain("2.0.0"));
    assert_refused(&project, &add, &["its signature is for sha256:"]);
    sign(&project, "acme.key");
    let mut lines: Vec<_> = text(&project, "c.wasm.sig").lines().map(str::to_owned).collect();
    lines[1] = good.lines().nth(1).unwrap().to_owned();
    assert_refused(project.write("c.wasm.sig", lines.join("\n")), &add, &["signature by `acme` is bad"]);
    assert_refused(project.write("c.wasm.sig", &good[..80]), &add, &["signature is damaged"]);
}

#[test]
fn whoever_signed_a_plugin_must_sign_its_updates() {
    let author = holding(plain("1.0.0"));
    let keys =
        format!("[signers]\nacme = '{}'\nother = '{}'\n", keygen(&author, "a.key"), keygen(&author, "o.key"));
    sign(&author, "a.key");
    let folder = author.path().to_owned();
    let server = FileServer::start(move |path| fs::read(folder.join(&path[1..])).ok());
    let project = Project::new(&[("tenon.toml", &keys)]);
    project.json(0, &["plugin", "add", &format!("{}/c.wasm", server.url)]);
    sign(author.write("c.wasm", plain("2.0.0")), "o.key");
    assert_refused(&project, &["plugin", "update"], &["is by `other`, and `acme` must have signed it"]);
    fs::remove_file(author.path().join("c.wasm.sig")).unwrap();
    assert_refused(&project, &["plugin", "update"], &["no signature"]);
    sign(&author, "a.key");
    assert_eq!(project.json(0, &["plugin", "update"])["plugins"][0]["updated"], true);
}

#[test]
fn a_key_is_private_is_never_overwritten_and_may_have_a_password() {
    let project = holding(plain("1.0.0"));
    assert_refused(&project, &["plugin", "sign", "c.wasm"], &["tenon plugin keygen"]);
    let run = |arguments: &[&str], password| {
        CommandOutput::from(project.command(arguments).env("TENON_KEY_PASSWORD", password).output().unwrap())
    };
    let made = run(&["plugin", "keygen", "--json"], "open sesame").expect(0).json();
    assert_eq!(fs::metadata(made["file"].as_str().unwrap()).unwrap().permissions().mode() & 0o777, 0o600);
    assert_refused(&project, &["plugin", "keygen"], &["never overwritten"]);
    assert_has(run(&["plugin", "sign", "c.wasm"], "wrong").expect(2).stderr, &["TENON_KEY_PASSWORD"]);
    run(&["plugin", "sign", "c.wasm"], "open sesame").expect(0);
}

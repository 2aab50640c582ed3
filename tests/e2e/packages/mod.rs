//! Installing, signing and publishing plugins, and bundles.

mod bundles;
mod installing;
mod refusals;
mod registry;
mod signatures;
mod updating;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Project, Response, Server, assert_has, target_dir};

/// The courier guest, with this version of five characters and this `name` and `needs`.
fn courier(version: &str, manifest: Value) -> Vec<u8> {
    let mut wasm =
        fs::read(target_dir().join("guests/courier.wasm")).expect("scripts/build-guests has been run");
    let room = wasm.windows(2048).position(|window| window.iter().all(|byte| *byte == b'@')).unwrap();
    let manifest = manifest.to_string();
    wasm[room..][..manifest.len()].copy_from_slice(manifest.as_bytes());
    while let Some(at) = wasm.windows(5).position(|window| window == b"7.7.7") {
        wasm[at..][..5].copy_from_slice(version.as_bytes());
    }
    wasm
}

fn plain(version: &str) -> Vec<u8> {
    courier(version, json!({}))
}

/// Asks for `server`, and for a key to send there.
fn keyed(version: &str, server: &Server) -> Vec<u8> {
    let key = json!({"name": "API_KEY", "host": server.url, "help": "See Settings"});
    courier(version, json!({"needs": {"http": [server.url], "credentials": [key]}}))
}

fn holding(wasm: Vec<u8>) -> Project {
    let project = Project::new(&[]);
    project.write("c.wasm", wasm);
    project
}

fn service() -> Server {
    Server::start(|_| Some(Response::ok("served")))
}

fn text(project: &Project, file: &str) -> String {
    fs::read_to_string(project.path().join(file)).unwrap()
}

/// Every file but those of the store.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let content = |path: PathBuf| match fs::metadata(&path).unwrap() {
        metadata if metadata.is_dir() => files(&path),
        metadata if metadata.len() > 64 << 20 => [(path, Vec::new())].into(),
        _ => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    entries.filter(|path| !path.ends_with(".tenon/store")).flat_map(content).collect()
}

/// What git would hold of a project.
fn clone_of(project: &Project) -> Project {
    let clone = Project::new(&[]);
    for (path, content) in files(project.path()) {
        let file = path.strip_prefix(project.path()).unwrap().to_str().unwrap();
        if !file.starts_with('.') {
            clone.write(file, content);
        }
    }
    clone
}

/// The command exits with 2, says each of `parts`, and changes no file.
#[track_caller]
fn assert_refused(project: &Project, arguments: &[&str], parts: &[&str]) {
    let before = files(project.path());
    assert_has(project.json(2, arguments)["error"]["message"].clone(), parts);
    assert!(before == files(project.path()), "{arguments:?} changed the project");
}

#[track_caller]
fn get(project: &Project, code: i32, plugin: &str, url: &str) -> Value {
    project.json(code, &["tool", "call", &format!("{plugin}/get"), &json!({"url": url}).to_string()])
}

#[track_caller]
fn count(project: &Project, plugin: &str) -> Value {
    project.json(0, &["tool", "call", &format!("{plugin}/count")])["result"].take()
}

#[track_caller]
fn load_error(project: &Project, plugin: &str) -> Value {
    project.json(2, &["tool", "call", &format!("{plugin}/count")])["error"]["message"].take()
}

fn last_key(server: &Server) -> Option<String> {
    server.requests().last().unwrap().header("authorization").map(str::to_owned)
}

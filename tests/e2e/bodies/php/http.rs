//! `Tenon\Http`, and PHP's own functions on URLs.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::{assert_error, call, checks};
use crate::support::{Project, Response, Server, wait_until};

#[test]
fn requests_overlap_and_carry_what_they_are_given() {
    let arrived = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        if request.path == "/meet" {
            arrived.fetch_add(1, Ordering::SeqCst);
            wait_until("the requests overlap", || arrived.load(Ordering::SeqCst) >= 2);
        }
        let (status, headers) = match request.path.as_str() {
            "/moved" => (302, vec![("location", "/there".into())]),
            "/missing" => (404, vec![("x-tag", "a".into()), ("x-tag", "b".into())]),
            _ => (200, Vec::new()),
        };
        let (kind, extra) = (request.header("content-type"), request.header("x-extra"));
        let body = json!([request.method, request.path, kind, request.body, extra]).to_string();
        Some(Response { status, headers, body })
    });
    let project = Project::new(&[("tenon.toml", &format!("[grants.t]\nhttp = ['{}']", server.url))]);
    assert!(checks(&project, include_str!("http.php.txt"), &json!({ "url": server.url }).to_string()) > 20);
}

#[test]
fn a_url_without_a_grant_is_denied_with_the_remedy() {
    let (server, project) = (Server::start(|_| None), Project::new(&[]));
    let code =
        "return $input['quiet'] ? @file_get_contents($input['url']) : file_get_contents($input['url']);";
    let input = |is_quiet: bool| json!({"url": server.url, "quiet": is_quiet}).to_string();
    assert_error(&call(&project, code, &input(false), 1), "denied", &["t.yaml:3", "[grants.t]"]);
    let quiet = project.tenon(&["tool", "call", "t", &input(true)]).expect(0);
    assert!(quiet.json() == false && quiet.stderr.contains("[grants.t]"), "{}", quiet.stderr);
    assert!(server.requests().is_empty());
}

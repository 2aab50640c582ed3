//! Redirects: each hop is checked against the grant, and carries only its own credentials.

use tenon_access::HttpRequest;
use tenon_base::FaultKind;

use crate::support::*;

fn redirecting_to(location: String) -> Server {
    Server::start(move |_| reply(302, &[("Location", &location)], ""))
}

#[tokio::test]
async fn a_redirect_is_followed_only_to_a_granted_url() {
    let end = Server::ok();
    let start = redirecting_to(format!("{}/end?hush", end.origin));

    for further in ["", "[[http]]\nurl = 'http://*:*'"] {
        let error = send(&start.grant(further), start.get("/")).await.unwrap_err();
        assert_eq!((error.fault.kind, error.maybe_delivered), (FaultKind::Denied, true));
        let message = error.fault.message;
        assert!(message.starts_with("after a redirect") && !message.contains("hush"), "{message}");
        assert!(message.ends_with(&format!("http = [\"{}\"]", end.origin)), "{message}");
    }
    assert!(end.seen().is_empty());

    let response =
        send(&start.grant(&format!("[[http]]\nurl = '{}'", end.origin)), start.get("/")).await.unwrap();
    assert_eq!((text(&response), &response.url), ("ok", &format!("{}/end?hush", end.origin)));
}

#[tokio::test]
async fn nothing_secret_crosses_origins_even_in_the_location() {
    let end = Server::ok();
    let start = redirecting_to(format!("{}/?from={KEY}", end.origin));
    let grant = start.grant(&format!(
        "headers = {{ First = '{{{{env.KEY}}}}' }}\n[[http]]\nurl = '{}'\nheaders = {{ Second = 'two' }}",
        end.origin
    ));
    let own = [("Authorization", "own"), ("Cookie", "own"), ("X-Own", "own")];
    send(&grant, request("GET", &start.origin, &own)).await.unwrap();

    let present = |seen: &ReceivedRequest| {
        ["first", "second", "authorization", "cookie", "x-own"]
            .map(|name| !header(&seen.headers, name).is_empty())
    };
    assert_eq!(present(&start.seen()[0]), [true, false, true, true, true]);
    assert_eq!(present(&end.seen()[0]), [false, true, false, false, true]);
    assert_eq!(end.seen()[0].target, "/?from=[redacted]");
}

#[tokio::test]
async fn a_redirect_within_an_entry_carries_its_credentials_once() {
    let server = Server::start(|seen| match seen.target.split_once("/old") {
        Some((before, after)) => reply(307, &[("Location", &format!("{before}/new{after}"))], ""),
        None => reply(200, &[], "ok"),
    });
    let grant = server.grant("path = '/bot{{env.KEY}}'\nquery = { key = 'literal' }");
    let url = format!("{}/old?a=1", server.origin);
    let response = send(&grant, request("GET", &url, &[("Cookie", "own")])).await.unwrap();

    let seen = &server.seen()[1];
    assert_eq!(seen.target, format!("/bot{KEY}/new?a=1&key=literal"));
    assert_eq!(header(&seen.headers, "cookie"), ["own"]);
    assert_eq!(response.url, format!("{}/new?a=1", server.origin));
}

#[tokio::test]
async fn a_returned_redirect_can_be_followed_and_holds_no_credential() {
    let server = Server::start(|seen| match seen.target.split_once("/old") {
        Some((before, after)) => reply(302, &[("Location", &format!("{before}/new{after}#top"))], ""),
        None => reply(303, &[("Location", &format!("app://done?from={KEY}"))], ""),
    });
    let grant = server.grant("path = '/bot{{env.KEY}}'\nquery = { key = 'literal' }");
    for (target, status, location) in [
        ("/old?a=1", 302, format!("{}/new?a=1#top", server.origin)),
        ("/other", 303, "app://done?from=[redacted]".to_owned()),
    ] {
        let response =
            send(&grant, HttpRequest { returns_redirects: true, ..server.get(target) }).await.unwrap();
        assert_eq!((response.status, response.header("location")), (status, Some(&*location)));
    }
    assert_eq!(server.seen().len(), 2);
}

#[tokio::test]
async fn methods_change_as_in_fetch() {
    let server = Server::start(|seen| match seen.target[1..].parse() {
        Ok(status) => reply(status, &[("Location", "end")], ""),
        Err(_) => reply(
            200,
            &[],
            format!("{} {} {:?}", seen.method, seen.body, header(&seen.headers, "content-type")),
        ),
    });
    for (method, status, arrives) in [
        ("POST", 301, "GET  []"),
        ("POST", 302, "GET  []"),
        ("PUT", 302, "PUT data [\"a/b\"]"),
        ("PUT", 303, "GET  []"),
        ("POST", 307, "POST data [\"a/b\"]"),
        ("POST", 308, "POST data [\"a/b\"]"),
    ] {
        let head = request(method, &format!("{}/{status}", server.origin), &[("Content-Type", "a/b")]);
        let response = send(&server.grant(""), HttpRequest { body: "data".into(), ..head }).await.unwrap();
        assert_eq!(text(&response), arrives, "{method} after {status}");
    }
}

#[tokio::test]
async fn endless_and_unusable_redirects_fail_and_one_without_a_location_is_a_response() {
    for (location, problem, requests) in
        [("/", "more than 20 times", 21), ("data:,x", "cannot be followed", 1)]
    {
        let server = redirecting_to(location.into());
        let error = send(&server.grant(""), server.get("/")).await.unwrap_err();
        assert_eq!((error.fault.kind, error.maybe_delivered), (FaultKind::Network, true));
        assert!(error.fault.message.contains(problem), "{error}");
        assert_eq!(server.seen().len(), requests);
    }
    let server = Server::start(|_| reply(302, &[], ""));
    assert_eq!(send(&server.grant(""), server.get("/")).await.unwrap().status, 302);
}

#[tokio::test]
async fn a_429_or_503_after_a_redirected_post_is_not_retryable() {
    let server = Server::start(|seen| match seen.target[1..].parse() {
        Ok(status) => reply(status, &[("Location", "busy")], ""),
        Err(_) => reply(503, &[], ""),
    });
    let grant = server.grant("");
    let post = |status| send(&grant, request("POST", &format!("{}/{status}", server.origin), &[]));

    assert!(post(307).await.unwrap().is_refusal());
    assert!(send(&grant, server.get("/303")).await.unwrap().is_refusal());
    let error = post(303).await.unwrap_err();
    assert_eq!((error.fault.kind, error.maybe_delivered), (FaultKind::Network, true));
    assert!(error.fault.message.ends_with("/busy, which answered 503"), "{error}");
}

#[tokio::test]
async fn an_error_shows_no_part_of_a_credential_in_a_long_path() {
    let location = format!("/{}/{KEY}", "a".repeat(190));
    let server = Server::start(move |seen| match seen.target.as_str() {
        "/" => reply(302, &[("Location", &location)], ""),
        _ => reply(200, &[], vec![0; LIMIT + 1]),
    });
    let error = send(&server.grant("headers = { Key = '{{env.KEY}}' }"), server.get("/")).await.unwrap_err();
    assert!(error.fault.message.contains("a/[redacted] sent"), "{error}");
}

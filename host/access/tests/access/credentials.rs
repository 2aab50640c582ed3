//! Credentials reach their own server, and never the guest.

use tenon_base::FaultKind;

use crate::support::*;

const BEARER: &str = "headers = { Authorization = 'Bearer {{env.KEY}}' }";

#[tokio::test]
async fn credentials_replace_the_guests_own_and_their_echoes_are_masked() {
    let server = Server::start(|seen| {
        let key = header(&seen.headers, "x-api-key")[0];
        reply(200, &[("X-Echo", key)], format!("{} {key}", seen.target))
    });
    let grant = grant(&format!(
        "[[http]]\nurl = '{}/api/'\n{}",
        server.origin,
        "headers = { X-Api-Key = '{{env.KEY}}' }\nquery = { key = '{{env.KEY}}' }\npath = 'bot{{env.KEY}}'"
    ));
    let url = format!("{}/api/send?key=1&q=a%20b&%4Bey=2&key[]=3&x=1;key=4&keys=5", server.origin);
    let response =
        send(&grant, request("GET", &url, &[("x-api-key", "own"), ("X_API_KEY", "own")])).await.unwrap();

    let seen = &server.seen()[0];
    assert_eq!(seen.target, format!("/api/bot{KEY}/send?q=a%20b&keys=5&key=sk-live%2F7Qx%2B93kd%3DZp"));
    assert_eq!(header(&seen.headers, "x-api-key"), [KEY]);
    assert!(header(&seen.headers, "x_api_key").is_empty());
    assert_eq!(text(&response), "/api/bot[redacted]/send?q=a%20b&keys=5&key=[redacted] [redacted]");
    assert_eq!(header(&response.headers, "x-echo"), ["[redacted]"]);
    assert_eq!(header(&response.headers, "content-length"), [response.body.len().to_string()]);
    assert_eq!(response.url, url);
}

#[tokio::test]
async fn the_most_specific_entry_supplies_credentials_and_those_of_all_are_masked() {
    let server = Server::start(|_| reply(200, &[], "wide-secret deep-secret"));
    let grant = grant(&format!(
        "http = [{{ url = '{0}/v2', methods = ['GET'], headers = {{ Key = 'deep-secret' }} }}, \
                 '{0}', {{ url = '{0}', headers = {{ Key = 'wide-secret' }} }}]",
        server.origin
    ));
    for (method, path, key) in
        [("GET", "/v2/x", "deep-secret"), ("GET", "/v1", "wide-secret"), ("PUT", "/v2/x", "wide-secret")]
    {
        let response = send(&grant, request(method, &format!("{}{path}", server.origin), &[])).await.unwrap();
        assert_eq!(header(&server.seen().pop().unwrap().headers, "key"), [key]);
        assert_eq!(text(&response), "[redacted] [redacted]");
    }
}

#[tokio::test]
async fn parts_of_a_literal_credential_are_masked_and_plain_settings_are_not() {
    let server = Server::start(|_| {
        reply(200, &[], "dXNlcjpodW50ZXIy hunter2 c00kie-v4lue open application/json imperial 2024-01-01")
    });
    let grant = server.grant(
        "headers = { Authorization = 'Basic dXNlcjpodW50ZXIy', Cookie = 'id=c00kie-v4lue', Accept = 'application/json' }\n\
         query = { units = 'imperial', api-version = '2024-01-01', keyword = 'json', max_tokens = '20', apikey = 'open' }",
    );
    let response = send(&grant, server.get("/")).await.unwrap();
    assert_eq!(text(&response), "[redacted] ".repeat(4) + "application/json imperial 2024-01-01");
}

#[tokio::test]
async fn a_secret_without_a_usable_value_stops_the_request() {
    let server = Server::ok();
    for (reference, problem) in [
        ("env.GONE", "the environment variable GONE is not set"),
        ("env.EMPTY", "the environment variable EMPTY is empty"),
        ("env.BROKEN", "({{env.BROKEN}}) holds a line break"),
        ("var.KEY", "no variable KEY is stored"),
    ] {
        let grant = server.grant(&format!("headers = {{ Key = '{{{{{reference}}}}}' }}"));
        let error = send(&grant, server.get("/")).await.unwrap_err();
        assert_eq!((error.fault.kind, error.maybe_delivered), (FaultKind::Config, false));
        assert!(error.fault.message.contains(problem), "{error}");
    }
    assert!(server.seen().is_empty());

    let unused = server.grant("[[http]]\nurl = 'https://a.test'\npath = '{{env.GONE}}'");
    assert_eq!(text(&send(&unused, server.get("/")).await.unwrap()), "ok");
}

#[tokio::test]
async fn credentials_are_masked_in_compressed_responses() {
    let server = Server::start(|seen| match seen.target.as_str() {
        "/once" => reply(200, &[("Content-Encoding", "GZIP")], gzip(KEY.as_bytes())),
        "/twice" => reply(200, &[("Content-Encoding", "gzip"); 2], gzip(&gzip(KEY.as_bytes()))),
        "/damaged" => reply(200, &[("Content-Encoding", "gzip")], KEY),
        _ => reply(200, &[("Content-Encoding", KEY)], "opaque"),
    });
    let grant = server.grant(BEARER);
    for path in ["/once", "/twice"] {
        let response = send(&grant, server.get(path)).await.unwrap();
        assert_eq!(text(&response), "[redacted]");
        assert!(header(&response.headers, "content-encoding").is_empty());
    }
    for (path, problem) in [("/damaged", "a damaged gzip body"), ("/unknown", "the encoding \"[redacted]\"")]
    {
        let fault = send(&grant, server.get(path)).await.unwrap_err().fault;
        assert!(fault.kind == FaultKind::Network && fault.message.contains(problem), "{fault:?}");
    }
}

#[tokio::test]
async fn byte_ranges_work_only_where_there_is_no_credential_to_slice() {
    let server = Server::start(|seen| {
        if seen.target == "/slice" || !header(&seen.headers, "range").is_empty() {
            reply(206, &[("Content-Range", "bytes 0-4/19")], &KEY[..5])
        } else {
            reply(200, &[], KEY)
        }
    });
    let ranged = request("GET", &server.origin, &[("Range", "bytes=0-4")]);
    assert_eq!(text(&send(&server.grant(""), ranged.clone()).await.unwrap()), "sk-li");
    assert_eq!(text(&send(&server.grant(BEARER), ranged).await.unwrap()), "[redacted]");
    assert_eq!(
        send(&server.grant(BEARER), server.get("/slice")).await.unwrap_err().fault.kind,
        FaultKind::Denied
    );
}

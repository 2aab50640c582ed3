//! Requests and responses as values.

use std::time::Duration;

use serde_json::json;
use tenon_access::{HttpRequest, HttpResponse};

use crate::support::{get, request};

fn response(status: u16, headers: &[(&str, &str)]) -> HttpResponse {
    let HttpRequest { url, headers, body, .. } = request("GET", "https://a.test/", headers);
    HttpResponse { status, url, headers, follows_delivery: false, body }
}

#[test]
fn bodies_are_stored_as_text_when_they_can_be() {
    for (body, stored) in [
        (&b""[..], None),
        ("Zoë".as_bytes(), Some(json!("Zoë"))),
        (br#"{"base64":"/wA="}"#, Some(json!(r#"{"base64":"/wA="}"#))),
        (b"\xff\0", Some(json!({"base64": "/wA="}))),
    ] {
        let request = HttpRequest { body: body.into(), ..get("https://a.test/") };
        let value = serde_json::to_value(&request).unwrap();
        assert_eq!(value.get("body"), stored.as_ref());
        assert_eq!(serde_json::from_value::<HttpRequest>(value).unwrap(), request);

        let response = HttpResponse { body: body.into(), ..response(200, &[]) };
        let value = serde_json::to_value(&response).unwrap();
        assert_eq!(value.get("body"), stored.as_ref());
        assert_eq!(serde_json::from_str::<HttpResponse>(&value.to_string()).unwrap(), response);
    }
}

#[test]
fn safe_methods_and_refusals_are_recognised() {
    assert_eq!(["get", "HEAD", "PUT"].map(|method| request(method, "", &[]).is_safe()), [true, true, false]);
    assert_eq!([429, 503, 500].map(|status| response(status, &[]).is_refusal()), [true, true, false]);
}

#[test]
fn retry_after_is_seconds_or_a_date() {
    let wait = |headers: &[(&str, &str)]| response(429, headers).retry_after();
    let date = ("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT");
    assert_eq!(wait(&[("retry-after", " 7")]), Some(Duration::from_secs(7)));
    assert_eq!(wait(&[date, ("date", "Sun, 06 Nov 1994 08:49:07 GMT")]), Some(Duration::from_secs(30)));
    assert_eq!(wait(&[date]), Some(Duration::ZERO));
    assert_eq!(wait(&[("retry-after", "soon")]), None);
    assert_eq!(wait(&[]), None);
}

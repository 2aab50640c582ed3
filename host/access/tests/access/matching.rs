//! Which URLs an entry allows. These are checks on values: nothing here connects.

use tenon_base::FaultKind;
use tenon_base::FaultKind::{Denied, InvalidInput};

use crate::support::{get, grant, name, request};

fn refusal(pattern: &str, url: &str) -> Option<FaultKind> {
    grant(&format!("http = ['{pattern}']"))
        .check_http(&name("weather"), &get(url))
        .err()
        .map(|fault| fault.kind)
}

#[track_caller]
fn check(pattern: &str, allowed: &[&str], denied: &[&str]) {
    for url in allowed {
        assert_eq!(refusal(pattern, url), None, "{pattern} should allow {url}");
    }
    for url in denied {
        assert_eq!(refusal(pattern, url), Some(Denied), "{pattern} should deny {url}");
    }
}

#[test]
fn an_origin_matches_however_it_is_spelt_and_look_alikes_do_not() {
    check(
        "https://api.example.com",
        &["https://api.example.com/a?b#c", "HTTPS://API.Example.COM:443", "https://api.example.com./"],
        &[
            "http://api.example.com",
            "https://api.example.com:8443",
            "https://api.example.com.evil.test",
            "https://sub.api.example.com",
            "https://evil.test\\@api.example.com",
            "https://evil.test#@api.example.com",
            "https://\u{430}pi.example.com",
        ],
    );
    check("https://Bücher.example.", &["https://xn--bcher-kva.example"], &["https://bucher.example"]);
    check(
        "http://127.0.0.1:*",
        &["http://2130706433:81", "http://0x7f.1"],
        &["http://localhost", "http://[::1]"],
    );
    check("http://[::1]:81", &["http://[0:0::1]:81"], &["http://[::1]:82"]);
}

#[test]
fn a_path_prefix_holds_on_segment_boundaries() {
    let allowed = ["/v2", "/v2/", "/v2/a/../b", "/%762/a", "/v2/group%2Fproject", "/v2/a..b"];
    let denied = [
        "/",
        "/v22",
        "/V2",
        "//v2",
        "/v2%2Fa",
        "/v2/../x",
        "/v2/%2e%2E/x",
        "/v2\\..\\x",
        "/v2/..%2fx",
        "/v2/..%5Cx",
        "/v2/%252e%252e/x",
        "/v2/..;/x",
    ];
    for pattern in ["https://a.test/v2", "https://a.test/v2/"] {
        allowed.iter().for_each(|path| check(pattern, &[&format!("https://a.test{path}")], &[]));
        denied.iter().for_each(|path| check(pattern, &[], &[&format!("https://a.test{path}")]));
    }
}

#[test]
fn a_wildcard_covers_names_beneath_it() {
    check(
        "https://*.example.com",
        &["https://a.example.com", "https://a.b.example.com."],
        &["https://example.com", "https://badexample.com", "https://a.example.com:444"],
    );
    check("https://*", &["https://any.test"], &["http://any.test", "https://any.test:8443"]);
    check("https://*:*", &["https://any.test:8443"], &["http://any.test:8443"]);
}

#[test]
fn only_an_entry_that_names_a_non_public_address_allows_it() {
    let public = "8.8.8.8 172.32.0.1 100.128.0.1 [2606:4700::1] [::ffff:8.8.8.8] [64:ff9b::8.8.8.8]";
    for host in public.split(' ') {
        check("http://*", &[&format!("http://{host}")], &[]);
    }
    let others = "localhost LOCALHOST. app.localhost 127.0.0.1 127.1 0x7f000001 0177.0.0.1 0 10.1.2.3 172.31.0.1 \
                  192.168.0.1 169.254.1.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 [::] [::1] [fe80::1] \
                  [fd00::1] [ff02::1] [::ffff:10.0.0.1] [::10.0.0.1] [64:ff9b::10.0.0.1] [64:ff9b:1::1] \
                  [2002:a00:1::] [2001::1]";
    for host in others.split(' ') {
        let url = format!("http://{host}");
        check("http://*", &[], &[&url]);
        assert_eq!(
            grant(&format!("http = ['http://*', '{url}']")).check_http(&name("weather"), &get(&url)),
            Ok(())
        );
    }
}

#[test]
fn malformed_requests_are_invalid_and_not_quoted() {
    let grant = grant("http = ['https://a.test']");
    assert_eq!(
        grant.check_http(&name("weather"), &request("patch", "https://a.test", &[("X-Name", "Zoë")])),
        Ok(())
    );
    for invalid in [
        get("/relative?hush"),
        get("file:///hush"),
        get("https://user:hush@a.test"),
        get("https://a..test"),
        get("https://*.test"),
        get(&format!("https://a.test/?{}", "hush".repeat(20_000))),
        request("GET /", "https://a.test", &[]),
        request("trace", "https://a.test", &[]),
        request("GET", "https://a.test", &[("Bad Name", "hush")]),
        request("GET", "https://a.test", &[("X", "hush\r\nHost: b.test")]),
        request("GET", "https://a.test", &[("X", "hush"); 300]),
    ] {
        let fault = grant.check_http(&name("weather"), &invalid).unwrap_err();
        assert!(fault.kind == InvalidInput && !fault.message.contains("hush"), "{fault:?}");
    }
}

#[test]
fn random_urls_are_allowed_exactly_when_they_resolve_inside_the_prefix() {
    let hosts = [
        ("a.test", true),
        ("A.TEST.", true),
        ("%61.test:443", true),
        ("aa.test", false),
        ("a.test:1", false),
    ];
    let segments =
        [("v2", "v2"), ("%762", "v2"), ("v22", "v22"), ("x", "x"), (".", "."), ("..", ".."), (".%2E", "..")];
    let grant = grant("http = ['https://a.test/v2/x']");
    let mut rng = fastrand::Rng::with_seed(11);
    let mut allowed = 0;
    for _ in 0..4000 {
        let (host, is_granted_host) = rng.choice(hosts).unwrap();
        let (mut url, mut resolved) = (format!("https://{host}"), Vec::new());
        for _ in 0..rng.usize(..7) {
            let (written, meaning) = rng.choice(segments).unwrap();
            url.push(rng.choice(['/', '\\']).unwrap());
            url.push_str(written);
            match meaning {
                "." => {}
                ".." => resolved.truncate(resolved.len().saturating_sub(1)),
                name => resolved.push(name),
            }
        }
        url.push_str(rng.choice(["", "?/v2/x", "#/../.."]).unwrap());
        let expected = is_granted_host && resolved.starts_with(&["v2", "x"]);
        assert_eq!(grant.check_http(&name("weather"), &get(&url)).is_ok(), expected, "{url}");
        allowed += usize::from(expected);
    }
    assert!(allowed > 30, "only {allowed} cases were allowed");
}

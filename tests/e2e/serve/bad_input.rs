//! Requests that are malformed, oversized, deep or slow.

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use serde_json::json;

use super::fixture::{ASK, Reply, Served};
use crate::support::{Project, assert_has};

#[test]
fn each_bad_request_gets_a_4xx_that_names_the_cause() {
    let project = Project::new(&[ASK]);
    let served = Served::start(&project, &["--studio"]);
    let nested =
        |depth| format!(r#"{{"workflow":"ask","state":{{"a":{}{}}}}}"#, "[".repeat(depth), "]".repeat(depth));
    let long_name = json!({ "workflow": "w".repeat(3 << 20) }).to_string();
    let cases: &[(&str, &[u8], u16, &str)] = &[
        ("POST /api/runs", b"{\"workflow\":", 400, "EOF"),
        ("POST /api/runs", b"[]", 400, "JSON object"),
        ("POST /api/runs", b"", 400, "`workflow`"),
        ("POST /api/runs", b"{\"workflow\":\"\xff\"}", 400, "unicode"),
        ("POST /api/runs", br#"{"workflow":"ask","mesage":""}"#, 400, "unknown field `mesage`"),
        ("POST /api/runs", br#"{"workflow":"ask","state":3}"#, 400, "state: invalid type"),
        ("POST /api/runs", br#"{"workflow":"ask","state":{"__studio_run_id":""}}"#, 400, "engine's own"),
        ("POST /api/runs", br#"{"workflow":"ask","id":"a\nb"}"#, 400, "control characters"),
        ("POST /api/runs", br#"{"workflow":"workflows/ask.yaml"}"#, 404, "no workflow"),
        (
            "POST /api/runs",
            br#"{"workflow":"ask","attachments":[{"name":"a.txt","storage_key":"../log"}]}"#,
            404,
            "storage_key",
        ),
        ("POST /api/runs", &nested(110).into_bytes(), 400, "100"),
        ("POST /api/runs", &nested(1_000_000).into_bytes(), 400, "nested too deeply"),
        ("POST /api/runs", long_name.as_bytes(), 404, "`ask`"),
        ("POST /api/runs", &vec![b' '; 20 << 20], 413, "larger than 4 MB"),
        ("POST /api/attachments?name=a.txt", &vec![0; 101 << 20], 413, "larger than 100 MB"),
        ("POST /api/runs/r/resume", br#"{"approve":true,"reject":true}"#, 400, "only one"),
        ("POST /api/runs/r/resume", br#"{"approve":false}"#, 400, "`reject: true`"),
        ("POST /api/runs/r/resume", b"\xef\xbb\xbf{\"reject\":false}", 400, "decides nothing"),
        ("GET /api/runs?status=asleep", b"", 400, "unknown variant `asleep`"),
        ("GET /api/runs?limit=0", b"", 400, "from 1 to 1000"),
        ("GET /api/runs/%ff", b"", 400, "UTF-8"),
        (&format!("GET /api/runs/{}", "r".repeat(5000)), b"", 404, "no run"),
        (&format!("GET /api/threads/{}", "t".repeat(5000)), b"", 404, "no agent has answered"),
        ("PUT /api/tools/..%2Ftenon", b"a: 1", 400, "cannot name a tool"),
        ("PUT /api/nodes/loop", b"a: 1", 400, "built-in"),
        ("PUT /api/tools/t", b"\xff", 400, "not UTF-8"),
        ("PUT /api/.tenon/tokens", b"[]", 404, "no such path"),
        ("DELETE /api/runs", b"", 405, "does not take DELETE"),
        ("GET /", b"", 404, "openapi.json"),
    ];
    for (line, body, status, cause) in cases {
        let (began, message) = (Instant::now(), served.send(line, &[], body).refusal(*status));
        assert!(began.elapsed() < Duration::from_secs(5) && message.to_string().len() < 10_000, "{line:.50}");
        assert_has(message, &[cause]);
    }
    let deep = served.send("POST /api/workflows/w/check", &[], "[".repeat(1_000_000)).json(200);
    assert_eq!(deep["ok"], false);
    assert_eq!(served.send("GET /api/runs", &[("cookie", &"a".repeat(100_000))], "").status, 431);
    assert_eq!(served.send("NOT HTTP AT ALL", &[], "").status, 400);
    assert_eq!(
        (served.get("/api/runs"), served.run("ask", "")["status"].take()),
        (json!([]), json!("paused"))
    );
}

#[test]
fn a_body_without_a_length_is_cut_off_at_the_limit() {
    let project = Project::new(&[]);
    let served = Served::start(&project, &[]);
    let before = served.peak_mb();
    let mut stream =
        served.write("POST /api/runs", &[("content-length", ""), ("transfer-encoding", "chunked")], "");
    let chunk = [b"100000\r\n", &[b' '; 1 << 20][..], b"\r\n"].concat();
    let _ = (0..200).try_for_each(|_| stream.write_all(&chunk));
    assert_has(Reply::read(stream).refusal(413), &["4 MB"]);
    assert!(served.peak_mb() < before + 40);
}

#[test]
fn slow_heads_and_bodies_time_out_and_delay_nobody() {
    let project = Project::new(&[ASK]);
    let served = Served::start(&project, &["--client-timeout", "1"]);
    let (mut silent, mut half_a_head) = (served.connect(), served.connect());
    half_a_head.write_all(b"GET /api/health HTTP/1.1\r\nhost: loc").unwrap();
    let mut trickle = served.write("POST /api/runs", &[("content-length", "1000")], "{");
    assert_eq!(served.run("ask", "")["status"], "paused");
    for _ in 0..6 {
        std::thread::sleep(Duration::from_millis(200));
        let _ = trickle.write_all(b" ");
    }
    assert_has(Reply::read(trickle).refusal(408), &["too slowly"]);
    for stream in [&mut silent, &mut half_a_head] {
        stream.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
        stream.read_to_end(&mut Vec::new()).expect("the server hangs up");
    }
}

//! A webhook sends what its author wrote, or nothing.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use super::fixture::{Fixture, text};
use crate::support::{Request, assert_has};

const SCHEMA: &str = "{properties: {id: {}, status: {}, tags: {}, note: {}}}";

fn hooked(config: &str) -> Fixture {
    let fixture = Fixture::new(&[(
        "tools/hook.yaml",
        &format!("type: webhook\ninput_schema: {SCHEMA}\nconfig: {config}"),
    )]);
    fixture.settings("[grants.hook]\nhttp = ['$SHOP']");
    fixture
}

#[track_caller]
fn sent(fixture: &Fixture, arguments: Value) -> Request {
    fixture.project.json(0, &["tool", "call", "hook", &arguments.to_string()]);
    fixture.shop.requests().pop().unwrap()
}

#[track_caller]
fn assert_unsent(fixture: &Fixture, arguments: Value, said: &str) {
    let before = fixture.shop.requests().len();
    let failed = fixture.project.json(1, &["tool", "call", "hook", &arguments.to_string()]);
    assert_eq!((text(&failed["error"]["kind"]), fixture.shop.requests().len()), ("invalid_input", before));
    assert_has(text(&failed["error"]["message"]), &[said]);
}

#[test]
fn an_unknown_placeholder_is_an_error_at_its_line() {
    let fixture = hooked("{method: DELETE, url: '$SHOP/orders/{ID}'}");
    assert_has(
        fixture.project.tenon(&["check"]).expect(2).stderr,
        &["tools/hook.yaml:3", "did you mean `{id}`?"],
    );
    fixture.project.tenon(&["tool", "call", "hook", r#"{"id":7}"#]).expect(2);
    assert_eq!(fixture.shop.requests().len(), 0);
}

#[test]
fn an_address_that_lacks_a_part_is_not_called() {
    for (method, path) in
        [("POST", "/orders/{id}"), ("DELETE", "/orders/{id}/lines"), ("DELETE", "/orders?id={id}")]
    {
        let fixture = hooked(&format!("{{method: {method}, url: '$SHOP{path}'}}"));
        assert_unsent(&fixture, json!({}), "`id`");
        for id in [json!(null), json!(""), json!(" "), json!([]), json!({}), json!([1, null]), json!([1, ""])]
        {
            assert_unsent(&fixture, json!({"id": id}), "`id`");
        }
        for id in [0, 7_302_145_598_120_334_817_u64] {
            assert_eq!(sent(&fixture, json!({"id": id})).path, path.replace("{id}", &id.to_string()));
        }
    }
}

#[test]
fn a_query_repeats_a_list_and_leaves_out_what_is_missing() {
    let fixture = hooked("{method: GET, url: '$SHOP/find?state={status}&tag[]={tags}'}");
    for (arguments, path) in [
        (json!({"note": null, "tags": [], "state": "any"}), "/find"),
        (json!({"id": [1, null, "a&b"], "note": {"a": 1}}), "/find?id=1&id=a%26b&note=%7B%22a%22%3A1%7D"),
        (json!({"status": "", "tags": ["a", "b"]}), "/find?state=&tag[]=a&tag[]=b&status=&tags=a&tags=b"),
    ] {
        assert_eq!(sent(&fixture, arguments).path, path);
    }
    assert_unsent(&hooked("{method: GET, url: '$SHOP/find?q=owner:{id}'}"), json!({}), "`id`");
}

#[test]
fn a_long_name_with_a_long_list_cannot_multiply_into_a_huge_request() {
    let arguments = json!({"k".repeat(50_000): vec![0; 20_000]});
    for config in ["method: GET", "headers: {Content-Type: multipart/form-data}"] {
        let fixture = hooked(&format!("{{url: '$SHOP', {config}}}"));
        let failed = fixture.project.json(1, &["tool", "call", "hook", &arguments.to_string()]);
        assert_eq!((text(&failed["error"]["kind"]), fixture.shop.requests().len()), ("output_limit", 0));
    }
}

#[test]
fn a_header_is_sent_whole_or_not_at_all() {
    let fixture = hooked("{url: '$SHOP', headers: {X-Note: '{note}', X-Order: 'no. {id}'}}");
    let request = sent(&fixture, json!({"id": 7}));
    assert_eq!([request.header("x-note"), request.header("x-order")], [None, Some("no. 7")]);
    assert_unsent(&fixture, json!({"note": "hello"}), "the header X-Order needs the argument `id`");
}

#[test]
fn the_body_is_what_the_content_type_declares() {
    let typed = |content_type: &str| {
        hooked(&format!("{{url: '$SHOP', headers: {{Content-Type: '{content_type}'}}}}"))
    };
    let arguments = json!({"id": "é &=", "tags": [1, 2], "note": null});
    let form = "application/x-www-form-urlencoded";
    let latin = format!("{form}; charset=ISO-8859-15");
    for (content_type, body) in [
        (form, "id=%C3%A9+%26%3D&tags=1&tags=2&note="),
        (&latin, "id=%E9+%26%3D&tags=1&tags=2&note="),
        ("application/merge-patch+json", &arguments.to_string()),
    ] {
        let request = sent(&typed(content_type), arguments.clone());
        assert_eq!((request.header("content-type"), &*request.body), (Some(content_type), body));
    }
    assert_unsent(&typed(&latin), json!({"id": "5 € 金"}), "`金`");
    assert_unsent(&typed(&format!("{form}; charset=ISO-8859-1")), json!({"id": "é €"}), "`€`");
    assert_unsent(&typed(&format!("{form}; charset=US-ASCII")), json!({"id": "é €"}), "`é`");

    let request = sent(&typed("multipart/form-data"), json!({"tags": ["é", 2]}));
    let boundary =
        request.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
    let part =
        |value| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"tags\"\r\n\r\n{value}\r\n");
    assert_eq!(request.body, format!("{}{}--{boundary}--\r\n", part("é"), part("2")));
}

#[test]
fn a_response_is_read_in_the_charset_that_it_declares() {
    let cases: [(&str, &[u8], Value, usize); 5] = [
        ("application/json;charset=ISO-8859-15", b"{\"t\":\"Caf\xe9 5 \xa4\"}", json!({"t": "Café 5 €"}), 0),
        ("text/plain; Charset=\"gbk\"", b"\xbd\xf0\xbc\xdb", json!("金价"), 0),
        ("application/json", b"\xef\xbb\xbf[\"\xc3\xa9\"]", json!(["é"]), 0),
        ("text/plain; charset=utf8mb4", b"\xc3\xa9", json!("é"), 0),
        ("text/plain", b"Caf\xe9", json!("Caf\u{fffd}"), 1),
    ];
    for (content_type, body, expected, warnings) in cases {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            let head = format!(
                "HTTP/1.1 200 -\r\ncontent-type: {content_type}\r\ncontent-length: {}\r\n\r\n",
                body.len()
            );
            stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        });
        let fixture = hooked(&format!("{{method: GET, url: '{url}'}}"));
        fixture.settings(&format!("[grants.hook]\nhttp = ['{url}']"));
        let run = fixture.flow("id: t, type: tool, data: {tool_ref: hook}, next: end").run(0, "");
        assert_eq!(run["state"]["tool_result"]["result"], expected);
        assert_eq!(run["warnings"].as_array().map_or(0, Vec::len), warnings, "{run}");
    }
}

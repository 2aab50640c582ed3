use serde_json::{Value, json};
use url::Url;

use crate::{Description, FileContents, Operation};

const BASE: &str = "https://api.example.com/v2";

fn read(path: &str, operation: Value, schemas: Value) -> Result<Operation, String> {
    let root =
        json!({"openapi": "3.0.3", "paths": {path: {"post": operation}}, "components": {"schemas": schemas}});
    Description::read(&root).unwrap().iter().next().unwrap().1.operation()
}

fn with_body(schema: Value, schemas: Value) -> Result<Operation, String> {
    read("/", json!({"requestBody": {"content": {"application/json": {"schema": schema}}}}), schemas)
}

/// The table of style examples in OpenAPI 3.1.1.
#[test]
fn each_style_is_written_as_the_specification_shows() {
    let values = [json!("blue"), json!(["blue", "black"]), json!({"R": 100, "G": 200})];
    for (place, style, explode, expected) in [
        ("path", "matrix", false, [";color=blue", ";color=blue,black", ";color=R,100,G,200"]),
        ("path", "matrix", true, [";color=blue", ";color=blue;color=black", ";R=100;G=200"]),
        ("path", "label", false, [".blue", ".blue,black", ".R,100,G,200"]),
        ("path", "label", true, [".blue", ".blue.black", ".R=100.G=200"]),
        ("path", "simple", false, ["blue", "blue,black", "R,100,G,200"]),
        ("path", "simple", true, ["blue", "blue,black", "R=100,G=200"]),
        ("query", "form", false, ["?color=blue", "?color=blue,black", "?color=R,100,G,200"]),
        ("query", "form", true, ["?color=blue", "?color=blue&color=black", "?R=100&G=200"]),
        ("query", "spaceDelimited", false, ["", "?color=blue%20black", "?color=R%20100%20G%20200"]),
        ("query", "pipeDelimited", false, ["", "?color=blue%7Cblack", "?color=R%7C100%7CG%7C200"]),
        ("query", "deepObject", true, ["", "", "?color%5BR%5D=100&color%5BG%5D=200"]),
    ] {
        let parameter = json!({"name": "color", "in": place, "style": style, "explode": explode});
        let path = if place == "path" { "/{color}" } else { "/" };
        let operation = read(path, json!({"parameters": [parameter]}), json!({})).unwrap();
        for (value, expected) in values.iter().zip(expected).filter(|(_, expected)| !expected.is_empty()) {
            let request = operation.request(BASE, &json!({"color": value}), &FileContents::new()).unwrap();
            assert_eq!(request.url, format!("{BASE}/{expected}"), "{style} {explode}");
        }
    }
}

#[test]
fn any_text_stays_in_its_own_place_beneath_the_base_url() {
    let pieces =
        ["/", "\\", ".", "..", "%2e", "%", "?", "#", "&", "=", ";", "+", "@", " ", "\t", "é", "a", "{q}"];
    let mut random = fastrand::Rng::with_seed(20);
    let mut text = || (0..random.usize(..5)).map(|_| random.choice(pieces).unwrap()).collect::<String>();
    let mut sent = 0;
    for round in 0..1500 {
        let query = json!({"name": "q", "in": "query", "allowReserved": round % 2 == 0});
        let parameters = json!({"parameters": [{"name": "id", "in": "path"}, query]});
        if let Ok(operation) = read(&format!("/{}/{{id}}", text()), parameters.clone(), json!({})) {
            let request = operation.request(BASE, &json!({"id": "1"}), &FileContents::new()).unwrap();
            assert!(
                Url::parse(&request.url).unwrap().as_str().starts_with(&format!("{BASE}/")),
                "{request:?}"
            );
        }
        let (operation, id, q) = (read("/pets/{id}/x", parameters, json!({})).unwrap(), text(), text());
        let Ok(request) = operation.request(BASE, &json!({"id": id, "q": q}), &FileContents::new()) else {
            assert!(id.trim().is_empty() || id.contains('.'), "{id:?}");
            continue;
        };
        let url = Url::parse(&request.url).unwrap();
        let segments = url.path_segments().unwrap().map(percent_encoding::percent_decode_str);
        let segments: Vec<_> = segments.map(|segment| segment.decode_utf8_lossy()).collect();
        assert_eq!(segments, ["v2", "pets", &id, "x"]);
        assert_eq!(url.query_pairs().collect::<Vec<_>>(), [("q".into(), q.into())]);
        sent += 1;
    }
    assert!(sent > 500);
}

#[test]
fn a_schema_of_3_0_becomes_json_schema() {
    let node = json!({"type": "object", "required": ["id", "size"], "properties": {
        "id": {"type": "integer", "readOnly": true},
        "size": {"type": "number", "minimum": 0, "exclusiveMinimum": true, "example": 3},
        "kind": {"type": "string", "enum": ["a"], "nullable": true, "default": "a", "pattern": "^(?!x)"},
        "next": {"$ref": "#/components/schemas/Node"},
    }});
    let operation = with_body(json!({"$ref": "#/components/schemas/Node"}), json!({"Node": node})).unwrap();
    let expected = json!({"type": "object", "required": ["size"], "properties": {
        "id": {"type": "integer", "readOnly": true},
        "size": {"type": "number", "exclusiveMinimum": 0},
        "kind": {"type": ["string", "null"], "enum": ["a", null], "description": "Default: \"a\"."},
        "next": {},
    }});
    assert_eq!(operation.input_schema["properties"]["body"], expected);
}

#[test]
fn references_that_multiply_give_a_bounded_schema() {
    let level = |number: usize| {
        let next = json!({"$ref": format!("#/components/schemas/{}", (number + 1) % 40)});
        let properties: Value = (0..10).map(|field| (format!("f{field}"), next.clone())).collect();
        (number.to_string(), json!({"type": "object", "properties": properties}))
    };
    let operation =
        with_body(json!({"$ref": "#/components/schemas/0"}), (0..40).map(level).collect()).unwrap();
    assert_eq!(operation.input_schema.pointer("/properties/body/properties/f9/type").unwrap(), "object");
    assert!(operation.input_schema.to_string().len() < 256 << 10);
}

#[test]
fn a_damaged_description_never_panics() {
    fn damage(value: &mut Value, random: &mut fastrand::Rng) {
        let junk = [
            json!(null),
            json!(1),
            json!("x"),
            json!([[]]),
            json!({"$ref": "#"}),
            json!({"$ref": "#/paths"}),
        ];
        match value {
            _ if random.u8(..30) == 0 => *value = random.choice(junk).unwrap(),
            Value::Array(items) => items.iter_mut().for_each(|item| damage(item, random)),
            Value::Object(members) => members.values_mut().for_each(|member| damage(member, random)),
            _ => {}
        }
    }
    let text = include_str!("../../../tests/apis/shop.yaml");
    let whole = tenon_graph::Document::parse("shop.yaml", text).unwrap();
    let (mut random, mut built) = (fastrand::Rng::with_seed(20), 0);
    for _ in 0..60 {
        let mut root = whole.value().clone();
        damage(&mut root, &mut random);
        for (_, listed) in Description::read(&root).iter().flat_map(Description::iter) {
            let Ok(operation) = listed.operation() else { continue };
            let arguments = json!({"id": 1, "body": {"a": [1, {"b": null}]}});
            built += usize::from(operation.request(BASE, &arguments, &FileContents::new()).is_ok());
        }
    }
    assert!(built > 100);
}

#[test]
fn each_kind_of_body_is_written_as_its_media_type_says() {
    let key = "a".repeat(64);
    let file = json!({"storage_key": key, "mime_type": "image/png", "name": "dir/a.png"});
    let files = FileContents::from([(key, b"PNG".to_vec())]);
    let written = |media_type: &str, media: Value, body: Value| {
        let operation =
            read("/", json!({"requestBody": {"content": {media_type: media}}}), json!({})).unwrap();
        let request = operation.request(BASE, &json!({"body": body}), &files).unwrap();
        (request.headers[0].1.clone(), String::from_utf8(request.body).unwrap())
    };
    let form = "application/x-www-form-urlencoded";
    for (media_type, schema, body, expected) in [
        (
            "application/merge-patch+json",
            json!({}),
            json!({"a": null}),
            ("application/merge-patch+json", r#"{"a":null}"#),
        ),
        ("*/*", json!({"type": "object"}), json!({}), ("application/json", "{}")),
        ("application/xml", json!({"type": "object"}), json!("<a/>"), ("application/xml", "<a/>")),
        ("image/*", json!({}), file.clone(), ("image/png", "PNG")),
        (
            form,
            json!({}),
            json!({"a": [1, 2], "b": {"c": 1}, "d": null}),
            (form, "a=1&a=2&b=%7B%22c%22%3A1%7D"),
        ),
    ] {
        let (content_type, text) = written(media_type, json!({"schema": schema}), body);
        assert_eq!((&*content_type, &*text), expected);
    }

    let media = json!({"encoding": {"ids": {"contentType": "application/json"}}});
    let body = json!({"ids": [1, 2], "a\"\n": ["x", {"b": 1}], "none": null, "files": [file]});
    let (content_type, text) = written("multipart/form-data", media, body);
    let boundary = content_type.strip_prefix("multipart/form-data; boundary=").unwrap();
    let parts = [
        "\"ids\"\r\nContent-Type: application/json\r\n\r\n[1,2]",
        "\"a%22%0A\"\r\n\r\nx",
        "\"a%22%0A\"\r\nContent-Type: application/json\r\n\r\n{\"b\":1}",
        "\"files\"; filename=\"a.png\"\r\nContent-Type: image/png\r\n\r\nPNG",
    ];
    let parts = parts.map(|part| format!("--{boundary}\r\nContent-Disposition: form-data; name={part}\r\n"));
    assert_eq!(text, format!("{}--{boundary}--\r\n", parts.concat()));
}

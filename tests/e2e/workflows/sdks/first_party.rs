//! The plugins in `plugins/`, built from their source and installed.

use std::fs;

use serde_json::{Value, json};

use super::super::{assert_fields, failure_of, result_of};
use super::build;
use crate::support::{Project, assert_has, repository};

/// Builds a copy of these files of `plugins/NAME`, and adds it to the project with these options.
fn installed(name: &str, files: &[&str], options: &[&str]) -> Project {
    let project = Project::new(&[]);
    for file in files {
        let file = format!("{name}/{file}");
        project.write(&file, fs::read(repository().join("plugins").join(&file)).unwrap());
    }
    build(&project, &[name]).expect(0);
    project.tenon(&[&["plugin", "add", &format!("{name}/{name}.wasm")], options].concat()).expect(0);
    project
}

#[track_caller]
fn node(project: &Project, code: i32, name: &str, data: &Value, options: &[&str]) -> Value {
    project.json(code, &[&["node", "call", name, &data.to_string()], options].concat())
}

#[test]
fn email_is_sent_as_the_service_expects_it() {
    // Nothing is granted, so that no request could leave even without canned replies.
    let project =
        installed("email", &["package.json", "package-lock.json", "src/index.js"], &["--grant", "none"]);
    let needs = project.tenon(&["plugin", "inspect", "email"]).expect(0).stdout;
    assert_has(needs, &["RESEND_API_KEY", "https://api.resend.com/emails"]);
    assert_fields(
        &project.json(0, &["tool", "list"])[0],
        json!({"name": "email/send_email", "require_approval": true}),
    );

    let message =
        json!({"from": "Shop <shop@example.com>", "to": ["ana@example.com"], "subject": "Olá", "text": "Hi"});
    let send = |code, data: &Value, status: u16, body: Value| {
        let reply = json!([{
            "method": "POST", "url": "https://api.resend.com/emails", "when_body_has": message.to_string(),
            "status": status, "body": body,
        }]);
        node(&project, code, "email/send", data, &["--http", &reply.to_string()])
    };
    assert_eq!(send(0, &message, 200, json!({"id": "e-1"}))["state"], json!({"email": {"id": "e-1"}}));
    let run = project.json(0, &["runs", "list"])[0]["run_id"].take();
    assert_has(
        project.tenon(&["runs", "show", run.as_str().unwrap(), "--json"]).expect(0).stdout,
        &["idempotency-key"],
    );
    for (status, kind) in [(422, "invalid_input"), (401, "guest_error")] {
        let failed = send(1, &message, status, json!({"message": "not so"}));
        assert_fields(&failed, json!({"error.kind": kind}));
        assert_has(failed["error"]["message"].clone(), &[&format!("Resend answered {status}"), "not so"]);
        assert_eq!(failed.to_string().contains("src/index.js:"), kind == "guest_error");
    }
    let with = |field: &str, value: &str| {
        let mut changed = message.clone();
        changed[field] = value.into();
        changed
    };
    assert_has(
        send(1, &with("text", ""), 200, json!({}))["error"]["message"].take(),
        &["the message is empty"],
    );
    assert_has(
        send(2, &with("subject", "a\r\nBcc: b@example.com"), 200, json!({}))["error"]["message"].take(),
        &["subject"],
    );

    let add = ["plugin", "add", "email/email.wasm", "--name", "mail", "--yes"];
    project.tenon(&[&add[..], &["--credential", "RESEND_API_KEY=env:MAIL_KEY"]].concat()).expect(0);
    let settings = fs::read_to_string(project.path().join("tenon.toml")).unwrap();
    assert_has(settings, &["https://api.resend.com/emails", "POST", "Bearer {{env.MAIL_KEY}}"]);
}

#[test]
fn html_becomes_markdown() {
    let project =
        installed("markdown", &["package.json", "package-lock.json", "src/index.ts", "src/convert.ts"], &[]);
    let convert = |input: Value| result_of(&project, "markdown/from_html", input);
    for (html, markdown) in [
        ("<h1>Caf&eacute;</h1><p>One <b>two</b> <del>x</del><p>2*3", "# Café\n\nOne **two** ~~x~~\n\n2\\*3"),
        ("<title>t</title><style>p{}</style><script>go()</script><p hidden>no</p>yes", "yes"),
        (
            "<a href='../a?b'>A</a> <a href=' JavaScript:go()'>B</a><img src='data:x,y'>",
            "[A](https://example.com/a?b) B",
        ),
        ("<pre><code class='language-c'>a &lt; b\n</code></pre>", "```c\na < b\n```"),
        (
            "<table><tr><th colspan=2>a|b<th>c<tr><td>1<br>2<td><td>3</table>",
            "| a\\|b | | c |\n| --- | --- | --- |\n| 1 2 |  | 3 |",
        ),
    ] {
        assert_eq!(convert(json!({"html": html, "base_url": "https://example.com/x/y"})), markdown);
    }
    let page = "<nav>menu</nav><div>a<div>b</div></div><div>c</div>";
    assert_eq!(convert(json!({"html": page, "selector": "div"})), "a\n\nb\n\nc");
    let bad = json!({"html": page, "selector": "div["});
    assert_has(failure_of(&project, "markdown/from_html", bad, "invalid_input"), &["is not a CSS selector"]);
    let call = |html: &str| node(&project, 0, "markdown/convert", &json!({ "html": html }), &[]);
    assert_fields(&call("<i>x</i>"), json!({"handle": "default", "state.markdown": "_x_"}));
    assert_fields(&call("<script>x</script>"), json!({"handle": "empty"}));
}

#[test]
fn json_is_queried() {
    let project = installed("query", &["plugin.py", "requirements.txt"], &[]);
    let data = json!({"orders": [{"id": 1, "total": 250, "by": "Zoë"}, {"id": 2, "total": 20}, {"id": 3, "total": 120}]});
    let search = |expression: &str, data: &Value| json!({"expression": expression, "data": data});
    let large = "sort_by(orders[?total > `100`], &total)[].{id: id, by: by}";
    let expected = json!([{"id": 3, "by": null}, {"id": 1, "by": "Zoë"}]);
    assert_eq!(result_of(&project, "query/search", search(large, &data)), expected);
    assert_eq!(
        result_of(&project, "query/search", search("sum(orders[].total)", &data.to_string().into())),
        390
    );
    let long = "[0.12345678901234567890123,123456789012345678901234567890]";
    assert_eq!(result_of(&project, "query/search", search("sort(@)", &long.into())).to_string(), long);
    for (input, cause) in
        [(search("orders[", &data), "the expression"), (search("a", &"{".into()), "is not JSON")]
    {
        assert_has(failure_of(&project, "query/search", input, "invalid_input"), &[cause]);
    }
    let select = |expression| node(&project, 0, "query/select", &search(expression, &data), &[]);
    assert_fields(&select("orders[1].total > `50`"), json!({"handle": "default", "state.selected": false}));
    assert_fields(&select("orders[?id == `9`]"), json!({"handle": "empty"}));
}

#[test]
fn fields_are_extracted_and_those_that_the_text_lacks_are_named() {
    let settings = r#"
        [model]
        provider = "scripted"
        [[providers.scripted.replies]]
        when = { message = "40 seats", system = "Names keep their accents" }
        json = { name = "Zoë", seats = 40, plans = ["pro"] }
        [[providers.scripted.replies]]
        when = { message = "some seats" }
        json = { name = " ", seats = 2, plans = [] }
        [[providers.scripted.replies]]
        json = { name = "Ana", seats = 1, plans = ["gold"] }
    "#;
    let project = Project::new(&[("tenon.toml", settings)]);
    project.add_guest("extract").tenon(&["plugin", "add", "extract.wasm", "--grant", "model"]).expect(0);
    let fields = json!([
        {"name": "name", "required": true},
        {"name": "seats", "type": "integer"},
        {"name": "plans", "options": ["free", "pro"], "list": true},
    ]);
    let request =
        |text: &str| json!({"text": text, "fields": fields, "instructions": "Names keep their accents."});
    let extract = |code, text| node(&project, code, "extract/fields", &request(text), &[]);
    let whole = json!({"values": {"name": "Zoë", "seats": 40, "plans": ["pro"]}, "missing": []});
    assert_fields(&extract(0, "Zoë wants 40 seats"), json!({"handle": "default", "state.extracted": whole}));
    assert_fields(
        &extract(0, "some seats"),
        json!({"handle": "incomplete", "state.extracted.missing": ["name"]}),
    );
    assert_has(extract(1, "a plan that is no option")["error"]["message"].take(), &["plans"]);
    let nothing = json!({"values": {"name": null, "seats": null, "plans": []}, "missing": ["name"]});
    assert_eq!(result_of(&project, "extract/from_text", request("")), nothing);
    let twice = json!({"text": "x", "fields": [{"name": "a"}, {"name": "a"}]});
    assert_has(
        failure_of(&project, "extract/from_text", twice, "invalid_input"),
        &["two fields are named `a`"],
    );
}

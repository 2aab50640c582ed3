//! Files, packages and kept values, none of which passes through a prompt.

use std::fs;

use serde_json::json;

use super::{program, tenon};
use crate::agents::fixture::{Fixture, text};
use crate::support::{Project, assert_has};

const CSV: &str = "name,n\nquince,2\nmedlar,3\n";

fn chatting(settings: &str) -> Fixture {
    Fixture::new(&[("agents/a.yaml", settings), ("rows.csv", CSV)])
}

#[test]
fn a_later_turn_reads_an_earlier_attachment_and_returns_a_file() {
    let read_js = "const text = await (await files.read(attachments[0])).text();\nreturn {file: new File([text.toUpperCase()], 'up.csv')}";
    let read_python = "return {'file': File(files.read(attachments[0]).text.upper(), 'up.csv')}";
    for (language, code) in [("js", read_js), ("python", read_python)] {
        let fixture = chatting(&format!("code_mode: {language}"));
        tenon(&fixture, 0, &["chat", "a", "Here it is", "--attach", "rows.csv", "--thread", "t"]);
        let run = tenon(&fixture, 0, &["chat", "a", &program(code), "--thread", "t", "--out", "out"]);
        assert_eq!(
            fs::read_to_string(fixture.project.path().join("out/up.csv")).unwrap(),
            CSV.to_uppercase()
        );
        assert!(
            fixture.model.requests().iter().all(|request| !request.body.to_lowercase().contains("quince"))
        );
        assert_has(fixture.prompts()[0].user(), &["rows.csv", "25 bytes"]);
        tenon(&fixture, 0, &["replay", text(&run["run_id"])]);
        let first =
            if language == "js" { "return attachments[0].name" } else { "return attachments[0]['name']" };
        assert_eq!(tenon(&fixture, 0, &["chat", "a", &program(first), "--thread", "t"])["reply"], "rows.csv");
    }
}

#[test]
fn a_returned_image_is_shown_to_the_model() {
    let fixture = chatting("code_mode: true");
    fixture.chat(0, &program("return new File([Uint8Array.of(137, 80, 78, 71, 13, 10, 26, 10)], 'dot.png')"));
    assert_has(fixture.last_prompt().0.to_string(), &["data:image/png;base64,iVBORw0KGgo="]);
}

#[test]
fn values_stay_with_their_agent_and_thread_until_it_is_deleted() {
    let fixture = chatting("code_mode: true");
    fixture.write("agents/b.yaml", "code_mode: true");
    let kept = |agent: &str, thread: &str| {
        let message = program("return [kv.get('total', 0), kv.keys()]");
        tenon(&fixture, 0, &["chat", agent, &message, "--thread", thread])["reply"].clone()
    };
    fixture.chat(0, &program("kv.set('total', 5)"));
    assert_eq!([kept("a", "t"), kept("b", "t"), kept("a", "u")], [r#"[5,["total"]]"#, "[0,[]]", "[0,[]]"]);
    fixture.project.tenon(&["threads", "delete", "t"]).expect(0);
    assert_eq!(kept("a", "t"), "[0,[]]");
}

#[test]
fn a_program_imports_what_its_agent_lists_also_from_a_bundle() {
    let fixture = chatting("code_mode: {packages: [shout]}");
    fixture.write("package.json", r#"{"dependencies": {"shout": "1", "other": "1"}}"#);
    for name in ["shout", "other"] {
        fixture.write(&format!("node_modules/{name}/package.json"), &json!({ "name": name }).to_string());
        fixture
            .write(&format!("node_modules/{name}/index.js"), "module.exports = (text) => text.toUpperCase()");
    }
    let both = program("import shout from 'shout';\nreturn shout('a') + require('shout')('b')");
    assert_eq!(fixture.chat(0, &both)["reply"], "AB");
    assert_has(
        fixture.chat(0, &program("require('other')"))["reply"].clone(),
        &["cannot import `other`; import only `shout`"],
    );

    fixture.flow("id: a, type: agent, data: {agent_ref: a, output_key: reply}, next: end");
    fixture.project.tenon(&["export", "workflow", "w", "-o", "w.tenon"]).expect(0);
    fs::remove_dir_all(fixture.project.path().join("node_modules")).unwrap();
    fixture.settings("[bundles.w]\npath = 'w.tenon'\nmodel = true");
    fs::remove_file(fixture.project.path().join("workflows/w.yaml")).unwrap();
    assert_eq!(fixture.project.json(0, &["run", "w.tenon", &both])["reply"], "AB");
}

#[test]
fn a_python_program_imports_what_its_agent_lists() {
    let fixture = chatting("code_mode: {language: python, packages: [rates]}");
    fixture.write("lib/rates.py", "VAT = 19").write("lib/private.py", "KEY = 1");
    let reply = |code| tenon(&fixture, 0, &["chat", "a", &program(code)])["reply"].clone();
    assert_eq!(reply("import rates\nreturn rates.VAT"), "19");
    assert_has(reply("import private"), &["cannot import `private`; import only `rates`"]);
}

#[test]
fn the_data_analyst_answers_from_200_000_rows() {
    let project = Project::new(&[]);
    project.tenon(&["init", ".", "--template", "data-analyst"]).expect(0);
    let row =
        |n: usize| format!("2026-01-01,{},quince,{}.25\n", ["North", "South", "East", "West"][n % 4], n % 4);
    project.write(
        "big.csv",
        "date,region,product,amount\n".to_owned() + &(0..200_000).map(row).collect::<String>(),
    );
    let run = project
        .json(0, &["chat", "analyst", "Which region sold most?", "--attach", "big.csv", "--out", "charts"]);
    assert_has(run["reply"].clone(), &[r#"{"rows":200000,"best":"West","total":162500,"#]);
    assert_has(
        fs::read_to_string(project.path().join("charts/chart.svg")).unwrap(),
        &["<svg", ">West<", ">162500<"],
    );
    assert!(run["usage"]["prompt_tokens"].as_u64().unwrap() < 2000, "{run}");
}

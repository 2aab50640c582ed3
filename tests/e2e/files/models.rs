//! What a model is shown of attachments and of tools' files, and how it passes them on.

use serde_json::{Value, json};

use super::{SHOUT, copies_of, read};
use crate::agents::fixture::{Fixture, assert_fields, column};
use crate::agents::mcp::program;
use crate::agents::model::{Prompt, error};
use crate::support::{Response, assert_has};

const CHART: (&str, &str) =
    ("tools/chart.yaml", "body: 'return {chart: new File([\"PNG\"], \"chart.png\")}'");

/// Obeys the first message, and stops after one round of calls.
fn one_round(prompt: &Prompt) -> Response {
    if prompt.texts("tool").is_empty() { prompt.obey() } else { prompt.say("Done") }
}

fn images(prompt: &Prompt) -> Vec<&Value> {
    let parts = prompt.messages().iter().filter_map(|message| message["content"].as_array()).flatten();
    parts.filter_map(|part| part["image_url"].get("url")).collect()
}

#[test]
fn a_tool_s_image_reaches_the_model_the_thread_and_the_user() {
    let fixture = Fixture::with_model(&[CHART, ("agents/a.yaml", "tools: [chart]")], one_round);
    let run = fixture.project.json(0, &["chat", "a", "call chart {}", "--thread", "t", "--out", "out"]);
    assert_eq!(images(&fixture.last_prompt()), ["data:image/png;base64,UE5H"]);
    assert_eq!(
        (column(&run["files"], "name"), read(&fixture, "out/chart.png")),
        (json!(["chart.png"]), "PNG".into())
    );
    fixture.assert_replays(&run);
    fixture.project.json(0, &["runs", "prune"]);
    assert_eq!(fixture.chat(0, "Again")["files"], json!(null));
    assert_eq!(images(&fixture.last_prompt()), ["data:image/png;base64,UE5H"]);
}

#[test]
fn a_model_that_refuses_images_is_told_of_them() {
    let blind = |prompt: &Prompt| match images(prompt).is_empty() {
        true => one_round(prompt),
        false => error(400, "invalid_request_error", "unknown variant `image_url`, expected `text`"),
    };
    let fixture = Fixture::with_model(&[CHART], blind);
    let run = fixture.agent("tools: [chart]").run(0, "call chart {}");
    assert_has(fixture.last_prompt().results()[0], &["\"chart.png\", image/png, 3 bytes, cannot be shown"]);
    assert_has(run["warnings"][0]["message"].clone(), &["refused the files"]);
}

#[test]
fn an_mcp_server_s_image_is_a_file() {
    let fixture = Fixture::with_model(&[("notes/dot.png", "a picture")], one_round);
    let [everything, files] = ["mcp-server-everything", "mcp-server-filesystem"].map(program);
    fixture.settings(&format!(
        "[mcp.all]\ncommand = '{everything}'\n[mcp.files]\ncommand = '{files}'\nargs = ['notes']"
    ));
    fixture.agent("tools: ['mcp:all:get-tiny-image', 'mcp:files:read_media_file']");
    let calls = "call get-tiny-image {}\ncall read_media_file {\"path\":\"dot.png\"}";
    let run = fixture.project.json(0, &["run", "w", calls, "--out", "out"]);
    let prompt = fixture.last_prompt();
    assert_has(images(&prompt)[0].clone(), &["data:image/png;base64,iVBOR"]);
    assert_eq!(images(&prompt)[1..], ["data:image/png;base64,YSBwaWN0dXJl"]);
    assert!(!prompt.texts("tool").concat().contains("iVBOR"));
    assert_eq!(["iVBOR", "YSBwaWN0dXJl"].map(|base64| copies_of(&fixture, base64)), [0, 0]);
    assert_eq!(read(&fixture, &format!("out/{}", run["files"][1]["name"].as_str().unwrap())), "a picture");
    fixture.assert_replays(&run);
}

#[test]
fn a_model_passes_files_to_tools_by_name_also_in_a_later_turn() {
    let fixture = Fixture::new(&[
        SHOUT,
        ("note.txt", "milk"),
        ("agents/a.yaml", "{tools: [shout], require_tool_approval: true}"),
    ]);
    fixture.project.json(0, &["chat", "a", "Keep this", "--thread", "t", "--attach", "note.txt"]);
    assert_fields(fixture.last_prompt().tool("shout"), json!({"parameters.properties.file.type": "string"}));
    assert_has(
        fixture.chat(0, r#"call shout {"file":"note.text"}"#)["reply"].clone(),
        &["did you mean `note.txt`"],
    );

    let paused =
        fixture.chat(3, "call shout {\"file\":\"note.txt\"}\n\ncall shout {\"file\":\"loud/note.txt\"}");
    assert_fields(&paused, json!({"pauses.0.pending_tools.0.arguments.file.mime_type": "text/plain"}));
    let run = fixture.resume(0, &fixture.resume(3, &paused, &["--approve"]), &["--approve"]);
    assert_has(run["reply"].clone(), &["<file name=\"loud/loud/note.txt\">\nMILK"]);
    fixture.assert_replays(&run);
}

#[test]
fn a_file_that_cannot_be_shown_is_described() {
    let fixture =
        Fixture::new(&[SHOUT, ("run.exe", "MZ\0"), ("clip.mp4", "MP4"), ("Makefile", "all: build")]);
    fixture.project.write("big.txt", "x".repeat((10 << 20) + 1)).write("long.md", "word ".repeat(20_000));
    fixture
        .project
        .write("latin.csv", b"caf\xe9")
        .write("wide.txt", b"\xff\xfec\0a\0f\0\xe9\0")
        .write("bad.docx", "PK");
    fixture.agent("").settings("[providers.openai.context_windows]\n'*' = 8000");
    for (file, shown, is_warned) in [
        ("run.exe", "\"run.exe\", application/octet-stream, 3 bytes, cannot be shown", true),
        ("clip.mp4", "\"clip.mp4\", video/mp4, 3 bytes, cannot be shown", true),
        ("big.txt", "\"big.txt\", text/plain, 10485761 bytes, is too large", true),
        ("long.md", "100000 bytes, is too large", true),
        ("latin.csv", "4 bytes, is not UTF-8", true),
        ("bad.docx", "not a readable Office document", true),
        ("Makefile", "\nall: build\n", false),
        ("wide.txt", "\ncafé\n", false),
    ] {
        let run = fixture.project.json(0, &["run", "w", "Look", "--attach", file]);
        assert_has(fixture.last_prompt().user(), &[shown]);
        assert_eq!(run["warnings"].to_string().contains(file), is_warned, "{run}");
    }
}

#[test]
fn word_and_excel_attachments_are_shown_as_text() {
    let samples = crate::support::repository().join("host/knowledge/tests/samples");
    let [word, excel] = ["leave.docx", "prices.xlsx"].map(|name| samples.join(name).display().to_string());
    let fixture = Fixture::new(&[]);
    fixture.agent("").project.json(0, &["run", "w", "Look", "--attach", &word, "--attach", &excel]);
    assert_has(
        fixture.last_prompt().user(),
        &["<file name=\"leave.docx\">", "# Leave", "| Wheelbarrow | 89.5 |"],
    );
}

#[test]
fn a_guest_shows_a_file_to_a_model() {
    let body =
        "body: 'return await host.model({prompt: \"Look\", attachments: [new File([\"PNG\"], \"a.png\")]})'";
    let fixture = Fixture::new(&[("tools/t.yaml", body)]);
    fixture.settings("[grants.t]\nmodel = true").project.json(0, &["tool", "call", "t"]);
    assert_eq!(images(&fixture.last_prompt()), ["data:image/png;base64,UE5H"]);
}

#[test]
fn an_optional_string_with_the_format_file_stays_a_string() {
    let tool = "input_schema: {type: object, properties: {path: {type: [string, 'null'], format: file}}}
body: return 'got ' + input.path";
    let fixture = Fixture::new(&[("tools/t.yaml", tool)]);
    let run = fixture.agent("tools: [t]").run(0, r#"call t {"path":"a.txt"}"#);
    assert_has(run["reply"].clone(), &["got a.txt"]);
}

#[test]
fn a_fork_has_the_files_of_the_agents_whose_steps_it_keeps() {
    let fixture = Fixture::with_model(&[CHART], one_round);
    fixture.flow(
        "id: a, type: agent, data: {output_key: reply, tools: [chart]}, next: b
        id: b, type: set_state, data: {key: x, value: 1}, next: end",
    );
    let run = fixture.run(0, "call chart {}");
    let id = run["run_id"].as_str().unwrap();
    let fork = fixture.project.json(0, &["runs", "fork", id, "--from", "3"]);
    assert_eq!(column(&fork["files"], "name"), json!(["chart.png"]));
    fixture.resume(0, &fork, &["--out", "out"]);
    assert_eq!(read(&fixture, "out/chart.png"), "PNG");
}

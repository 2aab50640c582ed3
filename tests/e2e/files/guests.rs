//! Reading and making files in bodies, and saving them with `--out`.

use std::fs;

use serde_json::json;

use super::{SHOUT, copies_of, read};
use crate::agents::fixture::{Fixture, assert_fields, column, text};
use crate::bodies::python::with_python;
use crate::support::assert_has;

const SHOUTS: &str = "id: a, type: tool, data: {tool_ref: shout}, next: end";

#[test]
fn content_is_stored_once_and_lasts_as_long_as_its_run() {
    let fixture = Fixture::new(&[SHOUT, ("note.txt", "buy more milk")]);
    let run = fixture.flow(SHOUTS).project.json(0, &["run", "w", "--attach", "note.txt", "--out", "out"]);
    let entry = &run["state"]["tool_result"]["result"];
    assert_fields(entry, json!({"type": "document", "mime_type": "text/plain", "name": "loud/note.txt"}));
    assert_eq!((&run["files"], read(&fixture, "out/note.txt")), (&json!([entry]), "BUY MORE MILK".into()));
    assert_eq!(["buy more milk", "BUY MORE MILK"].map(|text| copies_of(&fixture, text)), [1, 1]);
    fixture.assert_replays(&run);

    fixture.project.json(0, &["runs", "export", text(&run["run_id"]), "-o", "run.jsonl"]);
    fixture.project.json(0, &["runs", "backup", "backup.tenon"]);
    fixture.project.json(0, &["runs", "prune"]);
    assert_eq!(["buy more milk", "BUY MORE MILK"].map(|text| copies_of(&fixture, text)), [0, 0]);
    assert_eq!(fixture.project.json(0, &["replay", "run.jsonl"])["difference"], json!(null));

    fs::remove_dir_all(fixture.project.path().join(".tenon")).unwrap();
    fixture.project.json(0, &["runs", "restore", "backup.tenon"]);
    fixture.resume(0, &run, &["--out", "again"]);
    assert_eq!(read(&fixture, "again/note.txt"), "BUY MORE MILK");
}

#[test]
fn a_resumed_call_and_a_fork_read_the_same_bytes() {
    let body = "const made = new Blob([crypto.randomUUID()], {type: 'text/plain'});
        state.set('made', made);
        const before = await (await files.read(state.get('attachments.0'))).text();
        await host.ask('Go on?');
        const again = await (await files.read(state.get('made'))).text();
        state.set('reply', `${before} ${again === await made.text()}`);";
    let check = "state.set('size', (await files.read(state.get('made'))).size)";
    let fixture = Fixture::new(&[("note.txt", "first")]);
    for (name, body) in [("n", body), ("check", check)] {
        fixture.write(&format!("nodes/{name}.json"), &json!({ "body": body }).to_string());
    }
    fixture.flow("id: a, type: n, next: b\nid: b, type: check, next: end");
    let paused = fixture.project.json(3, &["run", "w", "--attach", "note.txt"]);
    fixture.write("note.txt", "second").project.json(0, &["runs", "prune"]);
    let run = fixture.resume(0, &paused, &["yes"]);
    assert_fields(&run, json!({"reply": "first true", "state.size": 36, "files.0.name": "file.txt"}));
    fixture.assert_replays(&run);
    let fork = fixture.project.json(0, &["runs", "fork", text(&run["run_id"]), "--from", "3"]);
    assert_eq!((&fork["state"]["size"], &fork["files"]), (&json!(36), &run["files"]));
}

#[test]
fn a_file_that_is_sent_on_stays_out_of_the_journal() {
    let body = "const form = new FormData();
        form.append('file', await files.read(context.get('attachments.0')));
        return (await fetch('$SHOP/upload', {method: 'POST', body: form})).text();";
    let fixture = Fixture::new(&[("memo.wav", "RIFF a private memo")]);
    fixture
        .write("tools/send.json", &json!({ "body": body }).to_string())
        .settings("[grants.send]\nhttp = ['$SHOP']");
    fixture.flow("id: a, type: tool, data: {tool_ref: send}, next: end");
    let run = fixture.project.json(0, &["run", "w", "--attach", "memo.wav"]);
    assert_has(
        &*fixture.shop.requests()[0].body,
        &["filename=\"memo.wav\"", "audio/wav", "RIFF a private memo"],
    );
    assert_eq!(copies_of(&fixture, "a private memo"), 1);
    fixture.assert_replays(&run);
}

#[test]
fn out_keeps_names_within_its_folder_and_replaces_nothing() {
    let body = "body: return input.names.map((name, n) => new File([String(n)], name))";
    let fixture = Fixture::new(&[("tools/t.yaml", body), ("out/taken.txt", "mine"), ("target", "mine")]);
    std::os::unix::fs::symlink("../target", fixture.project.path().join("out/link")).unwrap();
    let input = json!({"names": ["../../up.txt", "/etc/a\\b.csv", "taken.txt", ".env", "..", "link", "a\u{1b}[2J", "up.txt"]});
    for _ in 0..2 {
        fixture.project.json(0, &["tool", "call", "t", &input.to_string(), "--out", "out"]);
    }
    let saved = ["up.txt", "b.csv", "taken-2.txt", "_.env", "file", "link-2", "a_[2J", "up-2.txt"];
    for (number, name) in saved.iter().enumerate() {
        assert_eq!(read(&fixture, &format!("out/{name}")), number.to_string());
    }
    assert_eq!(fs::read_dir(fixture.project.path().join("out")).unwrap().count(), saved.len() + 2);
    assert_eq!([read(&fixture, "out/taken.txt"), read(&fixture, "target")], ["mine", "mine"]);
    assert_has(
        fixture.project.tenon(&["tool", "call", "t", &input.to_string()]).expect(0).stderr,
        &["8 files", "--out"],
    );
}

#[test]
fn a_file_of_100_mb_reaches_a_tool_and_a_larger_one_is_refused() {
    let size = "body: return (await files.read(context.get('attachments.0'))).size";
    let fixture = Fixture::new(&[("tools/size.yaml", size)]);
    let file = fs::File::create(fixture.project.path().join("disk.img")).unwrap();
    fixture.flow("id: a, type: tool, data: {tool_ref: size}, next: end");
    let run = |code| fixture.project.json(code, &["run", "w", "--attach", "disk.img"]);
    file.set_len((100 << 20) + 1).unwrap();
    assert_has(run(2)["error"]["message"].clone(), &["disk.img", "100 MB"]);
    file.set_len(100 << 20).unwrap();
    fixture.settings("[limits.size]\nmemory_mb = 64");
    assert_has(run(1)["error"]["message"].clone(), &["disk.img", "memory_mb"]);
    fixture.settings("[limits.size]\nmemory_mb = 256");
    assert_eq!(run(0)["state"]["tool_result"]["result"], 100 << 20);
}

#[test]
fn python_bodies_read_and_make_files() {
    let body = "import io, zipfile
note = files.read(context.get('attachments.0'))
archive = File(name='all.zip')
with zipfile.ZipFile(archive, 'w') as zipped:
    zipped.writestr(note.name, note.read())
with File(name='closed.txt') as closed:
    closed.write(zipfile.ZipFile(io.BytesIO(archive.content)).read('note.txt').upper())
return [archive, closed, File(note.text, 'copy.md'), note]";
    let fixture = Fixture::new(&[("note.txt", "buy milk")]);
    with_python(&fixture.project, &[]);
    fixture.write("tools/shout.json", &json!({ "language": "python", "body": body }).to_string());
    let run = fixture.flow(SHOUTS).project.json(0, &["run", "w", "--attach", "note.txt", "--out", "out"]);
    assert_eq!(
        column(&run["files"], "mime_type"),
        json!(["application/zip", "text/plain", "text/markdown", "text/plain"])
    );
    assert_eq!([read(&fixture, "out/closed.txt"), read(&fixture, "out/copy.md")], ["BUY MILK", "buy milk"]);
    fixture.assert_replays(&run);
}

#[test]
fn a_post_is_not_sent_again_after_an_edit_that_reads_a_file() {
    let fixture = Fixture::new(&[("note.txt", "milk")]);
    let write = |before: &str, after: &str| {
        let body =
            format!("{before}; await fetch('$SHOP/charge', {{method: 'POST', body: 'ten euros'}}); {after}");
        fixture.write("tools/t.json", &json!({ "body": body }).to_string());
    };
    write("", "throw new Error('late')");
    fixture
        .settings("[grants.t]\nhttp = ['$SHOP']")
        .flow("id: a, type: tool, data: {tool_ref: t}, next: end");
    let failed = fixture.project.json(1, &["run", "w", "--attach", "note.txt"]);
    write("await files.read(context.get('attachments.0'))", "return 1");
    fixture.resume(0, &failed, &["--latest"]);
    assert_eq!(fixture.shop.requests().len(), 1);
}

//! `dirs` grants in bodies.

use serde_json::{Value, json};

use super::read;
use crate::agents::fixture::Fixture;
use crate::support::assert_has;

fn with_body(body: &str) -> Fixture {
    let fixture = Fixture::new(&[("in/a.txt", "é"), ("in/deep/b.txt", "b"), ("out/old.txt", "old")]);
    fixture.write("tools/t.json", &json!({ "body": body }).to_string());
    fixture.settings("[grants.t]\ndirs = ['in', { path = 'out', write = true }]");
    fixture
}

fn call(fixture: &Fixture, code: i32) -> Value {
    fixture.project.json(code, &["tool", "call", "t"])
}

#[test]
fn node_fs_works_in_the_granted_folders() {
    let fixture = with_body(
        "import fs from 'node:fs';
        import { mkdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
        const codeOf = (work) => { try { work(); } catch (error) { return error.code; } };
        await mkdir('out/x/y', { recursive: true });
        await writeFile('out/x/y/z.bin', new Uint8Array([0, 255]));
        fs.appendFileSync('/out/old.txt', await readFile('in/a.txt', 'utf8'));
        fs.renameSync('out/old.txt', 'out/new.txt');
        const seen = [fs.readFileSync('out/x/y/z.bin').toString('hex'), (await stat('in/a.txt')).size];
        await rm('out/x', { recursive: true });
        seen.push(await new Promise((resolve) => fs.readFile('in/deep/b.txt', 'utf8', (_, text) => resolve(text))));
        return [
          seen, fs.readdirSync('in', { recursive: true }), fs.readdirSync('out', { withFileTypes: true }).map((it) => it.isFile()),
          ['in', 'out/x', 'tenon.toml'].map((path) => fs.existsSync(path)),
          codeOf(() => fs.readFileSync('in/none')), codeOf(() => fs.writeFileSync('out/new.txt', '', { flag: 'wx' })),
          codeOf(() => fs.writeFileSync('in/a.txt', '')), codeOf(() => fs.readFileSync('in/../tenon.toml')),
        ];",
    );
    let expected = json!([
        ["00ff", 2, "b"],
        ["a.txt", "deep", "deep/b.txt"],
        [true],
        [true, false, false],
        "ENOENT",
        "EEXIST",
        "EACCES",
        "EACCES",
    ]);
    assert_eq!(call(&fixture, 0)["result"], expected);
    assert_eq!([read(&fixture, "out/new.txt"), read(&fixture, "in/a.txt")], ["oldé", "é"]);
}

#[test]
fn a_resumed_body_sees_what_it_read_and_appends_once() {
    let fixture = with_body(
        "import fs from 'node:fs';
        const text = fs.readFileSync('in/a.txt', 'utf8');
        fs.appendFileSync('out/old.txt', '+');
        return text + await host.ask('More?');",
    );
    let paused = call(&fixture, 3);
    fixture.write("in/a.txt", "changed");
    assert_eq!(fixture.resume(0, &paused, &["!"])["state"]["result"], "é!");
    assert_eq!(read(&fixture, "out/old.txt"), "old+");
}

#[test]
fn a_denial_names_the_grant_that_is_missing() {
    let fixture = with_body("import fs from 'node:fs';\nreturn fs.writeFileSync('in/c.txt', 'c')");
    assert_has(call(&fixture, 1)["error"].to_string(), &["denied", "write = true"]);
    assert_has(call(fixture.settings(""), 1)["error"].to_string(), &["denied", "`dirs"]);
}

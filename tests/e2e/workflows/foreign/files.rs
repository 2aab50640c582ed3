//! `dirs` grants, as a Go command meets them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde::Deserialize;
use serde_json::json;
use tenon_access::{Grant, Needs};

use super::super::{assert_fields, body, flow, run};
use super::{ERRANDS, done, errands, failed, steps};
use crate::support::{CommandOutput, Project, assert_has, wait_until};

const IN_AND_OUT: &str = "[grants.go]\ndirs = ['in', { path = 'out', write = true }]\n";

fn with_folders(settings: &str) -> Project {
    let project = errands(settings);
    project.write("in/a.txt", "alpha").write("out/b.txt", "beta").write("private/canary.txt", "canary");
    project
}

fn content(project: &Project, file: &str) -> Option<String> {
    fs::read_to_string(project.path().join(file)).ok()
}

/// Tries them all in one call.
#[track_caller]
fn assert_all_fail(project: &Project, errands: &[impl AsRef<str>]) {
    let tries: Vec<_> = errands.iter().map(|errand| format!("try {}", errand.as_ref())).collect();
    let results = done(project, &tries.iter().map(String::as_str).collect::<Vec<_>>());
    for (errand, result) in tries.iter().zip(results.as_array().unwrap()) {
        assert!(result.as_str().is_some_and(|text| text.starts_with("failed: ")), "{errand} gave {result}");
    }
}

#[test]
fn a_refusal_names_the_line_that_would_grant_the_folder() {
    let project = with_folders("");
    assert_has(
        failed(&project, "read in/a.txt", "denied"),
        &["under [grants.go] in tenon.toml: dirs = [\"in\"]"],
    );
    assert_eq!(done(&project, &["list /"]), json!([[]]));

    project.write("tenon.toml", format!("{ERRANDS}[grants.go]\ndirs = [\"in\", \"gone\"]"));
    assert_eq!(
        done(&project, &["read in/a.txt", "size /in/a.txt", "list ."]),
        json!(["alpha", 5, ["gone", "in"]])
    );
    assert_has(failed(&project, "write in/a.txt x", "denied"), &["dirs = [{ path = \"in\", write = true }]"]);
    assert_has(failed(&project, "read in/none.txt", "guest_error"), &["No such file"]);
    assert_has(failed(&project, "read gone/a.txt", "config"), &["\"gone\", which is not a folder"]);
}

#[test]
fn needs_and_grants_of_folders_are_checked() {
    let needs = Needs::deserialize(json!({"dirs": ["in", {"path": "/out/logs", "write": true}]})).unwrap();
    let name = tenon_base::Owner::Project.qualify("t");
    let [unmet] = &needs.unmet(&name, &Grant::deserialize(json!({"dirs": ["."]})).unwrap())[..] else {
        panic!()
    };
    assert_has(&*unmet.what, &["to write in the folder \"/out/logs\""]);
    assert_has(&*unmet.remedy, &["{ path = \"out/logs\", write = true }"]);
    let project = with_folders(IN_AND_OUT);
    assert!(!project.tenon(&["check"]).expect(0).stderr.contains("dirs"));
    project.write("tenon.toml", "[grants.t]\ndirs = [{ path = 'in', writable = true }]");
    assert_has(project.tenon(&["check"]).expect(2).stderr, &["no setting `writable`"]);
}

#[test]
fn a_granted_folder_is_an_ordinary_one() {
    let project = with_folders("[grants.go]\ndirs = [{ path = 'out', as = '/work/here', write = true }]");
    fs::set_permissions(project.path().join("out/b.txt"), fs::Permissions::from_mode(0o640)).unwrap();
    let errands = [
        "mkdir /work/here/x/y",
        "write /work/here/x/y/new one",
        "append /work/here/x/y/new two",
        "rename /work/here/x /work/here/z",
        "truncate /work/here/z/y/new 5",
        "read /work/here/z/y/new",
        "write /work/here/junk 1",
        "try create /work/here/junk 2",
        "remove /work/here/junk",
        "patch /work/here/b.txt 3 ter",
        "size /work/here/b.txt",
        "patch /work/here/b.txt 0 m",
        "list /work",
        "list /work/here",
    ];
    assert_fields(
        &done(&project, &errands),
        json!({"5": "onetw", "7": "failed: open /work/here/junk: File exists", "10": 6, "12": ["here"], "13": ["b.txt", "z"]}),
    );
    assert_eq!(content(&project, "out/z/y/new").unwrap(), "onetw");
    assert_eq!(content(&project, "out/b.txt").unwrap(), "metter");
    assert_eq!(fs::metadata(project.path().join("out/b.txt")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(done(&project, &["remove /work/here/z", "list /work/here"])[1], json!(["b.txt"]));
}

#[test]
fn nothing_outside_or_read_only_is_touched() {
    let project = with_folders(IN_AND_OUT);
    let at = |path| project.path().join(path);
    symlink("../private/canary.txt", at("out/to-file")).unwrap();
    symlink("../private/new.txt", at("out/dangling")).unwrap();
    symlink(at("private"), at("out/to-folder")).unwrap();
    fs::hard_link(at("in/a.txt"), at("out/hard")).unwrap();
    assert!(Command::new("mkfifo").arg(at("out/pipe")).status().unwrap().success());
    let mut errands = ["in/a.txt", "out/../in/a.txt", "out/hard", "out/to-file", "out/to-folder/canary.txt"]
        .map(|path| {
            ["write @ x", "append @ x", "patch @ 0 x", "truncate @ 0"].map(|it| it.replace('@', path))
        })
        .concat();
    errands.extend(
        [
            "read out/../private/canary.txt",
            "read ../../private/canary.txt",
            "read out/to-file",
            "read out/to-folder/canary.txt",
            "read out/pipe",
            "list out/to-folder",
            "size private/canary.txt",
            "write out/dangling x",
            "mkdir in/new",
            "remove in/a.txt",
            "rename in/a.txt out/taken",
            "rename out/b.txt in/a.txt",
            "rename out/b.txt out/to-folder/canary.txt",
            "rename out elsewhere",
            "symlink ../private out/made",
            "link in/a.txt out/made",
        ]
        .map(str::to_owned),
    );
    assert_all_fail(&project, &errands);
    assert_has(failed(&project, "read out/to-file", "denied"), &["symbolic link"]);
    let left = ["in/a.txt", "private/canary.txt", "private/new.txt"].map(|file| content(&project, file));
    assert_eq!(json!(left), json!(["alpha", "canary", null]));

    let granted = ["write out/b.txt x", "append out/b.txt y", "patch out/b.txt 0 z", "truncate out/b.txt 1"];
    done(&project, &granted);
    assert_eq!(done(&project, &["read out/b.txt", "read in/a.txt"]), json!(["z", "alpha"]));
}

#[test]
fn a_read_only_folder_stays_so_within_a_writable_one() {
    let project = with_folders("[grants.go]\ndirs = ['in/deep', { path = '.', as = '/all', write = true }]");
    project.write("in/deep/c.txt", "gamma");
    assert_all_fail(
        &project,
        &["write /all/in/deep/c.txt x", "write /all/in/deep/new x", "rename /all/in /all/moved"],
    );
    assert_eq!(done(&project, &["write /all/in/a.txt x", "read /all/in/deep/c.txt"]), json!([null, "gamma"]));
}

#[test]
fn no_grant_reaches_what_is_tenons() {
    let outer = errands("");
    let settings = "[plugins.go]\npath = '../errands.wasm'\n[grants.go]\ndirs = [\
        { path = '..', as = '/', write = true }, { path = '.tenon/store', as = '/store' }]";
    outer.write("app/tenon.toml", settings).write("app/notes.txt", "notes").write("app/lib/t.js", "return 1");
    outer.write("app/tools/t.yaml", "source: ../lib/t.js").write("other/tenon.toml", "");
    outer.write("other/tools/t.yaml", "body: return 1").write("other/.env.local", "KEY=1");
    fs::hard_link(outer.path().join("app/tenon.toml"), outer.path().join("app/twin")).unwrap();
    let tenon = |arguments: &[&str]| {
        CommandOutput::from(outer.command(&[&["-C", "app", "--json"], arguments].concat()).output().unwrap())
            .expect(0)
            .json()
    };
    tenon(&["var", "set", "KEY", "--generic", "value"]);
    let call =
        |errands: &[&str]| tenon(&["tool", "call", "go/run", &steps(errands).to_string()])["result"].take();

    assert_eq!(call(&["list app", "read app/notes.txt"]), json!([["lib", "notes.txt", "twin"], "notes"]));
    for file in ["app/.tenon/vault", ".config/tenon/vault.key", "app/.tenon/store"] {
        assert!(outer.path().join(file).exists(), "{file}");
    }
    let tries = [
        "try read app/tenon.toml",
        "try read app/twin",
        "try read app/.tenon/vault",
        "try read .config/tenon/vault.key",
        "try read app/tools/t.yaml",
        "try read app/lib/t.js",
        "try read other/tenon.toml",
        "try read other/.env.local",
        "try write other/tools/t.yaml x",
        "try write errands.wasm.sig x",
        "try list app/.tenon/store",
        "try list /store",
        "try write app/tenon.lock x",
        "try write app/TENON.TOML x",
        "try write errands.wasm x",
        "try mkdir app/workflows",
        "try rename app/notes.txt app/tenon.toml",
        "try rename app moved",
        "try rename app/lib app/moved",
        "try rename .config moved",
    ];
    for (errand, result) in tries.iter().zip(call(&tries).as_array().unwrap()) {
        assert!(
            result.as_str().is_some_and(|text| text.ends_with("Permission denied")),
            "{errand} gave {result}"
        );
    }
    assert_eq!(content(&outer, "app/tenon.toml").unwrap(), settings);
}

#[test]
fn files_are_bounded() {
    let project = with_folders(&format!("{IN_AND_OUT}[limits.go]\nmemory_mb = 64"));
    fs::File::create(project.path().join("in/large")).unwrap().set_len(17 << 20).unwrap();
    assert_has(failed(&project, "read in/large", "output_limit"), &["\"/in/large\" is larger than 16 MB"]);
    assert_has(failed(&project, "patch out/b.txt 1000000000000 x", "output_limit"), &["16 MB"]);
    assert_has(failed(&project, "truncate out/b.txt 1000000000000", "output_limit"), &["16 MB"]);
    assert_eq!(content(&project, "out/b.txt").unwrap(), "beta");
    assert_eq!(done(&project, &["truncate out/b.txt 6", "read out/b.txt"])[1], "beta\0\0");
}

/// The first attempt fails after its write, and the second finds what it lacked.
#[test]
fn a_resumed_call_sees_what_it_saw_and_writes_once() {
    let project = with_folders(IN_AND_OUT);
    let input = steps(&["read in/a.txt", "append out/b.txt +", "read in/late.txt"]);
    let node = format!(
        "id: a, type: tool, data: {{tool_class: go/run, parameters: {input}, output_key: out}}, next: end"
    );
    project.write("workflows/w.yaml", flow(&node));
    let id = run(&project, 1, json!({}))["run_id"].as_str().unwrap().to_owned();
    project.write("in/a.txt", "changed").write("in/late.txt", "late");
    let expected = json!(["alpha", null, "late"]);
    assert_eq!(project.json(0, &["resume", &id])["state"]["out"], expected);
    assert_eq!(content(&project, "out/b.txt").unwrap(), "beta+");
    assert_has(
        project.tenon(&["runs", "show", &id]).stdout,
        &["file.read \"/in/a.txt\"", "file.append \"/out/b.txt\""],
    );

    fs::remove_dir_all(project.path().join("in")).unwrap();
    assert_eq!(project.json(0, &["replay", &id])["state"]["out"], expected);
    assert_eq!(content(&project, "out/b.txt").unwrap(), "beta+");
}

#[test]
fn a_call_that_is_killed_goes_on_from_its_journal() {
    let project = with_folders(&format!("{IN_AND_OUT}[grants.t]\ntools = ['go/run']"));
    let input = steps(&[
        "read in/a.txt",
        "append out/b.txt +",
        "write out/seen yes",
        "await in/signal",
        "read in/a.txt",
    ]);
    project.write("tools/t.yaml", body(&format!("return host.tool('go/run', {input})")));
    project.write(
        "workflows/w.yaml",
        flow("id: a, type: tool, data: {tool_class: t, output_key: out}, next: end"),
    );
    let mut running = project.spawn(&["run", "w", "--id", "once"]);
    wait_until("it has written", || content(&project, "out/seen").as_deref() == Some("yes"));
    running.kill().and_then(|()| running.wait()).unwrap();

    project.write("in/a.txt", "changed").write("in/signal", "");
    let resumed = project.json(0, &["resume", "once"]);
    assert_eq!(resumed["state"]["out"], json!(["alpha", null, null, null, "changed"]));
    assert_eq!(content(&project, "out/b.txt").unwrap(), "beta+");
}

//! A refactoring is stopped at each of its files in turn.

use std::fs::{self, File};
use std::process::{Child, Command};

use super::{call, files, refused, shop, words};
use crate::support::{CommandOutput, Project, assert_has, wait_until};

/// Starts a refactoring, and holds it before its first step until the returned lock is dropped.
fn begin(project: &Project, line: &str) -> (Child, File) {
    let lock = File::open(project.path()).unwrap();
    lock.lock().unwrap();
    let child = project.spawn(&words(line));
    let records = || fs::read_dir(project.path().join(".tenon/refactorings")).into_iter().flatten().flatten();
    wait_until("the steps are stored", || {
        records().any(|it| it.path().extension().is_some_and(|it| it == "json"))
    });
    (child, lock)
}

#[test]
fn a_crash_at_any_file_is_undone_and_leaves_the_grant_with_its_tool() {
    let (project, _shop) = shop();
    let before = files(&project);
    let (rename, delete) = ("rename tool look find --yes", "delete tool look --yes");
    let stops = [
        (rename, "tenon.toml"),
        (rename, "workflows/ask.yaml"),
        (rename, "tools/look.yaml"),
        (delete, "tools/look.yaml"),
    ];
    for (calls, (line, file)) in (2..).zip(stops) {
        let (mut child, lock) = begin(&project, line);
        // Reading a pipe waits, and opening its other end returns once the reader has come.
        let path = project.path().join(file);
        fs::remove_file(&path).unwrap();
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        drop(lock);
        let _writer = File::options().write(true).open(&path).unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
        fs::remove_file(&path).unwrap();
        project.write(file, &before[file]);

        let left = files(&project);
        assert_ne!(left, before);
        for name in
            ["look", "find"].iter().filter(|name| left["tenon.toml"].contains(&format!("grants.{name}")))
        {
            assert_eq!(left[&format!("tools/{name}.yaml")], before["tools/look.yaml"]);
        }
        refused(&project, "delete workflow ask --yes", "was cut short");
        project.json(0, &["undo"]);
        assert_eq!(files(&project), before);
        assert_eq!(call(&project, "look"), format!("{calls} answered"));
    }
}

#[test]
fn an_edit_in_the_meantime_is_kept_and_the_rename_is_rolled_back() {
    let (project, _shop) = shop();
    let mut expected = files(&project);
    let (child, lock) = begin(&project, "rename tool look find --yes");
    expected.get_mut("workflows/ask.yaml").unwrap().push_str("# Edited.\n");
    project.write("workflows/ask.yaml", &expected["workflows/ask.yaml"]);
    drop(lock);
    let output = CommandOutput::from(child.wait_with_output().unwrap()).expect(2);
    assert_has(output.stderr, &["workflows/ask.yaml has changed"]);
    assert_eq!(files(&project), expected);
    assert_eq!(call(&project, "look"), "2 answered");
    refused(&project, "undo", "nothing to undo");
}

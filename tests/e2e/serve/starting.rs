//! Mistakes in setting a server up.

use super::fixture::{ASK, Served};
use crate::support::postgres::Postgres;
use crate::support::{Project, assert_has};

#[test]
fn a_server_that_could_store_no_run_does_not_start_unless_its_store_is_a_database() {
    // Unlike permissions, this stops root too.
    let project = Project::new(&[ASK, (".tenon", "not a folder")]);
    assert_has(project.tenon(&["serve", "--listen", "0"]).expect(1).stderr, &["cannot write to", ".tenon"]);
    let url = Postgres::shared().database();
    project.write("tenon.toml", format!("store = '{url}'"));
    assert_eq!(Served::start(&project, &[]).run("ask", "")["status"], "paused");
}

#[test]
fn serving_a_folder_that_is_no_project_is_warned_of() {
    let is_warned = |files| Served::start(&Project::new(files), &[]).stop().stderr.contains("no definitions");
    assert_eq!([is_warned(&[]), is_warned(&[ASK])], [true, false]);
}

#[test]
#[ignore = "needs root, to change the owner of a folder"]
fn root_is_warned_of_locking_out_the_user_who_serves() {
    let project = Project::new(&[(".tenon/.gitignore", "*")]);
    let add = |name| project.tenon(&["token", "add", name]).expect(0).stderr;
    assert!(!add("a").contains("warning"));
    std::os::unix::fs::chown(project.path().join(".tenon"), Some(7410), None).unwrap();
    assert_has(add("b"), &["user 7410 owns .tenon"]);
}

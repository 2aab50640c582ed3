//! The projects in `examples/`, each in a copy.

use std::fs;

use serde_json::json;

use super::{answer, wrapped};
use crate::support::{CommandOutput, Project, assert_has, repository};

fn expenses() -> Project {
    copy_of("expenses", &["statement.csv"])
}

fn copy_of(name: &str, files: &[&str]) -> Project {
    let (project, example) = (Project::new(&[]), repository().join("examples").join(name));
    let parts = ["workflows", "tools", "nodes"].iter().chain(files).map(|part| example.join(part));
    assert!(wrapped(&project, "cp", &["-R"]).args(parts).arg(".").status().unwrap().success());
    project
}

fn review(project: &Project, statement: &str) -> CommandOutput {
    project.write("given.csv", statement).tenon(&["run", "review", "--strict", "--message-file", "given.csv"])
}

#[test]
fn the_statement_is_totalled_and_flagged_however_it_was_saved() {
    let project = expenses();
    assert_eq!(project.json(0, &["check"])["problems"], json!([]));
    let statement = fs::read_to_string(project.path().join("statement.csv")).unwrap();
    let report = review(&project, &statement).expect(0).stdout;
    let findings = ["LIS-AMS: 1184.60, a large amount", "\"DE HAVEN\": 96.80, charged 2 times"];
    assert_has(&*report, &["24 charges, 2684.00 in all", "Travel       1808.90", "Meals         302.00"]);
    assert_has(&*report, &findings);
    let from_windows = format!("\u{feff}{}\r\n,,,\r\n", statement.replace('\n', "\r\n"));
    assert_eq!(review(&project, &from_windows).expect(0).stdout, report);
}

#[test]
fn other_statements_are_read_or_refused_with_the_cause() {
    let project = expenses();
    let european =
        review(&project, "Amount;Date;Description\n1.234,50;1.3.;Hotel\n-4,50;2.3.;Hotel").expect(0);
    assert_has(european.stdout, &["2 charges, 1230.00 in all"]);
    assert_has(
        review(&project, "date,description,amount\nd,Taxi,5").expect(0).stdout,
        &["Nothing needs a second look"],
    );
    for (statement, cause) in [
        ("", "--message-file"),
        ("date,description\nd,Taxi", "no \"amount\" column"),
        ("date,description,amount\nd,Taxi,five", "\"five\" is not an amount"),
    ] {
        assert_has(review(&project, statement).expect(1).stderr, &["tools/read_statement.js:", cause]);
    }
}

#[test]
fn the_map_reduce_node_counts_words() {
    let project = copy_of("fan-out", &[]);
    assert_eq!(project.json(0, &["check"])["problems"], json!([]));
    for (texts, total) in [
        (json!(["to be or not", "To be"]), json!({"to": 2, "be": 2, "or": 1, "not": 1})),
        (json!(vec!["constructor café"; 30]), json!({"constructor": 30, "café": 30})),
        (json!([""]), json!({})),
        (json!([]), json!({})),
    ] {
        let state = json!({ "texts": texts }).to_string();
        assert_eq!(
            project.json(0, &["run", "words", "--strict", "--state", &state])["state"]["total"],
            total
        );
    }
}

#[test]
fn the_race_node_takes_the_first_answer() {
    let project = copy_of("fan-out", &[]);
    for (person, handle) in [("Manager", "a"), ("Deputy", "b")] {
        let paused = project.json(3, &["run", "sign_off", "it", "--strict"]);
        let ended = answer(&project, 0, &paused, &format!("{person}, do you sign off it?"), "yes");
        assert_eq!(ended["state"]["winner"], json!({"handle": handle, "result": "yes"}));
        assert_eq!((&ended["reply"], &ended["pauses"]), (&json!("The answer is: yes"), &json!([])));
    }
}

#[test]
fn an_amount_is_never_guessed() {
    let project = expenses();
    for amount in ["0.125", "(5.00", "5.00)"] {
        assert_has(
            review(&project, &format!("date,description,amount\nd,Taxi,{amount}")).expect(1).stderr,
            &[amount],
        );
    }
}

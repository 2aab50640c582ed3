//! docs/security.md names the test behind each claim.

use std::collections::HashSet;
use std::fs;

use super::files_under;
use crate::support::repository;

#[test]
fn each_claim_cites_tests_that_exist() {
    let mut tests = HashSet::new();
    let files = ["host", "tests/e2e"].map(|folder| files_under(&repository().join(folder))).concat();
    for file in files.iter().filter(|file| file.extension().is_some_and(|ending| ending == "rs")) {
        let source = fs::read_to_string(file).unwrap();
        let marked = ["#[test]", "#[tokio::test"].iter().flat_map(|mark| source.split(mark).skip(1));
        tests.extend(marked.filter_map(|rest| Some(rest.split_once("fn ")?.1.split_once('(')?.0.to_owned())));
    }

    let manual = fs::read_to_string(repository().join("docs/security.md")).unwrap();
    let tables = manual.split("| Tests |\n|---|---|\n").skip(1);
    let claims: Vec<_> = tables.flat_map(|table| table.lines().take_while(|line| !line.is_empty())).collect();
    assert!(claims.len() > 20, "{claims:?}");
    for claim in claims {
        let cited = claim.trim_end_matches(" |").rsplit(" | ").next().unwrap();
        for name in cited.split(", ") {
            assert!(tests.contains(name.trim_matches('`')), "{name} is no test, in: {claim}");
        }
    }
}

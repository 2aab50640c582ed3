//! Word, Excel and PowerPoint files, which `samples/make.py` made.

use std::fs;

use crate::Fixture;

fn sample(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/samples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn with_samples(names: &[&str]) -> Fixture {
    let fixture = Fixture::new(&[]);
    names.iter().for_each(|name| fixture.write(name, sample(name)));
    fixture
}

#[tokio::test]
async fn documents_keep_their_structure_and_sheets_all_their_rows() {
    let fixture = with_samples(&["leave.docx", "prices.xlsx", "review.pptx"]);
    for (query, parts) in [
        (
            "sabbatical",
            &["# Leave", "A sabbatical lasts six months in Évora.", "- Ask your manager", "| 5 | 30 |"][..],
        ),
        ("wheelbarrow", &["Garden", "| Wheelbarrow | 89.5 | 2024-03-09 | 179 |"]),
        ("trowel", &["Trowel"]),
        ("harvest", &["Quarterly harvest"]),
    ] {
        let hits = fixture.search(query).await;
        assert!(
            parts.iter().all(|part| hits.first().is_some_and(|hit| hit.content.contains(part))),
            "{query}: {hits:#?}"
        );
    }
}

#[tokio::test]
async fn a_file_that_unpacks_to_too_much_or_is_damaged_is_skipped() {
    let fixture = with_samples(&["bomb.docx", "dense.xlsx", "echo.xlsx"]);
    fixture.write("cut.docx", &sample("leave.docx")[..2000]);
    let reason = "not a readable Office document";
    fixture
        .assert_skips(&["bomb.docx", "cut.docx", "dense.xlsx", "echo.xlsx"].map(|name| (name, reason)))
        .await;
}

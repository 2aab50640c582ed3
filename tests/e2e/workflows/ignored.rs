//! `check` points out settings and files that would silently have no effect.

use super::{flow, project};
use crate::support::{Project, assert_has};

fn saying(reply: &str) -> String {
    flow(&format!("id: say, type: stop, data: {{reply: {reply}}}"))
}

#[test]
fn folders_granted_to_a_guest_without_a_file_system_are_an_error() {
    let project = Project::new(&[("tenon.toml", "\n[grants.t]\ndirs = ['.']")]);
    project.write("tools/t.yaml", "type: webhook\nconfig: {url: 'https://example.com'}");
    assert_has(
        project.tenon(&["check"]).expect(2).stderr,
        &["tenon.toml:2", "`t` is granted `dirs`, but has no file"],
    );
    project.write("tools/t.yaml", "needs: {dirs: [in]}\nbody: return 1").tenon(&["check"]).expect(0);
}

#[test]
fn a_default_that_breaks_its_schema_is_an_error_in_every_kind_of_definition() {
    let schema = "{properties: {limit: {type: integer, default: ten}}}";
    for (file, text) in [
        ("tools/t.yaml", format!("input_schema: {schema}\nbody: return 1")),
        ("nodes/n.yaml", format!("config_schema: {schema}\nbody: return")),
        ("workflows/w.yaml", format!("input_schema: {schema}\n{}", saying("hello"))),
        ("agents/a.yaml", format!("output_schema: {schema}")),
        ("schemas/S.yaml", schema.to_owned()),
    ] {
        let refused = Project::new(&[(file, &text)]).tenon(&["check"]).expect(2).stderr;
        assert_has(refused, &[&format!("{file}:1"), "this default does not fit its schema", "\"ten\""]);
    }
}

#[test]
fn definitions_in_subfolders_are_pointed_out_and_other_files_are_not() {
    let files = [
        ("workflows/billing/eu/refund.yaml", &*saying("hello")),
        ("tools/crm/find.yml", "body: return 1"),
        ("tools/lib/rates.json", r#"{"EUR": 1}"#),
        ("tools/.old/find.yaml", "body: return 1"),
    ];
    let warned = project("id: say, type: stop", &files).tenon(&["check"]).expect(0).stderr;
    assert_has(&*warned, &[files[0].0, files[1].0, "directly into tools/"]);
    assert_eq!(warned.matches("in a subfolder is not read").count(), 2, "{warned}");
}

#[test]
fn a_misspelt_grant_of_a_bundle_is_pointed_out() {
    let nodes = "id: t, type: tool, data: {tool_ref: weather}, next: end";
    let project = project(nodes, &[("tools/weather.yaml", "body: return 1")]);
    project.json(0, &["export", "workflow", "w", "-o", "w.tenon"]);
    let check = |table: &str| {
        project.write("tenon.toml", format!("[bundles.review]\npath = 'w.tenon'\n{table}"));
        project.tenon(&["check"]).expect(0).stderr
    };
    for (table, said) in [
        ("[grants.'bundle:review/wether']", "did you mean `weather`?"),
        ("[limits.'bundle:review/wether']", "did you mean `weather`?"),
        ("[grants.'bundle:reveiw/weather']", "did you mean `review`?"),
        ("[grants.'bundle:review']", "`bundle:KEY/NAME`"),
    ] {
        assert_has(check(table), &[" tenon.toml:3", said]);
    }
    let warned =
        check(&format!("[grants.'bundle:review/weather']\n[grants.'bundle:{}/any']", "0f".repeat(16)));
    assert!(!warned.contains("tenon.toml"), "{warned}");
}

#[test]
fn the_projects_file_comes_before_one_in_the_working_folder() {
    let [here, there] = ["here", "there"].map(|reply| Project::new(&[("workflows/w.yaml", &saying(reply))]));
    for project in [&here, &there] {
        project.json(0, &["export", "workflow", "w", "-o", "w.tenon"]);
    }
    here.json(0, &["export", "workflow", "w", "-o", "only.tenon"]);
    for (file, reply) in
        [("w.tenon", "there"), ("workflows/w.yaml", "there"), ("./w.tenon", "here"), ("only.tenon", "here")]
    {
        assert_eq!(
            here.json(0, &["-C", there.path().to_str().unwrap(), "run", file])["reply"],
            reply,
            "{file}"
        );
    }
}

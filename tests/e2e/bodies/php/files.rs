//! PHP's own file functions, over granted folders and over memory.

use std::fs;

use serde_json::json;

use super::{assert_error, call, checks};
use crate::support::Project;

#[test]
fn file_functions_work_alike_in_a_granted_folder_and_in_memory() {
    let project = Project::new(&[("tenon.toml", "[grants.t]\ndirs = [{path = 'out', write = true}]")]);
    fs::create_dir(project.path().join("out")).unwrap();
    for root in ["/out", "/tmp"] {
        assert!(checks(&project, include_str!("files.php.txt"), &json!({ "root": root }).to_string()) > 40);
    }
    assert_eq!(fs::read_to_string(project.path().join("out/never-closed.txt")).unwrap(), "saved");
}

#[test]
fn a_refusal_keeps_its_kind_and_its_remedy() {
    let project = Project::new(&[("data/a.txt", "kept")]);
    let code = "return $input['function']('data/a.txt', ...$input['more']);";
    let refused = |function: &str, more: &[&str]| {
        let failed = call(&project, code, &json!({"function": function, "more": more}).to_string(), 1);
        assert_error(&failed, "denied", &["t.yaml:3", "tenon.toml"]);
    };
    refused("file_get_contents", &[]);
    refused("scandir", &[]);
    project.write("tenon.toml", "[grants.t]\ndirs = ['data']");
    refused("file_put_contents", &["changed"]);
    refused("unlink", &[]);
    assert_eq!(fs::read_to_string(project.path().join("data/a.txt")).unwrap(), "kept");
}

#[test]
fn a_file_is_read_from_its_entry_and_stored_from_the_result() {
    let code = "$stream = (new Tenon\\File(\"a,b\\n\", 'in.csv'))->open();
$entry = (new Tenon\\File(implode('+', fgetcsv($stream, escape: '')), 'sum.txt'))->entry();
return ['file' => new Tenon\\File(Tenon\\File::read($entry)->content . \"\\xff\", 'out.bin')];";
    let project = Project::new(&[("tools/t.yaml", &super::php(code))]);
    project.json(0, &["tool", "call", "t", "--out", "saved"]);
    assert_eq!(fs::read(project.path().join("saved/out.bin")).unwrap(), b"a+b\xff");
}

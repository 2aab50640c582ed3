use serde_json::json;
use tenon_store::{Durability, KvWrite, LocalStore, Store};

use super::{apply, call, files, mentions, refused, shop, words};
use crate::support::postgres::Postgres;
use crate::support::{CommandOutput, Project, assert_has};

#[test]
fn a_deleted_tool_leaves_nothing_to_inherit_and_comes_back_whole() {
    let (project, _shop) = shop();
    project.write("tenon.live.toml", "[grants.look]\nmodel = true\n");
    let before = files(&project);
    let plan = apply(&project, "delete tool look");
    assert_eq!(mentions(&plan), ["tenon.toml:4", "workflows/ask.yaml:4"]);
    let after = files(&project);
    assert_eq!(after["tenon.toml"], "# The shop.\ninvoke_hooks = []\n\n[limits.look]\ntimeout_ms = 20000\n");
    assert_eq!(after["tenon.live.toml"], "# No settings.\n");
    let id = project.json(0, &words("undo --list"))[0]["id"].as_str().unwrap().to_owned();

    project.write("tools/look.yaml", &before["tools/look.yaml"]);
    assert_eq!(call(&project, "look"), "1 refused");
    refused(&project, "undo", "is now the name of tools/look.yaml");
    apply(&project, "delete tool look");
    project.write("nodes/look.yaml", "body: return\n");
    refused(&project, &format!("undo {id}"), "is now the name of nodes/look.yaml");
    apply(&project, "delete node look");

    project.json(0, &["undo", &id]);
    assert_eq!(files(&project), before);
    assert_eq!(call(&project, "look"), "2 answered");
}

#[test]
fn a_grant_comes_back_into_settings_that_were_edited_since() {
    let (project, _shop) = shop();
    apply(&project, "delete tool look");
    let edited = files(&project)["tenon.toml"].clone() + "\n# Later.\n[grants.other]\nmodel = true\n";
    project.write("tenon.toml", format!("{edited}[grants.look]\nmodel = true\n"));
    refused(&project, "undo", "has changed since it was deleted");
    project.write("tenon.toml", &edited);
    project.json(0, &["undo"]);
    let parts =
        ["invoke_hooks = [\"look\"]", "# Later.\n[grants.other]\nmodel", "the key.\n[grants.look] # Stays"];
    assert_has(files(&project)["tenon.toml"].clone(), &parts);
    assert_eq!(call(&project, "look"), "2 answered");
}

#[test]
fn what_uses_an_alias_depends_on_it_too() {
    let project = Project::new(&[]);
    project
        .write("agents/clerk.yaml", "aliases: [seller]\n")
        .write("agents/boss.yaml", "\ntools: [agent:seller]\n");
    assert_eq!(
        mentions(&project.json(0, &words("delete agent clerk --dry-run"))["plan"]),
        ["agents/boss.yaml:2"]
    );
    assert_eq!(files(&project).len(), 2);
}

#[test]
fn a_deleted_credential_is_kept_encrypted_until_it_is_forgotten() {
    let (project, shop) = shop();
    assert_eq!(mentions(&apply(&project, "delete variable KEY")), ["tenon.toml:6"]);
    assert_eq!(project.json(0, &words("var list")), json!([]));
    let kept =
        || Vec::from_iter(std::fs::read_dir(project.path().join(".tenon/refactorings")).unwrap().flatten());
    let record = std::fs::read_to_string(kept()[0].path()).unwrap();
    assert!(!record.contains("secret") && !record.contains("736563726574"), "{record}");

    project.json(0, &words("var set KEY another"));
    refused(&project, "undo", "another variable");
    project.json(0, &words("var remove KEY"));
    project.json(0, &["undo"]);
    call(&project, "look");
    assert_eq!(shop.requests()[1].header("authorization"), Some("Bearer the-secret-key"));

    apply(&project, "delete variable KEY");
    project.json(0, &words("undo --forget"));
    assert!(kept().is_empty());
}

#[test]
fn a_grant_does_not_come_back_to_the_paused_code_of_a_later_tool() {
    let (project, _shop) = shop();
    let id = project.json(0, &words("delete tool look --yes"))["id"].as_str().unwrap().to_owned();
    project.write("tools/look.yaml", "body: return 1\n");
    project.json(3, &words("run ask --id later"));
    apply(&project, "delete tool look");
    refused(&project, &format!("undo {id}"), "unfinished runs, such as later");
}

#[test]
fn data_and_variables_follow_a_move_to_a_shared_store() {
    let project = Project::new(&[]);
    project.write("tools/count.yaml", "body: kv.set('n', kv.get('n', 0) + 1); return kv.get('n')\n");
    let store = Postgres::shared().database();
    let in_store = |store: &str, line: &str| {
        let mut command = project.command(&words(&format!("{line} --json")));
        command.env("TENON_STORE", store).env("TENON_VAULT_KEY", "ab".repeat(32));
        CommandOutput::from(command.output().unwrap()).expect(0).json()
    };
    let tenon = |line: &str| in_store(&store, line);
    for line in
        ["tool call count", "var set CITY Lyon --generic", "delete tool count --yes", "delete var CITY --yes"]
    {
        in_store("local", line);
    }
    for line in ["runs move", "undo", "undo"] {
        tenon(line);
    }
    for line in ["rename tool count tally", "rename var CITY TOWN", "delete tool tally", "delete var TOWN"] {
        tenon(&format!("{line} --yes"));
    }
    assert_eq!(tenon("var list"), json!([]));
    tenon("undo");
    tenon("undo");
    assert_eq!(tenon("var list"), json!([{ "name": "TOWN", "kind": "generic", "value": "Lyon" }]));
    assert_eq!(tenon("tool call tally")["result"], 2);
}

/// A tool whose data, `PERSONAL`, is in no journal.
fn with_personal_data() -> Project {
    let project = Project::new(&[]);
    project.write("tools/notes.yaml", "body: kv.set('name', 'PERSON' + 'AL')\n");
    call(&project, "notes");
    project.json(0, &words("runs prune --status completed"));
    assert!(is_on_disk(&project));
    project
}

fn is_on_disk(project: &Project) -> bool {
    let mut grep = std::process::Command::new("grep");
    grep.args(["-rq", "PERSONAL"]).arg(project.path()).status().unwrap().success()
}

#[test]
fn an_erased_definition_or_key_leaves_nothing_behind() {
    let project = with_personal_data();
    project.json(0, &words("var set KEY leaked"));
    apply(&project, "delete variable KEY --erase");
    apply(&project, "delete tool notes --erase");
    assert!(!is_on_disk(&project));
    refused(&project, "undo", "nothing to undo");
}

#[test]
fn kept_data_goes_with_a_backup_and_is_not_sought_in_another_store() {
    let project = with_personal_data();
    apply(&project, "delete tool notes");
    let backup = project.path().join(".backup");
    project.json(0, &["runs", "backup", backup.to_str().unwrap()]);
    std::fs::remove_dir_all(project.path().join(".tenon/store")).unwrap();
    refused(&project, "undo", "another store");
    refused(&project, "undo --forget", "another store");
    project.json(0, &["runs", "restore", backup.to_str().unwrap()]);
    std::fs::remove_file(backup).unwrap();
    project.json(0, &words("runs prune --status completed"));
    assert!(is_on_disk(&project));
    project.json(0, &words("undo --forget"));
    assert!(!is_on_disk(&project));
}

#[tokio::test(flavor = "multi_thread")]
async fn pruning_erases_expired_data_even_if_its_record_is_lost() {
    let project = with_personal_data();
    let id = project.json(0, &words("delete tool notes --yes"))["id"].take();
    std::fs::remove_dir_all(project.path().join(".tenon/refactorings")).unwrap();
    let store = LocalStore::open(project.path().join(".tenon/store"), "local");
    let long_ago = KvWrite::new("refactorings", id.as_str().unwrap(), Some(b"1".to_vec()));
    store.kv_put(long_ago, Durability::Disk).await.unwrap();
    store.close().await;
    project.json(0, &words("runs prune --status completed"));
    assert!(!is_on_disk(&project));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_library_deletes_for_good() {
    let (project, _shop) = shop();
    let opened = tenon::Project::open(project.path()).unwrap();
    let before = opened.definitions().get(tenon::Kind::Tool, "look").unwrap();
    opened.definitions().delete(tenon::Kind::Tool, "look", Some(&before.version)).await.unwrap();
    opened.close().await;
    refused(&project, "undo", "nothing to undo");
    project.write("tools/look.yaml", before.text);
    assert_eq!(call(&project, "look"), "1 refused");
}

#[test]
fn the_lists_that_gave_access_to_a_definition_lose_it_until_that_is_undone() {
    let settings = "[mcp_server]\nexpose = [\"tool:look\", \"workflow:look\", \"peek\"]\n\n\
                    [tenants.acme]\nshared = [\n  \"look\", # Ours.\n  \"workflow:look\", # Theirs.\n]\n\n\
                    [grants.caller]\ntools = [\"look\"]\n";
    let project = Project::new(&[]);
    project.write("tenon.toml", settings).write("tenon.live.toml", "submissions.shared = ['look']\n");
    project.write("tools/look.yaml", "aliases: [peek]\nbody: return 1\n");
    project.write("tools/caller.yaml", "body: return host.tool('look', {})\n");
    project.write("workflows/look.yaml", "nodes: [{id: start, type: start}]\n");
    let before = files(&project);
    assert_eq!(mentions(&apply(&project, "delete tool look")), ["tools/caller.yaml:1"]);
    let left = "[mcp_server]\nexpose = [\"workflow:look\"]\n\n\
                [tenants.acme]\nshared = [\n  \"workflow:look\", # Theirs.\n]\n\n\
                [grants.caller]\ntools = []\n";
    assert_eq!(files(&project)["tenon.toml"], left);
    assert_eq!(files(&project)["tenon.live.toml"], "submissions.shared = []\n");
    project.json(0, &words("undo --yes"));
    assert_eq!(files(&project), before);

    // The tool of the same name does not hold this back, and a later edit stays.
    apply(&project, "delete workflow look");
    let edited = files(&project)["tenon.toml"].replace("\"peek\"", "\"caller\"");
    assert!(!edited.contains("workflow:"), "{edited}");
    project.write("tenon.toml", edited);
    project.json(0, &["undo"]);
    assert_eq!(
        files(&project)["tenon.toml"],
        settings.replace("\"peek\"", "\"caller\"").replace(" # Theirs.", "")
    );
}

//! `plugin update`.

use serde_json::json;

use super::{assert_refused, count, courier, files, get, holding, keyed, last_key, service, text};
use crate::support::assert_has;

#[test]
fn an_update_shows_what_changed_and_a_paused_run_keeps_its_version() {
    let server = service();
    let project = holding(keyed("1.0.0", &server));
    project.json(0, &["plugin", "add", "c.wasm", "-y", "--credential", "API_KEY=the-secret"]);
    assert_has(project.tenon(&["plugin", "update"]).expect(0).stderr, &["courier is up to date"]);
    assert_eq!(count(&project, "courier"), 1);
    let old = project.json(3, &["tool", "call", "courier/ask"]);

    let (settings, before) =
        (text(&project, "tenon.toml"), files(project.write("c.wasm", keyed("2.0.0", &server)).path()));
    assert_has(
        project.tenon(&["plugin", "update", "--dry-run"]).expect(0).stderr,
        &["version: 1.0.0 -> 2.0.0"],
    );
    assert!(before == files(project.path()));
    project.json(0, &["plugin", "update", "courier"]);
    assert_eq!((text(&project, "tenon.toml"), count(&project, "courier")), (settings, json!(2)));
    let new = project.json(3, &["tool", "call", "courier/ask"]);
    for (paused, version) in [(old, "1.0.0 served"), (new, "2.0.0 served")] {
        let resumed = project.json(0, &["resume", paused["run_id"].as_str().unwrap(), &server.url]);
        assert_eq!(resumed["state"]["result"], version);
    }

    project.add_guest("csv");
    let changed = project.tenon(&["plugin", "update", "courier", "csv.wasm"]).expect(0).stderr;
    assert_has(
        changed,
        &["added: tool parse", "removed: tool get", "removed: import http", "loses: credential:API_KEY"],
    );
    assert!(!text(&project, "tenon.toml").contains("grants"));
    assert_eq!(project.json(0, &["var", "list"]), json!([]));
}

#[test]
fn needs_that_grow_are_asked_about_and_those_once_declined_stay_so() {
    let (kept, declined, new) = (service(), service(), service());
    let needing = |urls: &[&String]| courier("1.0.0", json!({"needs": {"http": urls}}));
    let project = holding(needing(&[&kept.url, &declined.url]));
    project.json(0, &["plugin", "add", "c.wasm", "--grant", &format!("http:{}", kept.url)]);
    project.write("c.wasm", needing(&[&kept.url, &declined.url, &new.url]));
    assert_refused(
        &project,
        &["plugin", "update", "courier"],
        &[&format!("asks for http:{}, and there", new.url)],
    );
    project.json(0, &["plugin", "update", "courier", "--grant", "all"]);
    for (server, code) in [(&kept, 0), (&declined, 1), (&new, 0)] {
        get(&project, code, "courier", &server.url);
    }
    project.json(0, &["plugin", "update", "courier", "--grant", &format!("http:{}", declined.url)]);
    get(&project, 0, "courier", &declined.url);
}

#[test]
fn a_stored_credential_does_not_follow_its_name_to_another_host() {
    let (first, second) = (service(), service());
    let project = holding(keyed("1.0.0", &first));
    project.json(0, &["plugin", "add", "c.wasm", "-y", "--credential", "API_KEY=for-the-first"]);
    project.write("c.wasm", keyed("2.0.0", &second)).json(0, &["plugin", "update", "-y"]);
    assert_eq!(get(&project, 1, "courier", &first.url)["error"]["kind"], "denied");
    assert_eq!(get(&project, 1, "courier", &second.url)["error"]["kind"], "config");
    project.json(0, &["plugin", "update", "courier", "--credential", "API_KEY=for-the-second"]);
    get(&project, 0, "courier", &second.url);
    assert_eq!(
        (second.requests().len(), last_key(&second).unwrap()),
        (1, "Bearer for-the-second".to_owned())
    );
}

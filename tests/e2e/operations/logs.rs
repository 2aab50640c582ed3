//! The operator's log: its levels, its formats, and what must never be in it.

use serde_json::{Value, json};

use crate::agents::fixture::{Fixture, REFUND, assert_fields};
use crate::agents::mcp::program;
use crate::serve::fixture::{OPERATOR, Served};
use crate::support::{CommandOutput, assert_has};

const STEPS: &str = "id: a, type: set_state, data: {value: 1}, next: end";

fn logging(fixture: &Fixture, arguments: &[&str], variables: &[(&str, &str)]) -> CommandOutput {
    fixture.project.command(arguments).envs(variables.iter().copied()).output().unwrap().into()
}

fn entries(stderr: &str) -> Vec<Value> {
    stderr.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[test]
fn a_command_is_quiet_until_it_is_asked_and_its_stdout_never_changes() {
    let fixture = Fixture::new(&[]);
    fixture.flow(STEPS);
    let run = |id, filter| {
        logging(&fixture, &["run", "w", "--id", id, "--json"], &[("TENON_LOG", filter)]).expect(0)
    };
    let (quiet, told) = (run("first", ""), run("second", "info"));
    assert_eq!((&*quiet.stderr, quiet.stdout.replace("first", "second")), ("", told.stdout));
    assert_has(told.stderr, &["info: run started run_id=\"second\"", "status=\"completed\""]);
    assert_eq!(run("third", "info,tenon_engine=warn").stderr, "");
    assert_has(run("fourth", "tenon_engine=info").stderr, &["run stopped"]);
}

#[test]
fn a_wrong_setting_is_refused_with_its_remedy() {
    let fixture = Fixture::new(&[]);
    for wrong in ["verbose", "tenon=loud", "sqlx=debug"] {
        let ran = logging(&fixture, &["check"], &[("TENON_LOG", wrong)]).expect(2);
        assert_has(ran.stderr, &[wrong, "info,tenon_server=debug"]);
    }
    assert_has(logging(&fixture, &["check"], &[("TENON_LOG_FORMAT", "xml")]).expect(2).stderr, &["`json`"]);
}

#[test]
fn a_servers_json_log_holds_nothing_else_and_no_secret_or_content_at_any_level() {
    let fixture =
        Fixture::new(&[REFUND, ("notes/old.txt", "private note"), ("workflows/broken.yaml", "nodes: 1")]);
    let files = format!("[mcp.files]\ncommand = '{}'\nargs = ['notes']", program("mcp-server-filesystem"));
    fixture
        .settings(&files)
        .agent("instructions: private prompt, api_key: private-key, tools: [refund, mcp:files]");
    let variables = [("TENON_LOG", "trace"), ("TENON_LOG_FORMAT", "json"), ("TENON_TOKEN", OPERATOR)];
    let served =
        Served::spawn(fixture.project.command(&["serve", "--listen", "0", "--json"]).envs(variables));
    let message =
        "call refund {\"amount\":5,\"order\":\"private\"}\ncall read_text_file {\"path\":\"old.txt\"}";
    let run = json!({"workflow": "w", "id": "r", "message": message, "state": {"word": "private state"}});
    assert_has(served.post(200, "/api/runs", run)["reply"].clone(), &["private note"]);

    let log = served.stop().expect(0).stderr;
    assert!(!log.contains("private") && !log.contains(OPERATOR), "{log}");
    let entries = entries(&log);
    assert!(entries.iter().all(|entry| entry["target"].as_str().unwrap().starts_with("tenon")), "{log}");
    let entry = |message: &str| entries.iter().find(|entry| entry["message"] == message).expect(&log);
    assert_fields(entry("run stopped"), json!({"level": "info", "run_id": "r", "status": "completed"}));
    assert_fields(
        entry("answered a request"),
        json!({"level": "debug", "route": "/api/runs", "status": 200}),
    );
    assert!(entry("run started")["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert!(entries.iter().any(|entry| entry["level"] == "error"), "{log}");
}

#[test]
fn a_users_text_can_neither_forge_an_entry_nor_control_the_terminal() {
    let (fixture, name) = (Fixture::new(&[]), "x\nerror: forged\u{1b}[2J\u{9b}\u{202e}\u{2028}");
    let nodes = json!([{"id": "a", "type": "start", "next": "b"}, {"id": "b", "type": "stop"}]);
    fixture.write(&format!("{name}.json"), &json!({ "nodes": nodes }).to_string());
    let run = |format| {
        let variables = [("TENON_LOG", "info"), ("TENON_LOG_FORMAT", format)];
        let log =
            logging(&fixture, &["run", &format!("./{name}.json"), "--json"], &variables).expect(0).stderr;
        assert_eq!(log.lines().count(), 2, "{log}");
        assert!(log.is_ascii() && !log.contains('\u{1b}'), "{log}");
        log
    };
    assert_has(run("text"), &["forged"]);
    assert_eq!(entries(&run("json"))[0]["workflow"], name);
}

//! Large values, and what they add to a journal.

mod pauses;
mod serving;

use std::fs;

use serde_json::{Value, json};

use crate::postgres::store::use_store;
use crate::serve::fixture::Served;
use crate::support::postgres::Postgres;
use crate::support::{Project, assert_has};

const ECHO: &str = "type: tool, data: {tool_ref: echo, parameters: {text: '{{input}}'}, output_key: echoed}";
const ASK: &str = "type: human, data: {prompt: 'Sure?', output_key: answer}";
/// What a step's entries may take beside its new data.
const STEP_BYTES: usize = 500;

/// A workflow whose nodes follow each other.
fn chain(nodes: &[&str]) -> String {
    let node = |(index, node)| format!("- {{id: n{index}, {node}, next: n{}}}\n", index + 1);
    let listed: String = nodes.iter().enumerate().map(node).collect();
    format!("nodes:\n- {{id: start, type: start, next: n0}}\n{listed}- {{id: n{}, type: stop}}", nodes.len())
}

fn project(nodes: &[&str]) -> Project {
    Project::new(&[("workflows/w.yaml", &chain(nodes)), ("tools/echo.yaml", "body: return input.text")])
}

/// Text that does not repeat itself, and that needs escapes.
fn prose(bytes: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(24);
    let line = |_| format!("Olá, \"{:020}\": 21 °C by the river.\n", rng.u64(..));
    (0..bytes / 50).map(line).collect::<String>() + "."
}

/// The size of the local store's log, without the zeros that may follow its last record.
fn log_bytes(project: &Project) -> usize {
    fs::read(project.path().join(".tenon/store/log")).unwrap().iter().rposition(|byte| *byte != 0).unwrap()
}

fn journal_bytes_in(url: &str) -> usize {
    Postgres::shared().sql(url, "SELECT sum(length(entries)) FROM tenon.batches").parse().unwrap()
}

/// A loop that runs the node with this body `passes` times.
fn looping(passes: usize, body: &str) -> Project {
    let workflow = format!(
        "nodes:
          - {{id: start, type: start, next: again}}
          - {{id: again, type: loop, data: {{state_key: never, max_steps: {passes}, on_limit: exit}}, next: {{continue: push, exit: end}}}}
          - {{id: push, type: push, next: again}}
          - {{id: end, type: stop}}"
    );
    let node = json!({ "body": body }).to_string();
    Project::new(&[
        ("workflows/w.yaml", &workflow),
        ("nodes/push.json", &node),
        ("tenon.toml", "limits.max_steps = 9999"),
    ])
}

/// A body that gets a list from `state` or `kv`, pushes a record of about 100 bytes, and sets the list again.
fn pushing(place: &str) -> String {
    format!(
        "const list = {place}.get('list', []);
        list.push({{id: list.length, note: `Customer ${{list.length}}`.padEnd(80, '.')}});
        {place}.set('list', list);
        state.set('reply', `${{list.length}}`);"
    )
}

#[test]
fn an_argument_and_a_result_of_3_mb_are_stored_once() {
    let (project, message) =
        (project(&[ECHO, "type: set_state, data: {key: reply, from_key: echoed.result}"]), prose(3_000_000));
    let printed = project.piped(&["run", "w", "--message-file", "-"], &message).expect(0).stdout;
    assert!(printed.trim_end() == message);
    let (stored, once) = (log_bytes(&project), json!(message).to_string().len());
    assert!((once..once + 10_000).contains(&stored), "{stored} bytes for a value of {once}");
}

#[test]
fn a_list_in_the_state_that_is_pushed_to_adds_only_its_items() {
    let project = looping(500, &pushing("state"));
    let outcome = project.json(0, &["run", "w", "--id", "r"]);
    assert_eq!(outcome["state"]["list"][499]["id"], 499);
    // The first 20 lists are too short to be packed.
    assert!(log_bytes(&project) < 25_000 + 500 * (100 + STEP_BYTES), "{}", log_bytes(&project));
    assert_eq!(project.json(0, &["run", "w", "--id", "r"]), outcome);
}

#[test]
fn a_list_in_kv_that_is_pushed_to_adds_only_its_items_to_the_journal() {
    let project = looping(300, &pushing("kv"));
    assert_eq!(project.json(0, &["run", "w", "--id", "r"])["reply"], "300");
    // This frees the key's old values, and keeps the run.
    assert_eq!(project.json(0, &["runs", "prune", "--status", "cancelled"])["runs"], 0);
    assert!(log_bytes(&project) < 50_000 + 300 * (200 + 3 * STEP_BYTES), "{}", log_bytes(&project));
    assert_eq!(project.json(0, &["replay", "r"])["reply"], "300");
}

#[test]
fn a_swap_that_loses_leaves_no_text_to_refer_to() {
    let body = "for (let pushed = 0; pushed < 40;) {
        const list = kv.get('list');
        pushed += kv.swap('list', list, [...list ?? [], `${Math.random()}`.repeat(20)]);
    }
    state.set('list', kv.get('list'));";
    let project = looping(1, body);
    let ids = ["a", "b", "c"];
    let outcomes = std::thread::scope(|scope| {
        let project = &project;
        ids.map(|id| scope.spawn(move || project.json(0, &["run", "w", "--id", id])))
            .map(|run| run.join().unwrap())
    });
    assert_eq!(outcomes.iter().map(|it| it["state"]["list"].as_array().unwrap().len()).max(), Some(120));
    for (id, outcome) in ids.into_iter().zip(outcomes) {
        assert!(project.json(0, &["replay", id])["state"] == outcome["state"]);
    }
}

#[test]
fn a_value_is_stored_once_across_pauses_and_every_reader_gets_it_whole() {
    let message = prose(200_000);
    let once = json!(message).to_string().len();
    for url in [None, Some(Postgres::shared().database())] {
        let project =
            project(&[ECHO, ASK, ECHO, ASK, "type: set_state, data: {key: reply, from_key: input}"]);
        url.iter().for_each(|url| use_store(&project, url));
        let stored = || url.as_deref().map_or_else(|| log_bytes(&project), journal_bytes_in);
        project.piped(&["run", "w", "--id", "r", "--message-file", "-"], &message).expect(3);
        project.json(3, &["resume", "r", "yes"]);
        project.write(
            "workflows/w.yaml",
            chain(&[ECHO, ASK, ECHO, ASK, "type: set_state, data: {key: reply, from_key: echoed.result}"]),
        );
        project.json(0, &["runs", "upgrade", "r"]);
        assert!(project.json(0, &["resume", "r", "yes"])["reply"] == message);
        assert!(stored() < once + 10_000, "{} bytes for a value of {once}", stored());

        let trace = project.json(0, &["runs", "show", "r"]);
        assert!(trace["steps"][2]["changes"]["echoed"]["result"] == message);
        assert_eq!(
            project.json(0, &["runs", "list", "--message", &message[message.len() - 45..]])[0]["run_id"],
            "r"
        );
        project.json(0, &["runs", "export", "r", "-o", "r.jsonl"]);
        let exported = fs::read_to_string(project.path().join("r.jsonl")).unwrap();
        let lines = exported.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        assert_eq!(lines.filter(|line| line["step"]["writes"][0][1]["result"] == message).count(), 2);
        for run in ["r", "r.jsonl"] {
            assert!(project.json(0, &["replay", run])["reply"] == message);
        }
        let fork = project.json(3, &["runs", "fork", "r", "--from", "4"]);
        assert!(stored() < 2 * (once + 10_000), "{}", stored());
        assert_eq!(project.json(0, &["runs", "prune"])["runs"], 1);
        if url.is_none() {
            project.json(0, &["runs", "backup", "copy"]);
            fs::remove_dir_all(project.path().join(".tenon/store")).unwrap();
            project.json(0, &["runs", "restore", "copy"]);
        }
        assert!(project.json(0, &["resume", fork["run_id"].as_str().unwrap(), "yes"])["reply"] == message);
    }
}

#[test]
fn a_server_follows_another_process_whose_steps_repeat_a_value() {
    let (project, message) = (project(&[ECHO, "type: gate", ECHO]), prose(100_000));
    project.write("nodes/gate.yaml", "body: while (!kv.get('open') && !state.get('opens')) await new Promise(go => setTimeout(go, 50)); kv.set('open', true)");
    let served = Served::start(&project, &[]);
    let mut run =
        project.write("message", &message).spawn(&["run", "w", "--id", "r", "--message-file", "message"]);
    served.until("r", "running");
    let mut events = served.follow("r", "0");
    let mut before = std::iter::repeat_with(|| events.through("step_completed").pop().unwrap().data);
    assert!(before.find(|step| step["node_id"] == "n0").unwrap()["changes"]["echoed"]["result"] == message);
    project.json(0, &["run", "w", "--state", r#"{"opens": true}"#]);
    let last = events.find(|event| event.data["node_id"] == "n2").unwrap().data;
    assert!(last["changes"]["echoed"]["result"] == message);
    drop(run.stdout.take());
    run.wait().unwrap();
}

#[test]
fn a_large_state_crosses_as_a_small_one_does() {
    let project = project(&["type: copy", ASK, "type: set_state, data: {key: reply, value: '{{copy.1}}'}"]);
    project.write(
        "nodes/copy.yaml",
        "body: state.set('copy', state.get('rows')); state.set('keys', Object.keys(state.get('rows')[1]))",
    );
    let row = "{ \"z\": 12345678901234567890123,\n \"a\": 0.10000000000000000001, \"\\u00e9\": \"\\/\" }";
    let written = r#"{"z":12345678901234567890123,"a":0.10000000000000000001,"é":"/"}"#;
    for count in [2, 500] {
        let id = format!("r{count}");
        project.write(
            "state.json",
            format!(
                "{{\"rows\": [{}], \"exact\": [{}]}}",
                vec![row; count].join(",\n"),
                vec!["1.50, 1E2"; 2 * count].join(",")
            ),
        );
        project.tenon(&["run", "w", "--id", &id, "--state", "@state.json"]).expect(3);
        let outcome = project.json(0, &["resume", &id, "yes"]);
        let (state, rows) = (&outcome["state"], format!("[{}]", vec![written; count].join(",")));
        assert!(["rows", "copy"].map(|key| state[key].to_string()) == [rows.as_str(); 2], "{count}");
        assert_eq!(
            (state["exact"][0].to_string(), &state["keys"]),
            ("1.50".to_owned(), &json!(["z", "a", "é"]))
        );
        assert_eq!(outcome["reply"], written);
        // The same state as an argument is the same input.
        let inline = fs::read_to_string(project.path().join("state.json")).unwrap();
        assert_eq!(project.json(0, &["run", "w", "--id", &id, "--state", &inline]), outcome);
    }
}

#[test]
fn a_large_state_is_refused_as_a_small_one_is() {
    let (project, pad) = (project(&[ECHO]), "x".repeat(5000));
    let deep = ["[".repeat(100), "1".into(), "]".repeat(100)].concat();
    for (state, cause) in [
        (format!(r#"["{pad}"]"#), "must be an object"),
        (format!(r#"{{"a": ["{pad}",]}}"#), "is not JSON"),
        (format!(r#"{{"a": ["{pad}", "\ud83d"]}}"#), "is not JSON"),
        (format!(r#"{{"a": ["{pad}", {deep}]}}"#), "100 levels deep"),
        (format!(r#"{{"a": ["{pad}", {{"$serde_json::private::Number": "1"}}]}}"#), "cannot be stored"),
        (format!(r#"{{"__a": "{pad}"}}"#), "the engine's own"),
    ] {
        project.write("state.json", state);
        assert_has(project.tenon(&["run", "w", "--state", "@state.json"]).expect(2).stderr, &[cause]);
    }
    assert_eq!(project.json(0, &["runs", "list"]), json!([]));
}

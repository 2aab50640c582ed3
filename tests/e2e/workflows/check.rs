//! `check`, and definitions as people save them.

use serde_json::{Value, json};

use super::{body, flow, project, result_of, run};
use crate::support::{Project, assert_has};

/// Each line with a mistake ends in `#` and the words that its error must have.
const FAULTY_YAML: &str = "\
nodes:
  - {id: start, type: start, next: größe}
  - id: größe
    type: condition
    data:
      operator: equls # `equals`
      state_kye: n # `state_key`
    next:
      true: 呼ぶ
      flase: end # `false`
  - id: 呼ぶ
    type: tool
    data:
      tool_ref: tool:wether # `weather`
    next: typed
  - id: typed
    type: set_stat # `set_state`
    next: custom
  - id: custom
    type: score
    data:
      bar: high # number
    next:
      hto: round # `hot`
  - {id: round, type: set_state, next: again}
  - id: again
    type: run_workflow
    data: {workflow_ref: chlid} # `child`
    next: round # `loop`
  - {id: lost, type: human, next: edn} # `end`
  - {id: end, type: stop}
";

const FAULTY_JSON: &str = r#"{"graph": {
  "nodes": [
    {"id": "start", "type": "start"},
    {"id": "größe", "type": "swich"}, # `switch`
    {"id": "a", "type": "loop", "data": {
      "operator": "gtee", # `gte`
      "max_step": 3 # `max_steps`
    }},
    {"id": "b", "type": "tool", "data": {"tool_ref": "weather",
      "parameters": {"ctiy": "Lisbon"}}}, # `city`
    {"id": "end", "type": "stop"}
  ],
  "edges": [
    {"source": "start", "target": "a"},
    {"source": "a", "target": "b",
     "sourceHandle": "contine"}, # `continue`
    {"source": "b",
     "target": "ned"} # `end`
  ]
}}"#;

fn library() -> Project {
    Project::new(&[
        (
            "tools/weather.yaml",
            "input_schema: [{name: city, type: string, required: true}]\nbody: return input.city",
        ),
        (
            "nodes/score.yaml",
            "handles: [hot]\nconfig_schema: {properties: {bar: {type: number}}}\nbody: return 'hot'",
        ),
        ("workflows/child.yaml", &flow("id: a, type: set_state, next: end")),
    ])
}

/// Each as `FILE:LINE: MESSAGE; HELP`.
fn problems(checked: &Value, severity: &str) -> Vec<String> {
    let all =
        checked["problems"].as_array().unwrap().iter().filter(|problem| problem["severity"] == severity);
    all.map(|problem| {
        let text = |key: &str| problem[key].as_str().unwrap();
        format!("{}:{}: {}; {}", text("file"), problem["line"], text("message"), text("help"))
    })
    .collect()
}

#[test]
fn all_problems_are_reported_at_once_at_their_lines() {
    for (file, marked) in [("workflows/mý flow.yaml", FAULTY_YAML), ("workflows/mý flow.json", FAULTY_JSON)]
    {
        let lines: Vec<_> = marked.lines().map(|line| line.split_once(" # ").unwrap_or((line, ""))).collect();
        let expected: Vec<_> = (1..).zip(&lines).filter(|(_, (_, words))| !words.is_empty()).collect();
        for (mark, newline) in [("", "\n"), ("\u{feff}", "\r\n")] {
            let text: Vec<_> = lines.iter().map(|(text, _)| *text).collect();
            let errors = problems(
                &library().write(file, mark.to_owned() + &text.join(newline)).json(2, &["check"]),
                "error",
            );
            assert_eq!(errors.len(), expected.len(), "{errors:#?}");
            for (error, (line, (_, words))) in errors.into_iter().zip(&expected) {
                assert_has(error, &[&format!("{file}:{line}: "), words]);
            }
        }
    }
}

#[test]
fn each_rule_of_the_validator_names_its_cause() {
    let cases = [
        ("id: a, type: start, next: end", "second `start`"),
        ("id: end, type: stop", "two nodes have the id `end`"),
        ("id: a, type: set_state", "no path leads from `start` to a `stop`"),
        ("id: a, type: set_state, key: k, next: end", "belongs in the node's `data`"),
        ("id: a, type: set_state, data: {key: __x}, next: end", "`__x` is reserved"),
        (
            "id: a, type: set_state, title: T, next: b\nid: b, type: stop, title: t",
            "two nodes have the title",
        ),
        ("id: a, type: fork, next: {x: end}", "has no join"),
        ("id: a, type: fork, next: j\nid: j, type: join, next: end", "has no branches"),
        ("id: a, type: join, next: end", "belongs to no fork"),
        ("id: a, type: each, data: {items: l}, next: end", "`item` handle"),
        ("id: a, type: each, data: {items: l, concurrency: 1025}, next: {item: end}", "at most 1024"),
        ("id: a, type: switch, next: end", "at least one case"),
        ("id: a, type: switch, data: {cases: [{id: x}, {id: x}]}, next: end", "already taken"),
        ("id: a, type: condition, data: {operator: gt, value: many}, next: {true: end}", "not a number"),
        ("id: a, type: loop, data: {max_steps: 0}, next: {exit: end}", "from 1 up"),
        ("id: a, type: delay, data: {seconds: -1}, next: end", "from 0 up"),
        ("id: a, type: tool, data: {tool_ref: weather}, next: end", "needs the field `city`"),
        (
            "id: a, type: tool, data: {tool_ref: 'class:App\\Gone'}, next: end",
            "name its file as the `source`",
        ),
        ("id: a, type: csv/summarize, next: end", "no plugin `csv`"),
        ("id: a, type: stop, data: {reply: {{input}}}", "quote text that begins with a placeholder"),
    ];
    let project = library();
    for (index, (nodes, _)) in cases.iter().enumerate() {
        project.write(&format!("workflows/w{index}.yaml"), flow(nodes));
    }
    let errors = problems(&project.json(2, &["check"]), "error");
    for (index, (_, cause)) in cases.iter().enumerate() {
        let own: String =
            errors.iter().filter(|error| error.contains(&format!("/w{index}.yaml:"))).cloned().collect();
        assert_has(own, &[cause]);
    }
}

#[test]
fn a_file_that_cannot_be_used_is_named_with_its_remedy() {
    let itself = flow("id: a, type: run_workflow, data: {workflow_ref: w}, next: end");
    for (file, text, words) in [
        ("workflows/w.yaml", "", &["w.yaml:0:", "empty"][..]),
        ("workflows/w.yaml", "nodes:\n\t- id: a", &["w.yaml:2:", "indent with spaces"]),
        ("workflows/w.json", "{\n\"nodes\": [1,\n]}", &["w.json:3:", "trailing comma"]),
        ("workflows/w.yaml", &itself, &["w.yaml:3:", "cannot run itself"]),
        ("workflows/child.json", "{}", &["child.json", "child.yaml", "rename one"]),
        ("tools/t.yaml", "body: <?php return (;", &["t.yaml:1:", "syntax error", "PHP"]),
        ("tools/t.yaml", "bdoy: return 1", &["t.yaml:1:", "did you mean `body`?"]),
        ("tools/t.yaml", "description: d\nsource: gone.js", &["t.yaml:2:", "`gone.js`"]),
        (
            "tools/t.yaml",
            "body: return 1\ninput_schema: {type: strnig}",
            &["t.yaml:2:", "schema is not valid"],
        ),
        ("nodes/loop.yaml", "body: return", &["built-in"]),
        ("tenon.toml", "[limits]\ntimeout_sm = 5", &["tenon.toml:2:", "did you mean `timeout_ms`?"]),
        ("tenon.toml", "[plugins.p]\npath = 'tools/weather.yaml'", &["tenon.toml:2:", "not WebAssembly"]),
    ] {
        assert_has(problems(&library().write(file, text).json(2, &["check"]), "error").concat(), words);
    }
}

#[test]
fn warnings_leave_the_project_valid() {
    let project = project(
        "id: a, type: condition, data: {colour: red}, next: {true: end}\nid: b, type: stop",
        &[
            ("tools/t.yaml", "needs: {http: ['https://api.example.com']}\nbody: return 1"),
            ("tenon.toml", "[grants.tt]\ntools = []"),
        ],
    );
    let checked = project.json(0, &["check"]);
    assert_eq!(checked["ok"], true);
    let words = [
        "`colour` has no effect",
        "handle `false`",
        "nothing leads to `b`",
        "[grants.t]",
        "did you mean `t`?",
    ];
    assert_has(problems(&checked, "warning").concat(), &words);
}

#[test]
fn people_see_the_line_itself() {
    let ran = project("id: 判定, type: condtion, next: end", &[]).tenon(&["check"]).expect(2);
    assert_eq!(ran.stdout, "");
    assert_has(
        ran.stderr,
        &[
            "workflows/w.yaml:3:18",
            "3 | - {id: 判定, type: condtion",
            "^^^^^^^^",
            "did you mean `condition`?",
            "1 error",
        ],
    );
}

#[test]
fn a_broken_definition_blocks_only_its_users() {
    let calling = |tool| format!("id: a, type: tool, data: {{tool_ref: {tool}}}, next: end");
    let project = project(
        &calling("db:1"),
        &[
            ("tools/good.yaml", "aliases: ['db:1']\nbody: return 1"),
            ("tools/bad.yaml", "body: return ("),
            ("tools/worse.json", "{"),
            ("workflows/user.yaml", &flow(&calling("bad"))),
            ("tenon.toml", "[plugins.gone]\npath = 'gone.wasm'"),
        ],
    );
    assert_eq!(project.json(2, &["run", "user"])["error"]["kind"], "compile");
    assert_eq!(project.json(0, &["runs", "list"]), json!([]));
    assert_eq!(run(&project, 0, json!({}))["state"]["tool_result"]["result"], 1);
}

#[test]
fn definitions_run_as_windows_saves_them_in_any_script() {
    let workflow = flow(
        "id: шаг, type: tool, data: {tool_class: 挨 拶, parameters: {имя: '{{имя}}'}, output_key: reply}, next: end",
    );
    let project = Project::new(&[]);
    for (file, text) in [
        ("my project/workflows/سير العمل.YML", &*workflow),
        ("my project/tools/挨 拶.json", "{\n\"source\": \"the code.js\"\n}"),
        ("my project/tools/the code.js", "// 🙂\nreturn `こんにちは\n${input.имя}`;\n"),
        ("my project/tenon.toml", "[limits]\nmax_steps = 5\n"),
        ("state file.json", "{\n\"имя\": \"Zoë\"}\n"),
    ] {
        project.write(file, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    let ran = project.tenon(&["-C", "my project", "run", "سير العمل", "--state", "@state file.json"]);
    assert_eq!(ran.expect(0).stdout, "こんにちは\nZoë\n");
}

#[test]
fn checking_runs_no_body_not_even_one_that_closes_its_own_function() {
    let project = Project::new(&[("tools/t.yaml", &body("console.log('ran'); for (;;);"))]);
    assert_eq!(project.tenon(&["check"]).expect(0).stderr, "No problems.\n");
    for code in ["}, console.log('ran'), function () {", "}); console.log('ran'); (function () {"] {
        let ran = project.write("tools/t.yaml", body(code)).tenon(&["check", "--json"]).expect(2);
        assert_has(problems(&ran.json(), "error").concat(), &["closes its own function"]);
        assert_eq!(ran.stderr, "");
    }
    project.write("tools/t.yaml", body("console.log('it ran')"));
    assert_has(project.tenon(&["tool", "call", "t"]).expect(0).stderr, &["it ran"]);
}

#[test]
fn a_source_stays_within_the_project() {
    let outer = Project::new(&[
        ("private.txt", "planted words"),
        ("p/.env", "planted words"),
        ("p/lib/ok.js", "return 1"),
    ]);
    let private = outer.path().join("private.txt");
    outer.write("p/tools/t.yaml", "source: ../lib/ok.js").tenon(&["-C", "p", "check"]).expect(0);
    std::os::unix::fs::symlink(&private, outer.path().join("p/tools/link.js")).unwrap();
    for source in ["../../private.txt", private.to_str().unwrap(), "../.env", "link.js"] {
        let ran =
            outer.write("p/tools/t.yaml", format!("source: {source}")).tenon(&["-C", "p", "check"]).expect(2);
        assert!(!ran.stderr.contains("planted"), "{}", ran.stderr);
    }
}

#[test]
fn an_edit_takes_effect_at_the_next_call() {
    let project = Project::new(&[("tools/file.yaml", "source: file.js")]);
    for version in [1, 2, 1] {
        project
            .write("tools/file.js", format!("return {version}"))
            .write("tools/inline.yaml", format!("body: return {version}"));
        assert_eq!(["file", "inline"].map(|tool| result_of(&project, tool, json!({}))), [version, version]);
    }
}

#[test]
fn every_mistake_in_the_settings_is_reported() {
    let project =
        Project::new(&[("tenon.toml", "invoke_hook = []\n[limits]\nmemory_bm = 3\n[grants.t]\nhtp = []")]);
    assert_has(
        problems(&project.json(2, &["check"]), "error").concat(),
        &["`invoke_hooks`", "`memory_mb`", "`http`"],
    );
}

#[test]
fn a_folder_without_definitions_is_pointed_out() {
    let project = Project::new(&[("workflow/w.yaml", &flow("id: a, type: stop"))]);
    assert_ne!(project.tenon(&["check"]).stderr, "No problems.\n");
}

#[test]
fn a_hopeless_file_is_cut_short() {
    let nodes: Vec<_> = (0..300).map(|id| json!({"id": id, "type": "set_stat"})).collect();
    let project = Project::new(&[("workflows/w.json", &json!({"nodes": nodes}).to_string())]);
    assert!(problems(&project.json(2, &["check"]), "error").len() < nodes.len());
}

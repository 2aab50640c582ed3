//! The commands on a terminal, which util-linux's `script` provides.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::json;

use super::{body, column, flow, http_grant, meeting_point, project, wrapped};
use crate::support::{Project, assert_has, wait_until};

pub struct Terminal<'a> {
    project: &'a Project,
    script: Child,
}

impl<'a> Terminal<'a> {
    pub fn open(project: &'a Project, arguments: &str) -> Self {
        let line = format!("stty cols 100 rows 30; exec \"$TENON\" {arguments}");
        let mut command =
            wrapped(project, "script", &["--quiet", "--return", "--command", &line, "/dev/null"]);
        command
            .env("TERM", "xterm")
            .stdin(Stdio::piped())
            .stdout(File::create(project.path().join("screen")).unwrap());
        Self { project, script: command.spawn().expect("util-linux's `script` is installed") }
    }

    fn screen(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.project.path().join("screen")).unwrap()).into_owned()
    }

    fn wait_for(&self, text: &str) {
        wait_until(&format!("the terminal shows `{text}`"), || self.screen().contains(text));
    }

    pub fn answer(&mut self, prompt: &str, keys: &str) {
        self.wait_for(prompt);
        self.script.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn end(mut self, code: i32) -> String {
        // `wait` would close the keyboard first.
        let _keyboard = self.script.stdin.take();
        assert_eq!(self.script.wait().unwrap().code(), Some(code), "{}", self.screen());
        self.screen()
    }
}

#[test]
fn a_run_asks_there_and_then_and_ctrl_d_leaves_it_paused() {
    let project = project(
        "id: a, type: human, data: {prompt: 'Name?', output_key: name}, next: b
         id: b, type: human, data: {prompt: 'City?', output_key: city}, next: c
         id: c, type: stop, data: {reply: '{{name}} of {{city}}'}",
        &[],
    );
    let mut terminal = Terminal::open(&project, "run w --id r");
    terminal.answer("Name?", "Zoë\n");
    terminal.answer("City?", "\u{4}");
    assert_has(terminal.end(3), &["tenon resume r ANSWER"]);
    assert_eq!(column(&project.json(0, &["runs", "list"]), "status"), json!(["paused"]));

    let mut terminal = Terminal::open(&project, "resume r");
    terminal.answer("City?", "Porto\n");
    assert_has(terminal.end(0), &["Zoë of Porto"]);
    assert_has(Terminal::open(&project, "run w --json").end(3), &["\"status\":\"paused\""]);
}

#[test]
fn progress_shows_while_a_step_waits_and_only_on_a_terminal() {
    let server = meeting_point(2);
    let project = project(
        "id: a, type: get, title: Asking the shop, next: end",
        &[
            ("nodes/get.yaml", &body(&format!("await fetch('{}')", server.url))),
            ("tenon.toml", &http_grant("get", &server)),
        ],
    );
    let terminal = Terminal::open(&project, "run w");
    terminal.wait_for("step 1 · Asking the shop");
    // Its request is the one that the server waits for.
    assert_eq!(project.tenon(&["run", "w"]).expect(0).stderr, "");
    terminal.end(0);
}

#[test]
fn control_characters_are_spelt_out_on_a_terminal_and_exact_in_a_pipe() {
    let (raw, escaped) = ("\u{1b}]0;x\u{7}\u{9b}\u{202e}", r"\u001b]0;x\u0007\u009b\u202e");
    let tool = |code: &str| {
        format!("description: \"{escaped}\"\n{}", body(&code.replace("TEXT", &format!("'{escaped}'"))))
    };
    let project = project(
        &format!("id: \"{escaped}\", type: tool, data: {{tool_class: says, output_key: reply}}, next: end"),
        &[
            ("tools/says.yaml", &tool("console.log(TEXT); return TEXT")),
            ("tools/throws.yaml", &tool("throw new Error(TEXT)")),
            (
                "workflows/asks.yaml",
                &flow(&format!("id: a, type: human, data: {{prompt: \"{escaped}\"}}, next: end")),
            ),
            ("workflows/wrong.yaml", &flow(&format!("id: a, type: \"{escaped}\", next: end"))),
        ],
    );
    for (arguments, code) in [
        ("run w --id r", 0),
        ("runs show r", 0),
        ("run asks < /dev/null", 3),
        ("tool call says", 0),
        ("tool call throws", 1),
        ("tool list", 0),
        ("check", 2),
    ] {
        let screen = Terminal::open(&project, arguments).end(code);
        assert!(
            !screen.contains("\u{1b}]") && !screen.contains(['\u{7}', '\u{9b}', '\u{202e}']),
            "{screen:?}"
        );
        assert_has(screen, &[r"\u{1b}]0;x"]);
    }
    assert_eq!(project.tenon(&["run", "w"]).stdout, format!("{raw}\n"));
}

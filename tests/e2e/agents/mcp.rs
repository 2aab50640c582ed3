//! The reference MCP servers, which `npm ci --prefix tests/mcp-servers` installs.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::fixture::{Fixture, agent, assert_fields};
use super::model::Prompt;
use crate::support::{CommandOutput, Server, assert_has, repository};

struct HttpServer(Child);

impl Drop for HttpServer {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

pub fn program(name: &str) -> String {
    let path = repository().join("tests/mcp-servers/node_modules/.bin").join(name);
    assert!(path.exists(), "run `npm ci --prefix tests/mcp-servers`");
    path.display().to_string()
}

/// Its server `files` works in the folder `notes`, and adds a line to `starts` whenever it starts.
fn with_files(settings: &str) -> Fixture {
    let fixture = Fixture::new(&[("notes/old.txt", "An old note")]);
    fixture.settings(&files(settings));
    fixture
}

fn files(settings: &str) -> String {
    let arguments = json!(["-c", "echo >> starts; exec \"$0\" notes", program("mcp-server-filesystem")]);
    format!("{settings}\n[mcp.files]\ncommand = 'sh'\nargs = {arguments}\nexclude_tools = ['move_file']")
}

const WRITE: &str = r#"call write_file {"path":"new.txt","content":"Hello"}"#;

#[test]
fn every_form_of_binding_shares_one_stdio_server() {
    let fixture = with_files("");
    fixture.write("agents/a.yaml", "mcp_bindings: [{mcp_server_slug: files, only_tools: 'read_text_file, edit_file', exclude_tools: [edit_file]}]");
    fixture.flow(
        "id: all, type: agent, data: {message: Hi, tools: [{ref: mcp:files, exclude: [write_file]}]}, next: one
         id: one, type: agent, data: {message: Hi, tools: [mcp:files:list_directory]}, next: stored
         id: stored, type: agent, data: {message: Hi, agent_ref: a}, next: canvas
         id: canvas, type: agent, next: read
         id: m, type: mcp, data: {mcp_server: files, tool_name: write_file, parameters: {path: fixed.txt}}
         id: read, type: mcp, data: {mcp_server: files, tool_name: read_text_file, parameters: {path: fixed.txt}}, next: end
         m.default -> canvas",
    );
    let run = fixture.run(0, WRITE);
    let prompts = fixture.prompts();
    let offered =
        ["edit_file", "write_file", "move_file"].map(|name| prompts[0].tool_names().contains(&name));
    assert_eq!(offered, [true, false, false]);
    assert_eq!(
        [1, 2, 3].map(|index| prompts[index].tool_names()),
        [["list_directory"], ["read_text_file"], ["write_file"]]
    );
    assert_eq!(prompts[3].parameter_names("write_file"), ["content"]);
    assert_eq!(
        run["state"]["mcp_result"],
        json!({"server": "files", "name": "read_text_file", "result": {"content": "Hello"}})
    );
    fixture.assert_replays(&run);
    assert_eq!(fs::read_to_string(fixture.project.path().join("starts")).unwrap(), "\n");
}

#[test]
fn a_server_s_tool_waits_for_approval_across_a_restart() {
    let fixture = with_files("require_approval = ['mcp:files:write_file']");
    let paused = fixture.agent("tools: [mcp:files]").run(3, WRITE);
    let note = fixture.project.path().join("notes/new.txt");
    assert!(!note.exists());
    fixture.resume(0, &paused, &["--approve", "--edit", r#"c1={"content":"Edited"}"#]);
    assert_eq!(fs::read_to_string(note).unwrap(), "Edited");
}

#[test]
fn a_misspelt_name_leaves_no_tool_of_a_server_open() {
    let fixture = with_files("");
    let cases = [
        ("", "tools: [mcp:files], require_tool_approval: [wrte_file]"),
        ("", "tools: [{ref: mcp:files, exclude: [wrte_file]}]"),
        ("", "tools: [mcp:files:wrte_file]"),
        ("", "tools: [{ref: mcp:files, parameters: {contnet: wrte_file}}]"),
        ("require_approval = ['mcp:files:wrte_file']", "tools: [mcp:files]"),
    ];
    let is_silent = |(settings, fields): &&(&str, &str)| {
        let ran = fixture.settings(&files(settings)).agent(fields).project.tenon(&["run", "w", WRITE]);
        ran.stderr.contains("warning:")
            || !["`wrte_file`", "`contnet`"].iter().any(|name| ran.stderr.contains(name))
    };
    let silent: Vec<_> = cases.iter().filter(is_silent).collect();
    assert!(silent.is_empty(), "these were not refused: {silent:?}");

    fixture.settings(&files("").replace("move_file", "move-file"));
    assert_has(fixture.run(1, WRITE)["error"]["message"].clone(), &["`move-file`", "write `move_file`"]);
}

#[test]
fn a_server_s_error_goes_to_the_model_or_fails_the_node() {
    let fixture = with_files("");
    let read = "id: m, type: mcp, data: {mcp_server: files, tool_name: read_text_file, parameters: {path: absent.txt}}, next: end";
    fixture.flow(&(agent("tools: [mcp:files]").replace("next: end", "next: m") + read));
    let failed = fixture.run(1, r#"call read_text_file {"path":"absent.txt"}"#);
    assert_has(fixture.last_prompt().results()[0], &["Error: ", "ENOENT"]);
    assert_fields(&failed["error"], json!({"kind": "tool_error", "node_id": "m"}));
    let filtered = fixture.project.json(1, &["tool", "call", "mcp:files:move_file", "{}"]);
    assert_has(filtered["error"]["message"].clone(), &["move_file", "exclude_tools"]);
}

#[test]
fn a_child_gets_a_minimal_environment() {
    let fixture = Fixture::new(&[]);
    let server = program("mcp-server-everything");
    fixture
        .settings(&format!("[mcp.all]\ncommand = '{server}'\nenv = {{GIVEN = 'env:GIVEN_KEY'}}"))
        .agent("tools: [mcp:all:get-env]");
    let mut command = fixture.project.command(&["run", "w", "call get-env {}"]);
    command.env("GIVEN_KEY", "given-4711").env("OTHER_KEY", "other-0815");
    let seen = CommandOutput::from(command.output().unwrap()).expect(0).json();
    assert_fields(&seen, json!({"GIVEN": "[redacted]", "GIVEN_KEY": null, "OTHER_KEY": null}));
}

#[test]
fn an_agent_uses_a_server_over_streamable_http() {
    let mut node = Command::new("node");
    node.arg("--require").arg(repository().join("host/mcp/tests/mcp/loopback.cjs"));
    node.args([&program("mcp-server-everything"), "streamableHttp"]).env("PORT", "0");
    let mut server = HttpServer(node.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines().map_while(Result::ok);
    let port: u16 = lines.find_map(|line| line.parse().ok()).expect("the server listens");

    let fixture = Fixture::new(&[]);
    fixture.settings(&format!("[mcp.all]\nurl = 'http://127.0.0.1:{port}/mcp'"));
    fixture.agent("tools: [mcp:all], parallel_tool_calls: true");
    let run = fixture.run(0, "call echo {\"message\":\"olá\"}\ncall get-sum {\"a\":\"one\",\"b\":2}");
    assert_has(run["reply"].clone(), &["Echo: olá\nError: ", "number"]);
    drop(server);
    fixture.assert_replays(&run);
}

#[test]
fn a_server_on_loopback_is_not_asked_for_through_a_proxy_however_its_address_is_written() {
    let (server, proxy) = (Server::start(|_| None), Server::start(|_| None));
    let fixture = Fixture::new(&[]);
    fixture.agent("tools: [mcp:notes]");
    for host in ["127.0.0.1", "[::ffff:127.0.0.1]"] {
        fixture.settings(&format!("[mcp.notes]\nurl = '{}/mcp'", server.url.replace("127.0.0.1", host)));
        let ran = fixture.project.command(&["run", "w", "Hello"]).env("HTTP_PROXY", &proxy.url).output();
        assert_has(CommandOutput::from(ran.unwrap()).expect(1).stderr, &["`notes`", "error[network]"]);
        assert!(proxy.requests().is_empty(), "{host} was sent to the proxy");
    }
    assert!(!server.requests().is_empty());
}

#[test]
fn a_dead_or_disabled_server_is_named_before_the_model_is_asked() {
    let fixture = Fixture::with_servers(&[], Prompt::obey, |_| None);
    fixture.agent("tools: [mcp:notes]");
    for (settings, code, parts) in [
        ("command = 'sh'\nargs = ['-c', 'echo no licence >&2; exit 3']", 1, &["`notes`", "no licence"][..]),
        ("command = './absent'", 1, &["./absent", "`command`"]),
        ("url = '$SHOP/mcp'", 1, &["`notes`", "error[network]"]),
        ("command = 'sh'\nenabled = false", 1, &["`notes`", "enabled"]),
    ] {
        fixture.settings(&format!("[mcp.notes]\n{settings}"));
        assert_has(fixture.project.tenon(&["run", "w", "Hello"]).expect(code).stderr, parts);
    }
    assert_eq!(fixture.prompts().len(), 0);
}

use serde_json::json;
use tenon_base::FaultKind;
use tenon_mcp::ServerConfig;

use crate::support::{Project, SECRET, assert_fails, config};

#[test]
fn a_table_has_defaults_and_no_unknown_keys() {
    let table = "command = 'npx'\nonly_tools = ['a', 'b']\nexclude_tools = ['b']\nidempotent = ['a']";
    let config: ServerConfig = toml::from_str(table).unwrap();
    assert_eq!((config.timeout_ms, config.enabled, config.check("files")), (30_000, true, Ok(())));
    assert_eq!(["a", "b", "c"].map(|tool| config.allows(tool)), [true, false, false]);
    assert_eq!(["a", "b"].map(|tool| config.is_idempotent(tool)), [true, false]);
    let error = toml::from_str::<ServerConfig>("comand = 'npx'").unwrap_err();
    assert!(error.to_string().contains("unknown field `comand`"), "{error}");
}

#[test]
fn debug_shows_no_values() {
    let table = json!({"args": [SECRET], "env": {"A": SECRET}, "url": SECRET, "headers": {"B": SECRET},
        "token_env": SECRET});
    assert!(!format!("{:?}", config(table)).contains(SECRET));
}

#[tokio::test]
async fn bad_settings_name_their_remedy() {
    let project = Project::new();
    // Holds the port, so that a setting wrongly accepted would reach nobody else.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let url = format!("http://{address}/mcp");
    std::fs::write(project.folder.path().join("plain.txt"), "").unwrap();
    for (table, expected) in [
        (json!({}), "neither `command` nor `url`"),
        (json!({"command": "node", "url": url}), "keep one"),
        (json!({"command": " "}), "blank `command`"),
        (json!({"command": "node", "token_env": "KEY"}), "takes `env`"),
        (json!({"url": url, "args": ["x"]}), "takes `headers`"),
        (json!({"command": "node", "timeout_ms": 0}), "from 1 to"),
        (json!({"command": "node", "enabled": false}), "set `enabled = true`"),
        (json!({"command": "tenon-no-such-program"}), "`tenon-no-such-program` was not found; install it"),
        (json!({"command": format!("node --key {SECRET}")}), "put arguments in `args`"),
        (json!({"command": "./plain.txt"}), "executable"),
        (json!({"command": "node", "env": {"A": "env:UNSET"}}), "`env.A`: the environment variable UNSET"),
        (json!({"command": "node", "args": ["{{var.UNSET}}"]}), "tenon var set UNSET"),
        (json!({"url": url, "token_env": "UNSET"}), "UNSET is not set"),
        (json!({"url": url, "token_env": SECRET}), "name of an environment variable"),
        (json!({"url": url, "token_env": "KEY", "headers": {"authorization": "x"}}), "keep one"),
        (json!({"url": url, "headers": {"X-Key": format!("{SECRET}\nx")}}), "line breaks"),
        (json!({"url": url, "headers": {"Accept": "x"}}), "MCP sets it"),
        (json!({"url": format!("{address}/mcp")}), "needs a `url` like"),
        (json!({"url": format!("http://me:{SECRET}@{address}")}), "move it to `headers`"),
    ] {
        let result = project.run(&config(table), "pid").await;
        assert_fails(result, FaultKind::Config, false, &["the MCP server `test`", expected]);
    }
}

use std::process::Command;

use serde_json::{Map, Value, json};
use tenon_base::FaultKind;
use tenon_mcp::ServerConfig;

use crate::support::{Project, Running, assert_fails, config, listen, reference_server};

fn everything_on(port: u16) -> (Running, u16) {
    let preload = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp/loopback.cjs");
    let arguments = ["--require", preload, &reference_server("mcp-server-everything"), "streamableHttp"];
    listen(Command::new("node").args(arguments).env("PORT", port.to_string()))
}

async fn exercise_everything(project: &Project, config: &ServerConfig) {
    let tools = project.servers.tools("test", config).await.unwrap();
    let echo = tools.iter().find(|tool| tool.name == "echo").unwrap();
    assert!(!echo.description.is_empty());
    assert_eq!(echo.input_schema["required"], json!(["message"]));

    let (echo, weather, image, slow) = tokio::join!(
        project.call(config, "echo", json!({"message": "olá\n"})),
        project.call(config, "get-structured-content", json!({"location": "Chicago"})),
        project.run(config, "get-tiny-image"),
        project.call(config, "trigger-long-running-operation", json!({"duration": 0.2, "steps": 2})),
    );
    assert_eq!(echo.unwrap(), "Echo: olá\n");
    assert!(weather.unwrap()["temperature"].is_number());
    assert_eq!(image.unwrap()[1]["mimeType"], "image/png");
    assert!(slow.unwrap().as_str().unwrap().contains("completed"));

    let mistyped = project.call(config, "get-sum", json!({"a": "one", "b": 2})).await;
    assert_fails(mistyped, FaultKind::ToolError, true, &["number"]);
    assert_fails(project.run(config, "ecko").await, FaultKind::Config, false, &["echo", "get-sum"]);
}

#[tokio::test]
async fn everything_over_stdio_has_a_minimal_environment() {
    let project = Project::new();
    let env = json!({"GIVEN": "env:KEY", "FOLDER": "/srv/notes-1", "API_TOKEN": "pasted-in-1"});
    let config = config(json!({"command": reference_server("mcp-server-everything"), "env": env}));
    exercise_everything(&project, &config).await;

    let seen = project.run(&config, "get-env").await.unwrap();
    let seen: Map<String, Value> = serde_json::from_str(seen.as_str().unwrap()).unwrap();
    assert_eq!(
        ["GIVEN", "FOLDER", "API_TOKEN"].map(|name| &seen[name]),
        ["[redacted]", "/srv/notes-1", "[redacted]"]
    );
    assert!(seen.contains_key("PATH"));
    assert!(!seen.keys().any(|name| name.starts_with("CARGO") || name == "PWD"), "{:?}", seen.keys());
    project.servers.close().await;
}

#[tokio::test]
async fn everything_over_http_is_used_again_after_a_restart() {
    let project = Project::new();
    let (server, port) = everything_on(0);
    let config = config(json!({"url": format!("http://127.0.0.1:{port}/mcp")}));
    exercise_everything(&project, &config).await;

    drop(server);
    let _server = everything_on(port);
    exercise_everything(&project, &config).await;
    project.servers.close().await;
}

#[tokio::test]
async fn filesystem_under_npx_works_in_the_project_folder() {
    let project = Project::new();
    let folder = project.folder.path();
    std::fs::create_dir_all(folder.join("node_modules/.bin")).unwrap();
    let program = "mcp-server-filesystem";
    std::os::unix::fs::symlink(reference_server(program), folder.join("node_modules/.bin").join(program))
        .unwrap();
    std::fs::create_dir(folder.join("team-notes")).unwrap();
    let config =
        config(json!({"command": "npx", "args": ["--offline", "--no", "--", program, "team-notes"]}));

    let path = folder.canonicalize().unwrap().join("team-notes/note.txt");
    project.call(&config, "write_file", json!({"path": path, "content": "hello"})).await.unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "hello");
    let read = project.call(&config, "read_text_file", json!({"path": path, "head": null})).await;
    assert_eq!(read.unwrap(), json!({"content": "hello"}));
    let missing = project.call(&config, "read_text_file", json!({"path": path.with_extension("md")})).await;
    assert_fails(missing, FaultKind::ToolError, true, &["ENOENT", "team-notes/note.md"]);
    project.servers.close().await;
}

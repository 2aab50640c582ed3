//! No process outlives its project, even one behind a wrapper that ignores every polite request.

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tenon_access::Secrets;
use tenon_mcp::{ServerConfig, Servers};

use crate::support::{Project, Running, SCRIPT, config, eventually, scripted};

const OWNER_FOLDER: &str = "TENON_TEST_OWNER_FOLDER";

fn stubborn() -> ServerConfig {
    config(json!({"command": "sh", "args": ["-c", "node \"$0\" stubborn; true", SCRIPT]}))
}

/// How many of the processes that the scripted server recorded still run.
fn alive(project: &Project) -> usize {
    let states = Command::new("ps").args(["-o", "stat=", "-p", &project.events("start").join(",")]).output();
    String::from_utf8(states.unwrap().stdout).unwrap().lines().filter(|state| !state.starts_with('Z')).count()
}

#[tokio::test]
async fn closing_ends_the_input_and_waits_and_a_later_call_reconnects() {
    let (project, config) = (Project::new(), scripted("plain"));
    for round in 1..=2 {
        project.run(&config, "pid").await.unwrap();
        project.servers.close().await;
        assert_eq!((project.events("end of input").len(), alive(&project)), (round, 0));
    }
}

#[tokio::test]
async fn closing_ends_a_stubborn_server_and_its_call() {
    let (project, config) = (Project::new(), stubborn());
    let close = async {
        eventually("the call arrives", || project.events("call").len() == 1).await;
        assert_eq!(alive(&project), 2);
        project.servers.close().await;
    };
    let (call, ()) = tokio::join!(project.run(&config, "hang"), close);
    assert!(call.unwrap_err().maybe_delivered);
    eventually("all have ended", || alive(&project) == 0).await;
}

#[tokio::test]
async fn dropping_ends_a_stubborn_server() {
    let project = Project::new();
    let servers = Servers::new(project.folder.path(), Secrets::from_environment());
    // Spawning also shows that the futures are Send.
    let used = tokio::spawn(async move {
        servers.tools("test", &stubborn()).await.unwrap();
        servers.call("test", &stubborn(), "pid", Value::Null).await.unwrap();
        servers
    });
    let servers = used.await.unwrap();
    assert_eq!(alive(&project), 2);
    drop(servers);
    eventually("all have ended", || alive(&project) == 0).await;
}

/// The test runs itself again, as the owner that is killed.
#[tokio::test]
async fn killing_the_owner_ends_a_stubborn_server() {
    if let Some(folder) = std::env::var_os(OWNER_FOLDER) {
        let servers = Servers::new(folder, Secrets::from_environment());
        let _ = servers.call("test", &stubborn(), "hang", Value::Null).await;
        return tokio::spawn(async move { servers.close().await }).await.unwrap();
    }
    let project = Project::new();
    let mut owner = Command::new(std::env::current_exe().unwrap());
    owner.arg("killing_the_owner").env(OWNER_FOLDER, project.folder.path()).stdout(Stdio::null());
    let owner = Running(owner.spawn().unwrap());
    eventually("the call arrives", || project.events("call").len() == 1).await;
    assert_eq!(alive(&project), 2);
    drop(owner);
    eventually("all have ended", || alive(&project) == 0).await;
}

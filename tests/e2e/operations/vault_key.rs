//! Serving a local store under another key than its vaults'.

use serde_json::json;

use crate::serve::fixture::{OPERATOR, Served};
use crate::support::{CommandOutput, Project, assert_has};

const OTHER_KEY: &str = "another key, which is long enough too";

fn refusal(project: &Project) -> String {
    let mut serve = project.command(&["serve", "--listen", "0"]);
    CommandOutput::from(serve.env("TENON_VAULT_KEY", OTHER_KEY).output().unwrap()).expect(2).stderr
}

#[test]
fn a_server_does_not_start_under_a_key_that_does_not_open_the_vault() {
    let project = Project::new(&[]);
    project.piped(&["var", "set", "CRM_KEY"], "secret").expect(0);
    assert_has(refusal(&project), &["cannot open the vault", "TENON_VAULT_KEY", "use the key that wrote it"]);
    assert_eq!(Served::start(&project, &[]).token, OPERATOR);
}

#[test]
fn tenants_vaults_settle_the_key_too_but_a_damaged_one_stops_no_other() {
    let project = Project::new(&[("tenon.toml", "accept_submissions = true\n[tenants.a]\n[tenants.b]")]);
    let tokens = ["a", "b"].map(|name| {
        project.json(0, &["token", "add", name, "--tenant", name, "--scope", "author"])["token"].take()
    });
    let server = Served::start(&project, &[]);
    for token in &tokens {
        let body = json!({"value": "secret"}).to_string();
        let reply = server.with_token(token.as_str().unwrap()).send("PUT /api/variables/KEY", &[], body);
        assert!(reply.status < 300, "{}", reply.status);
    }
    server.stop();
    assert_has(refusal(&project), &["cannot open the vault"]);
    project.write(".tenon/tenants/61/vault", "damaged");
    let server = Served::start(&project, &[]);
    assert_has(server.with_token(tokens[1].as_str().unwrap()).get("/api/variables").to_string(), &["KEY"]);
}

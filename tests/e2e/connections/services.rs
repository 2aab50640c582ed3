//! `auth` in `[mcp.NAME]` and `[providers.NAME]`.

use serde_json::json;

use super::Fixture;
use super::oauth::{MACHINE, WITH_SECRET};
use super::signatures::BEDROCK;

#[test]
fn an_mcp_server_gets_a_token_and_a_new_one_after_a_401() {
    let fixture = Fixture::new(3600);
    fixture.set(&format!("mcp.crm = {{ url = 'URL/mcp', auth = 'crm' }}\n[connections.crm]\n{MACHINE}\n{WITH_SECRET}"));
    fixture.project.write(
        "workflows/ask.yaml",
        "nodes: [{id: a, type: start, next: b}, {id: c, type: stop},
          {id: b, type: mcp, data: {mcp_server: crm, tool_name: whoami, output_key: out}, next: c}]",
    );
    for grants in [1, 2] {
        let outcome = fixture.tenon(&["run", "ask", "--json"]).expect(0).json();
        crate::support::assert_has(outcome["state"]["out"].to_string(), &["basic Bearer [redacted]"]);
        assert_eq!(fixture.grants().as_array().unwrap().len(), grants);
        fixture.control("revoke");
    }
    fixture.assert_nothing_leaked();
}

#[test]
fn bedrock_takes_sigv4_and_vertex_a_service_account() {
    let mut fixture = Fixture::new(3600);
    let account =
        json!({ "client_email": "robot@example.com", "private_key_id": "k1", "private_key": fixture.variables["RSA"] });
    fixture.variables.insert("ACCOUNT".into(), account.to_string());
    fixture.set(&format!(
        "grants.ask.model = true
        providers.bedrock = {{ base_url = 'URL/aws/v1', auth = 'aws' }}
        providers.vertex = {{ base_url = 'URL/vertex/v1/projects/p/locations/global/publishers/google', auth = 'google' }}
        [connections.aws]\n{BEDROCK}
        [connections.google]
        type = 'oauth2'
        grant = 'jwt_bearer'
        token_url = 'URL/assertion'
        key = '{{{{env.ACCOUNT}}}}'
        scopes = ['cloud']"
    ));
    fixture.project.write("tools/ask.yaml", "body: 'return host.model({ ...input, model: \"m\", prompt: \"Who?\" })'");
    for (provider, reply) in [("bedrock", "signed [redacted]"), ("vertex", "robot@example.com k1 cloud Bearer [redacted]")] {
        let input = json!({ "provider": provider }).to_string();
        assert_eq!(fixture.tenon(&["tool", "call", "ask", &input, "--json"]).expect(0).json()["result"], reply);
    }
    fixture.assert_nothing_leaked();
}

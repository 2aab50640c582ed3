//! Mistakes in the settings of connections.

use super::CALL;
use crate::support::{Project, assert_has};

/// Each line has settings, and then what `tenon check` says of them. Nothing is sent to these addresses.
const MISTAKES: &str = "\
connections.c = { type = 'oauth' } => oauth2
connections.c = { secret = 'x' } => type
connections.c = { type = 'hmac', secrett = 'x' } => `secret`
connections.c = { type = 'hmac', secret = '$KEY' } => {{env.NAME}}
connections.c = { type = 'hmac', secret = 'x', message = '{bdy}' } => {body_sha256}
connections.c = { type = 'hmac', secret = 'x', message = '{timestamp}' } => timestamp_header
connections.c = { type = 'hmac', secret = 'x', header = 'Host' } => sets the header host
connections.c = { type = 'jwt', key = 'x', claims.exp = 1 } => `exp`
connections.c = { type = 'jwt', key = 'x', claims.iss = '{{var.ID}}' } => takes no variable
connections.c = { type = 'aws_sigv4', access_key_id = 'a', secret_access_key = 'b', region = 'a/b', service = 's3' } => us-east-1
connections.c = { type = 'aws_sigv4', access_key_id = 'a', region = 'a', service = 's3' } => lacks a key
connections.c = { type = 'aws_sigv4', metadata_url = 'https://a.test', region = 'a', service = 's3' } => no effect alone
connections.c = { type = 'aws_sigv4', metadata = 'ec2', metadata_url = 'https://a.test', access_key_id = 'a', region = 'a', service = 's3' } => keep one
connections.c = { type = 'oauth2', grant = 'authorization_code', discover = 'https://a.test', client_id = 'a', client_secret = 'b' } => set `issuer`
connections.c = { type = 'oauth2', grant = 'authorization_code', discover = 'https://a.test', client_id = 'a' } => set `issuer`
connections.c = { type = 'oauth2', grant = 'authorization_code', discover = 'https://a.test', client_metadata_url = 'https://a.test' } => HTTPS and a path
connections.c = { OAUTH, grant = 'client_credentials', issuer = 'https://a.test' } => only for `discover`
connections.c = { OAUTH, grant = 'client_credentials' } => add `client_secret` or `key`
connections.c = { OAUTH, grant = 'device_code' } => no `device_url`
connections.c = { OAUTH, grant = 'client_credentials', refresh_token = 'x' } => takes no `refresh_token`
connections.c = { OAUTH, grant = 'refresh_token', refresh_token = 'x', params.scope = 'a' } => `scope` itself
connections.c = { OAUTH, grant = 'authorization_code', authorization_url = 'https://a.test', redirect_url = 'https://a.test' } => not on this machine
connections.c = { OAUTH, grant = 'authorization_code', discover = 'https://a.test' } => no other address
connections.c = { type = 'oauth2', grant = 'client_credentials' } => no `token_url`
grants.call.http = [{ url = 'https://*', auth = 'crm' }] => any server
grants.call.http = [{ url = 'https://a.test', auth = 'crn' }] => `crm`
grants.call.sign = ['crm'] => signs no data
mcp.m = { url = 'https://a.test', auth = 'hook' } => takes a token
mcp.m = { url = 'https://a.test', auth = 'crm', token_env = 'T' } => keep one
providers.openai = { auth = 'crm', api_key = 'x' } => keep one
providers.openai = { auth = 'none' } => no connection `none`
providers.vertex = { auth = 'crm' } => projects/PROJECT";

#[test]
fn check_names_each_mistake_and_its_remedy() {
    let project = Project::new(&[("tools/call.yaml", CALL)]);
    let known = "connections.crm = { type = 'basic', username = 'a' }\nconnections.hook = { type = 'hmac', secret = 'b' }";
    for (settings, said) in MISTAKES.lines().map(|line| line.split_once(" => ").unwrap()) {
        let settings =
            settings.replace("OAUTH", "type = 'oauth2', token_url = 'https://a.test', client_id = 'a'");
        let report = project.write("tenon.toml", format!("{known}\n{settings}")).tenon(&["check"]);
        assert_ne!(report.code, Some(0), "{settings}");
        // The report quotes the line, which must not be what matches.
        assert_has((report.stdout + &report.stderr).replace(&settings, ""), &[said]);
    }
    project.write("tenon.toml", "connections.c = { type = 'hmac', secret = '{{var.KEY}}' }");
    let report = project.tenon(&["check"]).expect(0);
    assert_has(report.stdout + &report.stderr, &["tenon var set KEY"]);
}

#[test]
fn a_password_that_is_written_as_a_number_is_not_quoted() {
    let project = Project::new(&[]);
    for number in ["918273645", "918273645.5", "918273645918273645918273645"] {
        let settings = format!("[connections.wiki]\ntype = 'basic'\nusername = 'ana'\npassword = {number}");
        let stderr = project.write("tenon.toml", settings).tenon(&["check"]).expect(2).stderr;
        assert!(!stderr.contains("918273645"), "{stderr}");
        assert_has(stderr, &["cannot be a number", "write text in quotes"]);
    }
}

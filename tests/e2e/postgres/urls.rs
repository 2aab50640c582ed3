//! URLs as hosting services give them, tried with both Tenon and psql.

use std::fs;
use std::process::Command;

use super::store_refusals::list_at;
use crate::support::postgres::{Postgres, program};
use crate::support::{CommandOutput, Project, assert_has};

/// Whether psql connects, with these variables and the project as its home.
fn psql_connects(project: &Project, url: &str, variables: &[(&str, &str)]) -> bool {
    let mut psql = Command::new(program("psql"));
    psql.args(["-Xwc", "SELECT", url])
        .env_clear()
        .env("HOME", project.path())
        .envs(variables.iter().copied());
    psql.current_dir(project.path()).output().unwrap().status.success()
}

fn tenon(project: &Project, url: &str, variables: &[(&str, &str)]) -> CommandOutput {
    let mut command = project.command(&["runs", "list"]);
    command.env("TENON_STORE", url).env("HOME", project.path()).envs(variables.iter().copied());
    command.current_dir(project.path()).output().unwrap().into()
}

/// A project with the server's certificate in `right.crt`, and an unrelated one in `wrong.crt` and `wrong.key`.
fn with_certificates(postgres: &Postgres) -> Project {
    let project = Project::new(&[]);
    fs::copy(postgres.use_tls(), project.path().join("right.crt")).unwrap();
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tenon \
        -keyout wrong.key -out wrong.crt";
    let made =
        Command::new("openssl").args(arguments.split_whitespace()).current_dir(project.path()).output();
    CommandOutput::from(made.unwrap()).expect(0);
    project
}

#[test]
fn tenon_and_psql_trust_the_same_certificates() {
    let postgres = Postgres::new();
    let project = with_certificates(&postgres);
    let url = postgres.database();
    // The certificate lists only 127.0.0.1.
    let misnamed = url.replace("127.0.0.1", "localhost");
    let (system, named) = ("SSL_CERT_FILE", "PGSSLROOTCERT");
    let agree = |url: &str, query: &str, variables: &[(&str, &str)], connects: bool| {
        let url = format!("{url}?{query}");
        assert_eq!(psql_connects(&project, &url, variables), connects, "psql: {url} {variables:?}");
        let said = tenon(&project, &url, variables).expect((!connects).into()).stderr;
        assert!(connects || said.contains("certificate"), "{said}");
    };
    for mode in ["require", "verify-ca", "verify-full"] {
        let naming = |file| format!("sslmode={mode}&sslrootcert={file}");
        agree(&url, &naming("right.crt"), &[], true);
        agree(&url, &naming("wrong.crt"), &[], false);
        agree(&url, &naming("wrong.crt"), &[(system, "right.crt")], false);
        agree(&url, &naming("right.crt"), &[(named, "wrong.crt")], true);
        agree(&url, &format!("sslmode={mode}"), &[(named, "wrong.crt")], false);
        agree(&misnamed, &naming("right.crt"), &[], mode != "verify-full");
    }
    agree(&url, "sslmode=require", &[], true);
    agree(&url, "sslmode=disable&sslmode=require&sslrootcert=wrong.crt", &[], false);
    project.write(".postgresql/root.crt", fs::read_to_string(project.path().join("wrong.crt")).unwrap());
    agree(&url, "sslmode=require", &[], false);

    // psql knows `system` only from version 16.
    let url = format!("{url}?sslrootcert=system");
    tenon(&project, &url, &[(system, "right.crt")]).expect(0);
    tenon(&project, &url, &[(system, "wrong.crt")]).expect(1);
    tenon(&project, &url, &[(system, "wrong.crt"), (named, "right.crt")]).expect(1);
    let (plain, pem) = (
        postgres.database() + "?sslmode=verify-full",
        fs::read_to_string(project.path().join("right.crt")).unwrap(),
    );
    tenon(&project, &plain, &[(named, &pem)]).expect(0);
    tenon(&project, &plain, &[(system, "right.crt"), (named, "system")]).expect(0);
    assert_has(tenon(&project, &format!("{url}&sslmode=require"), &[]).expect(2).stderr, &["verify-full"]);
}

#[test]
fn a_named_authority_goes_with_a_client_certificate_and_large_values() {
    let postgres = Postgres::new();
    let project = with_certificates(&postgres);
    fs::copy(project.path().join("wrong.crt"), postgres.dir.join("data/clients.crt")).unwrap();
    postgres.sql("postgres", "ALTER SYSTEM SET ssl_ca_file = 'clients.crt'");
    let access = "local all postgres trust\nhostssl all tenon 127.0.0.1/32 cert";
    fs::write(postgres.dir.join("data/pg_hba.conf"), access).unwrap();
    postgres.restart();
    let url = format!("{}?sslrootcert=right.crt", postgres.database());
    assert_has(tenon(&project, &url, &[]).expect(1).stderr, &["client certificate"]);
    project.write("tenon.toml", format!("store = '{url}&sslcert=wrong.crt&sslkey=wrong.key'"));
    let message = "0123456789".repeat(300_000);
    let nodes =
        format!("[{{id: a, type: start, next: b}}, {{id: b, type: stop, data: {{reply: '{message}'}}}}]");
    project.write("workflows/long.yaml", format!("nodes: {nodes}"));
    project.tenon(&["run", "long", "--id", "long"]).expect(0);
    assert!(project.tenon(&["runs", "show", "long", "--json"]).expect(0).stdout.contains(&message));
}

#[test]
fn channel_binding_is_kept_by_verifying_the_certificate_and_the_host() {
    let postgres = Postgres::new();
    let project = with_certificates(&postgres);
    let url = postgres.database().replace("//tenon:", "//careful:");
    let neon = format!("{url}?sslmode=require&channel_binding=require");
    let trusting = [("SSL_CERT_FILE", "right.crt")];
    assert!(psql_connects(&project, &neon, &[]));
    tenon(&project, &neon, &trusting).expect(0);
    assert_has(tenon(&project, &neon, &[]).expect(1).stderr, &["certificate", "sslrootcert"]);
    let misnamed = neon.replace("127.0.0.1", "localhost");
    assert_has(tenon(&project, &misnamed, &trusting).expect(1).stderr, &["not valid for name"]);
    let plain = neon.replace("sslmode=require", "sslmode=disable");
    assert_has(tenon(&project, &plain, &[]).expect(2).stderr, &["channel_binding", "needs TLS"]);
}

#[test]
fn a_parameter_works_or_is_refused_by_name() {
    let (project, postgres) = (Project::new(&[]), Postgres::shared());
    let url = postgres.database();
    for query in [
        "connect_timeout=10&channel_binding=prefer&gssencmode=disable&client_encoding=utf8",
        "connect_timeout=0&keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=5",
        "target_session_attrs=read-write&sslmode=allow&options=-c%20work_mem%3D8MB",
    ] {
        let url = format!("{url}?{query}");
        assert!(psql_connects(&project, &url, &[]), "{url}");
        assert_eq!(list_at(&project, &url).expect(0).stderr, "");
    }
    list_at(&project, &format!("{url}?schema=public&pgbouncer=true&connection_limit=1&pool_timeout=9"))
        .expect(0);
    for name in ["gssencmode", "schema", "target_session_attrs", "sslcrl", "require_auth", "connect_timeout"]
    {
        assert_has(list_at(&project, &format!("{url}?{name}=require")).expect(2).stderr, &[name]);
    }
    let two = url.replace("127.0.0.1", &format!("127.0.0.1:{},127.0.0.1", postgres.port));
    assert_has(list_at(&project, &two).expect(2).stderr, &["several hosts"]);

    let name = url.rsplit('/').next().unwrap();
    postgres.sql("postgres", &format!("ALTER DATABASE {name} SET default_transaction_read_only = on"));
    for (target, connects) in [("any", true), ("primary", true), ("read-write", false)] {
        let url = format!("{url}?target_session_attrs={target}");
        assert_eq!(psql_connects(&project, &url, &[]), connects);
        list_at(&project, &url).expect((!connects).into());
    }
}

#[test]
fn connect_timeout_limits_the_wait_for_a_silent_server() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://a@{}/a?connect_timeout=2", silent.local_addr().unwrap());
    assert_has(list_at(&Project::new(&[]), &url).expect(1).stderr, &["no answer in 2 seconds"]);
}

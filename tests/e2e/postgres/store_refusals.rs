//! Wrong URLs, passwords, certificates and schemas.

use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::{CommandOutput, Project, Response, Server, assert_has};

pub fn list_at(project: &Project, url: &str) -> CommandOutput {
    let ran = CommandOutput::from(
        project.command(&["runs", "list", "--json"]).env("TENON_STORE", url).output().unwrap(),
    );
    assert!(!ran.stdout.contains(PASSWORD) && !ran.stderr.contains(PASSWORD), "{}{}", ran.stdout, ran.stderr);
    ran
}

#[test]
fn a_wrong_url_is_explained_without_its_password() {
    let (project, url) = (Project::new(&[]), Postgres::shared().database());
    let careful = url.replace("//tenon:", "//careful:");
    let not_postgres = Server::start(|_| Some(Response::ok("")));
    for (url, code, parts) in [
        (url.replace("postgres:", "mysql:"), 2, ["TENON_STORE", "postgres://USER"]),
        (format!("{url}?sslmod=require"), 2, ["parameter", "sslmode"]),
        (url.replace(PASSWORD, &format!("{PASSWORD}/x")), 2, ["URL", "percent-encoded"]),
        (careful.replace(PASSWORD, &format!("{PASSWORD}2")), 1, ["authentication failed", "check the user"]),
        (format!("{url}x"), 1, ["does not exist", "createdb"]),
        (
            not_postgres.url.replace("http://", &format!("postgres://a:{PASSWORD}@")),
            1,
            ["a@127.0.0.1", "check that"],
        ),
    ] {
        assert_has(list_at(&project, &url).expect(code).stderr, &parts);
    }
    list_at(&project, &careful).expect(0);
}

#[test]
fn a_typo_in_the_settings_neither_shows_the_password_nor_falls_back_to_the_local_store() {
    let url = Postgres::shared().database();
    for settings in [
        format!("store = '{url}"),
        format!("stor = '{url}'"),
        format!("store = '{url}'\nlease_seconds = 0"),
        format!("[limits]\nstore = '{url}'"),
        format!("[grants]\nstore = '{url}'"),
    ] {
        let project = Project::new(&[("tenon.toml", &settings)]);
        for command in [&["runs", "list", "--json"][..], &["check", "--json"]] {
            let CommandOutput { stdout, stderr, .. } = project.tenon(command).expect(2);
            assert!(stderr.contains("tenon.toml") && !(stdout + &stderr).contains(PASSWORD), "{stderr}");
        }
    }
}

#[test]
fn a_newer_schema_is_refused_and_left_as_it_is() {
    let (project, postgres) = (Project::new(&[]), Postgres::shared());
    let url = postgres.database();
    list_at(&project, &url).expect(0);
    postgres.sql(&url, "UPDATE tenon.store SET version = 99");
    assert_has(list_at(&project, &url).expect(1).stderr, &["version 99", "newer Tenon"]);
    assert_eq!(postgres.sql(&url, "SELECT version FROM tenon.store"), "99");
}

#[test]
fn a_self_signed_certificate_passes_only_if_it_is_named_or_not_checked() {
    let (project, postgres) = (Project::new(&[]), Postgres::new());
    let url = postgres.database();
    assert_has(
        list_at(&project, &format!("{url}?sslmode=require")).expect(1).stderr,
        &["does not support TLS"],
    );
    let trusting = format!("{url}?sslrootcert={}", postgres.use_tls().display());
    let refusal = list_at(&project, &format!("{url}?sslmode=verify-full")).expect(1).stderr;
    assert_has(refusal, &["certificate", "sslrootcert"]);
    let another_name = trusting.replace("127.0.0.1", "localhost");
    assert_has(list_at(&project, &another_name).expect(1).stderr, &["not valid for name"]);
    list_at(&project, &trusting).expect(0);
    list_at(&project, &format!("{url}?sslmode=require")).expect(0);
}

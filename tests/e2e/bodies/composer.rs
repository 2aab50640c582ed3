//! Composer itself, and popular packages, each doing its usual job. The bodies are in `tests/composer/tools`.

use std::process::Command;
use std::{env, fs};

use serde_json::json;

use super::assert_error;
use super::php_imports::{call, php};
use crate::support::{CommandOutput, Project, assert_has, repository};

/// Runs `tenon install`, with a Composer that knows only the packages in the project's folder `links`.
fn install(project: &Project, arguments: &[&str]) -> CommandOutput {
    // Composer keeps the locked version of a package in a folder only if it is told to copy that package.
    let locked = json!({ "type": "path", "url": "links/first*", "options": { "symlink": false } });
    let repositories = json!([locked, { "type": "path", "url": "links/*" }, { "packagist.org": false }]);
    project.write(".composer/config.json", json!({ "repositories": repositories }).to_string());
    fs::create_dir_all(project.path().join("links")).unwrap();
    let mut command = project.command(&[&["install"], arguments].concat());
    command.env("PATH", env::var_os("PATH").unwrap()).env("COMPOSER_HOME", project.path().join(".composer"));
    command.output().unwrap().into()
}

/// The folder of the real packages. The script also installs Composer.
fn real_packages() -> &'static str {
    static FOLDER: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let output = Command::new(repository().join("scripts/install-composer-packages")).output().unwrap();
        CommandOutput::from(output).expect(0).stdout
    });
    FOLDER.trim_end()
}

#[test]
fn packages_do_their_jobs() {
    let read = |file: &str| fs::read_to_string(repository().join("tests/composer").join(file)).unwrap();
    let project = Project::new(&[
        ("composer.json", &read("composer.json").replace("REPOSITORY", real_packages())),
        ("templates/list.twig", &read("templates/list.twig")),
    ]);
    install(&project, &[]).expect(0);
    for (name, expected) in [
        ("carbon", json!(["2027-04-30T09:00:00+01:00", "2 months after", "Freitag, 30. April"])),
        ("collections", json!([r"Illuminate\Support\Collection", { "Faro": 5, "Beja": 1 }])),
        ("commonmark", json!("<h1>Hi</h1>\n<p><del>old</del> <em>new</em></p>\n")),
        ("csv", json!([{ "city": "São Paulo", "note": "says \"hi\", twice" }])),
        ("jwt", json!(["ana", true])),
        ("math", json!(["1267650600228229401496703205376", "3.3333"])),
        ("monolog", json!(r#"WARNING Low stock {"left":2}"#)),
        ("parsedown", json!(r#"<p>A <a href="/a">link</a></p>"#)),
        ("psr7", json!("POST /c?d=%C3%A9 HTTP/1.1\r\nHost: example.com\r\n\r\nhi")),
        ("twig", json!("<h1>Ana, &lt;b&gt;</h1> 1,234.50\n")),
        ("uuid", json!(["886313e1-3b8a-5372-9b90-0c9aee199e5d", 4, 7])),
        ("versions", json!(["3", false])),
        ("yaml", json!("a: 1\nb:\n    - zwei\n")),
    ] {
        let file = format!("tools/{name}.php");
        project.write(&file, read(&file)).write(&format!("tools/{name}.yaml"), format!("source: {name}.php"));
        assert_eq!(project.json(0, &["tool", "call", name])["result"], expected, "{name}");
    }
    let failed = project.json(1, &["tool", "call", "jwt", r#"{"rsa": true}"#]);
    assert_error(&failed, "guest_error", &["lcobucci/jwt needs ext-openssl", "tools/jwt.php:6"]);
}

#[test]
fn install_runs_only_the_tools_that_have_something_to_fetch() {
    let manifest = r#"{"require": {"php": "^8.2"}, "autoload": {"psr-4": {"App\\": "app/"}}}"#;
    let project = Project::new(&[("composer.json", manifest), ("links/a/package.json", r#"{"name": "a"}"#)]);
    CommandOutput::from(project.command(&["install"]).env_remove("PATH").output().unwrap()).expect(0);

    // Neither of these lists could be fetched.
    let manifest = r#"{"require": {"acme/unknown": "*"}}"#;
    project.write("composer.json", manifest).write("requirements.txt", "--not-a-package");
    assert_has(install(&project, &["./links/a"]).expect(0).stderr, &["Commit package-lock.json."]);
    assert_eq!(fs::read_to_string(project.path().join("composer.json")).unwrap(), manifest);
    assert!(!project.path().join("vendor").exists());
}

#[test]
fn install_locks_what_the_engine_can_run_and_runs_no_script() {
    real_packages();
    let project = Project::new(&[]);
    let read = |file| fs::read_to_string(project.path().join(file)).unwrap();
    let publish = |name: &str, version: &str, require| {
        let about = json!({
            "name": format!("acme/{name}"), "version": version, "require": require, "autoload": { "files": ["f.php"] },
        });
        project.write(&format!("links/{name}{version}/composer.json"), about.to_string());
        let code = format!("<?php function {name}() {{ return '{version}'; }}");
        project.write(&format!("links/{name}{version}/f.php"), code);
    };
    publish("first", "1.0", json!({ "php": "~8.4.0", "ext-bcmath": "*" }));
    publish("first", "2.0", json!({ "php": ">=8.5" }));
    publish("second", "1.0", json!({ "php": "*" }));
    publish("native", "1.0", json!({ "ext-curl": "*" }));

    let without_composer = project.command(&["install", "--php", "acme/first"]).env_remove("PATH").output();
    assert_has(CommandOutput::from(without_composer.unwrap()).expect(2).stderr, &["apt install composer"]);
    assert_has(install(&project, &["--php", "acme/unknown"]).expect(2).stderr, &["acme/unknown"]);
    assert!(!project.path().join("composer.json").exists());
    assert_has(install(&project, &["--php", "acme/first"]).expect(0).stderr, &["composer.lock"]);
    assert_eq!(call(&project, "return first();", 0)["result"], "1.0");

    // A requirement that is written by hand is fetched, and the locked version of the other stays.
    publish("first", "1.1", json!({ "php": "*" }));
    let edit = r#""scripts": {"post-install-cmd": "touch ran", "post-update-cmd": "touch ran"},
                  "require": {"acme/second": "*","#;
    project.write("composer.json", read("composer.json").replace(r#""require": {"#, edit));
    install(&project, &[]).expect(0);
    project.write("tools/t.yaml", php("return [first(), second()];"));
    assert_eq!(project.json(0, &["tool", "call", "t"])["result"], json!(["1.0", "1.0"]));
    assert!(!project.path().join("ran").exists());

    let before = ["composer.json", "composer.lock"].map(read);
    assert_has(
        install(&project, &["--php", "acme/native"]).expect(2).stderr,
        &["acme/native needs ext-curl"],
    );
    assert_eq!(["composer.json", "composer.lock"].map(read), before);
}

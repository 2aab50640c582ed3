//! Popular Python packages, each doing its usual job in a body. The bodies are in `tests/pypi/tools`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::{Value, json};

use super::python::with_python;
use super::python_library::web_server;
use super::{assert_error, json_of};
use crate::operations::tls;
use crate::support::{CommandOutput, Project, assert_has, repository, target_dir};

/// A project with the bodies, in which `tenon install` has fetched the locked packages.
static INSTALLED: LazyLock<PathBuf> = LazyLock::new(|| {
    let (folder, cases) = (target_dir().join("pypi-packages"), repository().join("tests/pypi"));
    fs::create_dir_all(folder.join("tools")).unwrap();
    for file in ["requirements.txt", "requirements.lock"] {
        fs::copy(cases.join(file), folder.join(file)).unwrap();
    }
    for file in fs::read_dir(cases.join("tools")).unwrap().map(Result::unwrap) {
        let copy = folder.join("tools").join(file.file_name());
        fs::copy(file.path(), &copy).unwrap();
        fs::write(copy.with_extension("yaml"), format!("source: {}", file.file_name().display())).unwrap();
    }
    let grant = |name| format!("[grants.{name}]\nhttp = ['http://127.0.0.1:*', 'https://127.0.0.1:*']\n");
    fs::write(folder.join("tenon.toml"), ["requests", "httpx"].map(grant).concat()).unwrap();
    install(&Project::new(&[]), &["-C", folder.to_str().unwrap()]).expect(0);
    folder
});

/// Runs `tenon install` with this machine's settings for pip.
fn install(project: &Project, arguments: &[&str]) -> CommandOutput {
    let mut command = project.command(&[&["install"], arguments].concat());
    command.envs(env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("TENON_")));
    command.output().unwrap().into()
}

fn call(home: &Project, name: &str, input: &Value, status: i32) -> Value {
    let arguments = ["-C", INSTALLED.to_str().unwrap(), "tool", "call", name, &input.to_string()];
    json_of(with_python(home, &arguments).env("SSL_CERT_FILE", home.path().join("ours.crt")), status)
}

#[test]
fn requests_and_httpx_go_through_the_hosts_egress() {
    let home = tls::with_issuers();
    tls::issue(&home, "ours", "IP:127.0.0.1", 1);
    let (_secure, address) = tls::serve(&home, "server");
    for name in ["requests", "httpx"] {
        let server = web_server();
        let input = json!({ "url": server.url, "secure_url": format!("https://{address}") });
        assert_eq!(call(&home, name, &input, 0)["result"], 200);

        let (sent, by_name) = (server.requests().len(), server.url.replace("127.0.0.1", "localhost"));
        let refused = call(&home, name, &json!({ "url": by_name }), 1);
        assert_error(&refused, "denied", &[&format!("tools/{name}.py:"), &format!("[grants.{name}]")]);
        assert_eq!(server.requests().len(), sent);
    }
}

#[test]
fn packages_do_their_jobs() {
    let home = tls::with_issuers();
    for (name, expected) in [
        ("dateutil", json!(["2027-02-28T09:00:00+00:00", "2027-04-30T09:00:00+01:00"])),
        ("beautifulsoup", json!([["São & co", "/a"]])),
        ("jinja", json!("<h1>A, &lt;B&gt;</h1>")),
        ("yaml", json!("day: 2027-01-02\nitems:\n- 1\n- zwei\n")),
        ("openpyxl", json!([["São Paulo", 2.5, "2027-01-02T00:00:00", "=B1*2"]])),
        ("pypdf", json!([2, "Invoice 4821"])),
    ] {
        assert_eq!(call(&home, name, &json!({}), 0)["result"], expected, "{name}");
    }
}

#[test]
fn install_adds_and_locks_wheels_and_keeps_their_versions() {
    let code = "language: python\nbody: |\n  import six\n  return six.__version__";
    let project = Project::new(&[("tools/t.yaml", code), ("requirements.txt", "# Ours\r\n")]);
    let read = |file| fs::read_to_string(project.path().join(file)).unwrap();
    let version = || json_of(&mut with_python(&project, &["tool", "call", "t"]), 0)["result"].take();
    assert_has(install(&project, &["--python", "six==1.15.0"]).expect(0).stderr, &["requirements.lock"]);
    assert_eq!(version(), "1.15.0");
    install(&project, &["--python", "Six==1.16.0"]).expect(0);
    assert_eq!((version(), read("requirements.txt")), (json!("1.16.0"), "# Ours\nSix==1.16.0\n".into()));

    // Another package leaves the locked version alone, though the requirement now allows a later one.
    let loosened = |file| project.write(file, read(file).replace("Six==1.16.0", "six"));
    (_, _) = (loosened("requirements.txt"), loosened("requirements.lock"));
    install(&project, &["--python", "mdurl"]).expect(0);
    let lock = read("requirements.lock");
    assert!(lock.contains("\nsix==1.16.0 --hash=sha256:8abb2f1d") && !lock.contains("://"), "{lock}");

    // docopt has no wheel, so installing it would run its `setup.py`.
    assert_has(install(&project, &["--python", "docopt"]).expect(2).stderr, &["docopt", "needs a wheel"]);
    assert_eq!(
        (read("requirements.lock"), read("requirements.txt").contains("docopt")),
        (lock.clone(), false)
    );
    project.write("requirements.lock", lock.replace(":8abb", ":0000"));
    assert_has(install(&project, &[]).expect(2).stderr, &["HASHES"]);
    assert_eq!(version(), "1.16.0");
}

/// Puts a wheel of version 1.0 in the project's folder `links`.
fn add_wheel(project: &Project, name: &str, metadata: &str) {
    let about = format!("{name}-1.0.dist-info");
    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{metadata}\n");
    project.write(&format!("links/{about}/METADATA"), metadata).write(&format!("links/{about}/RECORD"), "");
    project.write(&format!("links/{about}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n");
    zip(project, &format!("{name}-1.0-py3-none-any.whl"), &about);
}

fn zip(project: &Project, archive: &str, folder: &str) {
    let mut python = Command::new("python3");
    python.args(["-m", "zipfile", "-c", archive, folder]).current_dir(project.path().join("links"));
    assert!(python.status().unwrap().success());
}

/// pip splits its settings at spaces, which the folders of these tests have.
fn url_of(path: &std::path::Path) -> String {
    format!("file://{}", path.display()).replace(' ', "%20")
}

fn install_from_links(project: &Project, name: &str) -> CommandOutput {
    let mut command = project.command(&["install", "--python", name]);
    command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", url_of(&project.path().join("links")));
    command.output().unwrap().into()
}

#[test]
fn install_builds_no_dependency_that_a_wheel_gives_by_url() {
    let backend = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']";
    let project = Project::new(&[("links/dep/pyproject.toml", backend)]);
    let (mark, source) = (project.path().join("ran"), project.path().join("links/dep-1.0.zip"));
    project.write("links/dep/backend.py", format!("open('{}', 'w')", mark.display()));
    zip(&project, "dep-1.0.zip", "dep");
    add_wheel(&project, "one", &format!("Requires-Dist: dep @ {}", url_of(&source)));
    assert_has(install_from_links(&project, "one").expect(2).stderr, &["source code at a URL"]);
    assert!(!mark.exists());
}

#[test]
fn adding_a_package_checks_the_hashes_of_the_others() {
    let project = Project::new(&[]);
    let lock = || fs::read_to_string(project.path().join("requirements.lock")).unwrap();
    add_wheel(&project, "one", "");
    add_wheel(&project, "two", "");
    install_from_links(&project, "one").expect(0);
    let before = lock();
    add_wheel(&project, "one", "Summary: Replaced");
    assert_has(install_from_links(&project, "two").expect(2).stderr, &["one==1.0", "does not have the hash"]);
    assert_eq!(lock(), before);
}

#[test]
fn install_replaces_only_what_it_wrote_and_passes_pip_no_option() {
    for (file, text, words) in [
        ("python_modules/own.py", "", "python_modules was not written by"),
        ("requirements.lock", "six==1.16.0", "requirements.lock was not written by"),
        ("requirements.txt", "six\n-e .", "requirements.txt:2"),
    ] {
        let project = Project::new(&[("requirements.txt", "six"), (file, text)]);
        assert_has(project.tenon(&["install"]).expect(2).stderr, &[words]);
        assert_eq!(fs::read_to_string(project.path().join(file)).unwrap(), text);
    }
}

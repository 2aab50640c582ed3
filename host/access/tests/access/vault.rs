//! The vault, in temporary folders.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::{TempDir, tempdir};
use tenon_access::VariableKind::{Credential, Generic};
use tenon_access::{Egress, Secrets, Vault};
use tenon_base::FaultKind;

use crate::support::{KEY, LIMIT, Server, header, name, reply, secrets, text};

fn vault() -> (TempDir, Vault) {
    let folder = tempdir().unwrap();
    let vault =
        Vault::of_project(folder.path().join("project")).with_key_file(folder.path().join("user/key"));
    (folder, vault)
}

#[test]
fn variables_are_stored_replaced_and_removed_and_credentials_never_show() {
    let (folder, vault) = vault();
    vault.set("CRM_KEY", KEY, Credential).unwrap();
    vault.set("BRAND", "Old", Generic).unwrap();
    vault.set("BRAND", "Acme\n", Generic).unwrap();

    assert_eq!(
        serde_json::to_string(&vault.list().unwrap()).unwrap(),
        r#"[{"name":"BRAND","kind":"generic","value":"Acme\n"},{"name":"CRM_KEY","kind":"credential"}]"#
    );
    assert_eq!(vault.generic("BRAND").unwrap().as_deref(), Some("Acme\n"));
    assert_eq!(vault.generic("OTHER").unwrap(), None);
    assert_eq!(vault.generic("CRM_KEY").unwrap_err().kind, FaultKind::Denied);

    let stored = fs::read(folder.path().join("project/.tenon/vault")).unwrap();
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.starts_with("tenon-vault 1\n") && !stored.contains(KEY) && !stored.contains("CRM_KEY"));
    assert_eq!(fs::read_to_string(folder.path().join("project/.tenon/.gitignore")).unwrap(), "*\n");
    #[cfg(unix)]
    for file in ["project/.tenon/vault", "user/key"] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(fs::metadata(folder.path().join(file)).unwrap().permissions().mode() & 0o777, 0o600);
    }

    assert!(vault.remove("CRM_KEY").unwrap() && !vault.remove("CRM_KEY").unwrap());
    assert_eq!(vault.list().unwrap().len(), 1);
}

#[test]
fn reading_and_refused_writes_create_nothing() {
    let (folder, vault) = vault();
    assert!(vault.list().unwrap().is_empty() && !vault.remove("A").unwrap());
    let long = "A".repeat(20_000);
    for (name, value) in
        [("", "v"), ("lower", "v"), ("1A", "v"), (KEY, "v"), (&long, "v"), ("A", " "), ("A", &long)]
    {
        let fault = vault.set(name, value, Credential).unwrap_err();
        assert!(fault.kind == FaultKind::InvalidInput && !fault.message.contains(KEY), "{fault}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_vault_that_cannot_be_opened_says_why_and_is_not_overwritten() {
    let (folder, vault) = vault();
    vault.set("A", "1", Generic).unwrap();
    let (path, key_path) = (folder.path().join("project/.tenon/vault"), folder.path().join("user/key"));
    let (sealed, key) = (fs::read(&path).unwrap(), fs::read(&key_path).unwrap());
    let fails_with = |expected: &str| {
        let before = fs::read(&path).unwrap();
        let fault = vault.set("B", "2", Generic).unwrap_err();
        assert!(fault.message.contains(expected), "{fault}");
        assert_eq!(fs::read(&path).unwrap(), before);
    };

    fs::remove_file(&key_path).unwrap();
    fails_with("put it back");
    fs::write(&key_path, "short").unwrap();
    fails_with("shorter than 32");
    fs::write(&key_path, "0".repeat(64)).unwrap();
    fails_with("was not written with the key file");
    fs::write(&key_path, key).unwrap();
    fs::write(&path, "tenon-vault 2\n").unwrap();
    fails_with("newer version");
    for at in 0..sealed.len() {
        let mut changed = sealed.clone();
        changed[at] ^= 1;
        for damaged in [&changed, &sealed[..at]] {
            fs::write(&path, damaged).unwrap();
            fails_with("cannot open the vault");
        }
    }
}

/// The key comes from the environment, so the test runs itself again in processes of its own.
#[test]
fn processes_write_at_once_under_the_key_that_their_environment_names() {
    if let Ok(prefix) = std::env::var("TENON_TEST_PREFIX") {
        let vault = Vault::of_project("project");
        (0..5).for_each(|n| vault.set(&format!("{prefix}{n}"), "v", Generic).unwrap());
        assert!(!format!("{vault:?}").contains(fs::read_to_string("user/vault.key").unwrap().trim()));
        return;
    }
    let folder = tempdir().unwrap();
    let start = |prefix: &str, config: &str, key: &str| {
        Command::new(std::env::current_exe().unwrap())
            .arg("processes_write_at_once")
            .current_dir(&folder)
            .envs([("TENON_TEST_PREFIX", prefix), ("TENON_CONFIG_DIR", config), ("TENON_VAULT_KEY", key)])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let finish = |child: Child| {
        let report = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
        assert!(report.contains("1 passed"), "{report}");
    };
    ["A", "B", "C", "D"].map(|prefix| start(prefix, "user", "")).into_iter().for_each(finish);
    let within = |path: &str| Path::join(folder.path(), path);
    finish(start("E", "unused", &fs::read_to_string(within("user/vault.key")).unwrap()));

    let vault = Vault::of_project(within("project")).with_key_file(within("user/vault.key"));
    assert_eq!(vault.list().unwrap().len(), 25);
    assert!(!within("unused").exists());
}

#[tokio::test]
async fn a_grant_sends_and_masks_a_stored_credential() {
    let (_folder, vault) = vault();
    let server = Server::start(|seen| reply(200, &[], header(&seen.headers, "x-key")[0]));
    let grant = server.grant("headers = { X-Key = '{{var.CRM_KEY}}' }");
    let egress = Egress::new(secrets().with_vault(vault.clone()));

    let error = egress.send(&name("crm"), &grant, server.get("/"), LIMIT).await.unwrap_err();
    assert!(error.fault.message.contains("tenon var set CRM_KEY"), "{error}");
    vault.set("CRM_KEY", "stored-secret-1\n", Credential).unwrap();
    let response = egress.send(&name("crm"), &grant, server.get("/"), LIMIT).await.unwrap();
    assert_eq!(header(&server.seen()[0].headers, "x-key"), ["stored-secret-1"]);
    assert_eq!(text(&response), "[redacted]");
}

#[test]
fn settings_are_rendered_once_in_either_spelling() {
    let (_folder, vault) = vault();
    vault.set("A", "{{env.A}}", Credential).unwrap();
    vault.set("B", "b", Credential).unwrap();
    let secrets = Secrets::from_map([("A", "a"), ("C", "c")]).with_vault(vault);
    for (text, expected) in
        [("env:A", "a"), ("var:A", "{{env.A}}"), ("{{ env.A }}-{{var.B}}", "a-b"), ("see env:A", "see env:A")]
    {
        assert_eq!(secrets.render(text).unwrap(), expected);
    }
    let found = |names| format!("{:?}", secrets.find(names).unwrap());
    assert_eq!(
        [found(&["B", "C"]), found(&["Z", "B"]), found(&["Z"])],
        ["Some({{env.C}})", "Some({{var.B}})", "None"]
    );
}

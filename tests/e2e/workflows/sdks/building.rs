//! What `plugin new` and `plugin build` refuse, and what a build cannot reach.

use std::fs;

use serde_json::json;

use super::build;
use crate::support::{CommandOutput, Project, assert_has};

const CANARY: &str = "canary-7f3a91";

fn started(language: &str) -> Project {
    let project = Project::new(&[]);
    project.tenon(&["plugin", "new", "p", "--lang", language]).expect(0);
    project
}

fn edit(project: &Project, file: &str, from: &str, to: &str) {
    let text = fs::read_to_string(project.path().join(file)).unwrap();
    assert!(text.contains(from), "{file} has no `{from}`");
    project.write(file, text.replace(from, to));
}

#[test]
fn new_names_a_plugin_after_its_folder_and_overwrites_nothing() {
    let project = Project::new(&[("My Tools/.gitignore", "mine\n")]);
    let new = ["-C", "My Tools", "plugin", "new", "--lang", "c"];
    project.tenon(&new).expect(0);
    assert_has(project.tenon(&new).expect(2).stderr, &["plugin.c already exists"]);
    assert_eq!(fs::read_to_string(project.path().join("My Tools/.gitignore")).unwrap(), "mine\n");
    // A fresh clone has no SDK.
    fs::remove_dir_all(project.path().join("My Tools/.tenon")).unwrap();
    assert_eq!(
        build(&project, &["-C", "My Tools", "--json"]).expect(0).json()["file"],
        "My Tools/my-tools.wasm"
    );

    assert_has(project.tenon(&["plugin", "new", "x", "--lang", "pyton"]).expect(2).stderr, &["`python`"]);
    assert_has(build(&project, &[]).expect(2).stderr, &["src/lib.rs", "tenon plugin new"]);
}

#[test]
fn a_missing_toolchain_gives_the_command_that_installs_it() {
    for (language, command) in [
        ("rust", "https://sh.rustup.rs"),
        ("ts", "apt install npm"),
        ("python", "install componentize-py"),
        ("c", "apt install clang lld wasi-libc libclang-rt-dev-wasm32"),
    ] {
        let project = started(language);
        let mut bare = project.command(&["plugin", "build", "p"]);
        assert_has(CommandOutput::from(bare.env("PATH", "").output().unwrap()).expect(1).stderr, &[command]);
    }
}

#[test]
fn a_failed_build_says_why_and_keeps_the_last_component() {
    let project = started("c");
    build(&project, &["p"]).expect(0);
    let component = || fs::read(project.path().join("p/p.wasm")).unwrap();
    let (good, file) = (component(), "p/src/plugin.c");
    for (from, to, cause) in [
        ("int words = 0;", "int words = nothing;", "src/plugin.c:12:"),
        (".name = \"p\"", ".name = \"../p\"", "\"../p\" cannot name a plugin"),
        (".tools = tools,", ".tools = tools, .needs = TENON_JSON({\"htp\": []}),", "its `needs` are wrong"),
        ("[\"name\"]", "\"nombre\"", "description of `greet` is wrong"),
    ] {
        edit(&project, file, from, to);
        let failed = build(&project, &["p", "--json"]).expect(2).json();
        assert_eq!(failed["error"]["kind"], "compile");
        assert_has(failed["error"]["message"].clone(), &[cause]);
        assert_eq!(component(), good);
        edit(&project, file, to, from);
    }
}

#[test]
fn the_compiler_reads_only_the_plugin_and_what_the_author_names() {
    let project = started("c");
    project.write("library/word.h", format!("#define WORD \"{CANARY}\"\n"));
    edit(
        &project,
        "p/src/plugin.c",
        "#include <ctype.h>",
        "#include <ctype.h>\n#include \"../../library/word.h\"",
    );
    edit(&project, "p/src/plugin.c", "\"Hello, %s!\"", "WORD \", %s!\"");
    let refused = build(&project, &["p"]).expect(2).stderr;
    assert!(!refused.contains(CANARY));
    assert_has(refused, &["word.h", "--readable DIR"]);

    build(&project, &["p", "--readable", "library", "-o", "out/q.wasm"]).expect(0);
    let called = project.json(0, &["tool", "call", "greet", r#"{"name": "Ana"}"#, "--plugin", "out/q.wasm"]);
    assert_eq!(called["result"], format!("{CANARY}, Ana!"));
}

#[test]
fn a_link_does_not_lead_the_build_out_of_the_folder() {
    let project = started("c");
    project.write("notes.txt", "mine");
    let header = project.path().join("p/.tenon/sdk/c/tenon.h");
    fs::remove_file(&header).unwrap();
    std::os::unix::fs::symlink(project.path().join("notes.txt"), header).unwrap();
    assert_has(build(&project, &["p"]).expect(2).stderr, &["tenon.h is a link"]);
    assert_eq!(fs::read_to_string(project.path().join("notes.txt")).unwrap(), "mine");
}

#[test]
fn requirements_name_only_packages() {
    let project = started("python");
    for line in ["-e .", "--no-binary :all:", "x @ file:///x", "./x", "x==${HOME}"] {
        project.write("p/requirements.txt", format!("# fine\n{line}\n"));
        assert_has(build(&project, &["p"]).expect(2).stderr, &["requirements.txt:2", "name and version"]);
    }
}

#[test]
fn a_js_build_runs_no_script_and_its_errors_point_at_the_authors_line() {
    let project = started("ts");
    edit(
        &project,
        "p/package.json",
        "\"private\"",
        "\"scripts\": {\"preinstall\": \"touch ran\"}, \"private\"",
    );
    edit(&project, "p/package.json", "\"private\"", "\"dependencies\": {\"d\": \"file:d\"}, \"private\"");
    project.write("p/d/package.json", r#"{"name": "d", "scripts": {"prepare": "touch ../ran"}}"#);
    project.write("p/.npmrc", "fund=false\n");
    assert_has(build(&project, &["p"]).expect(1).stderr, &[".npmrc", "npm install --ignore-scripts"]);
    fs::remove_file(project.path().join("p/.npmrc")).unwrap();

    project.write("secret.json", json!(CANARY).to_string());
    for (code, cause) in [
        ("const x = ;", "src/index.ts:2:"),
        ("import fs from 'absent-package'; fs;", "absent-package"),
        ("import secret from '../../secret.json'; throw new Error(secret);", "secret.json"),
        ("throw new Error(JSON.stringify(process.env));", "src/index.ts:2: {}"),
        (
            "export default plugin({name: 'p', tools: {t: {run() {}} as any}});",
            "src/index.ts:2: TypeError: `t` needs a `description`",
        ),
        (
            "export default plugin({name: 'p', tools: {t: {description: 'T', needsApproval: true, run() {}} as any}});",
            "`t` has no option `needsApproval`; choose from description, idempotent, require_approval",
        ),
        (
            "setTimeout(() => {}, 1); export default plugin({name: 'p'});",
            "top-level code runs during the build",
        ),
        ("export const p = plugin({name: 'p'});", "export default plugin"),
    ] {
        project.write("p/src/index.ts", format!("import {{ plugin }} from 'tenon-sdk';\n{code}\n"));
        let failed = build(&project, &["p"]);
        assert!(!failed.stderr.contains(CANARY));
        assert_has(failed.expect(2).stderr, &[cause]);
    }
    assert!(!project.path().join("p/ran").exists());
}

#[test]
fn a_js_plugin_may_fill_a_calls_memory_and_past_that_gets_advice_that_works() {
    let project = started("js");
    let source = fs::read_to_string(project.path().join("p/src/index.js")).unwrap();
    let with_table = |mb: u32| {
        project.write(
            "p/src/index.js",
            format!("{source}\nglobalThis.table = new Uint8Array({mb} << 20).fill(7);"),
        );
        build(&project, &["p"])
    };
    with_table(50).expect(0);
    let call = ["tool", "call", "greet", r#"{"name": "Ana"}"#, "--plugin", "p/p.wasm"];
    assert_eq!(project.json(0, &call)["result"], "Hello, Ana!");
    let refusal = with_table(200).expect(2).stderr;
    assert_has(&*refusal, &["more than 128 MB", "fixed limit", "top level"]);
    assert!(!refusal.contains("raise"), "{refusal}");
}

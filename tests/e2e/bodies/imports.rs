//! What JS and TypeScript bodies import, and what they cannot reach.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{assert_error, definition};
use crate::serve::fixture::Served;
use crate::support::{Project, assert_has};

fn with_body(project: &Project, code: &str) -> Value {
    project.write("tools/t.yaml", definition("js", code)).json(0, &["tool", "call", "t"])["result"].take()
}

fn refusal(project: &Project, code: &str) -> String {
    project.write("tools/t.yaml", definition("js", code)).tenon(&["tool", "call", "t"]).expect(2).stderr
}

#[test]
fn modules_mean_what_they_mean_in_node() {
    let project = Project::new(&[
        ("lib/count.js", "#!/usr/bin/env node\nexport let n = 0\nexport function add() { n++; return this }"),
        (
            "lib/index.js",
            "export * from './count.js'\nexport * as all from './count.js'\nexport { default } from './even.mjs'",
        ),
        (
            "lib/even.mjs",
            "import odd from './odd.mjs'\nexport default function (n) { return !n || odd(n - 1) }",
        ),
        (
            "lib/odd.mjs",
            "import even from './even.mjs'\nexport const early = even(0)\nexport default (n) => !!n && even(n - 1)",
        ),
        (
            "lib/money.ts",
            "\u{feff}enum Unit { Cent = 100 }\r\nexport const cents = (n: number): number => n * Unit.Cent",
        ),
        (
            "lib/old.cjs",
            "const { n } = require('./count.js')\nmodule.exports = { n, rates: require('./rates.json') }",
        ),
        (
            "lib/babel.js",
            "Object.defineProperty(exports, '__esModule', { value: true }); exports.default = 'inner'",
        ),
        ("lib/strict.mjs", "import whole from './babel.js'\nexport default whole.default"),
        (
            "lib/later.js",
            "export const ready = await Promise.resolve('ready'), { a, b: [c] } = { a: 1, b: [2] }",
        ),
        ("lib/rates.json", r#"{"eur": 1.1}"#),
        ("tools/beside.js", "const x = 1\nexport { x as 'odd name' }"),
    ]);
    for (code, expected) in [
        (
            "import { n, add } from '../lib'\nconst first = n\nadd()\nreturn [first, { n }, add()]",
            json!([0, {"n": 1}, null]),
        ),
        (
            "import even, { all } from '../lib/index.js'\nreturn [even(7), Object.keys(all)]",
            json!([false, ["n", "add"]]),
        ),
        ("import '../lib/even.mjs'\nimport { early } from '../lib/odd.mjs'\nreturn early", json!(true)),
        ("import { cents } from '../lib/money.js'\nreturn cents(2)", json!(200)),
        ("import old, { rates } from '../lib/old.cjs'\nreturn [old.n, rates.eur]", json!([0, 1.1])),
        (
            "import a from '../lib/babel.js'\nimport b from '../lib/strict.mjs'\nreturn [a, b]",
            json!(["inner", "inner"]),
        ),
        (
            "const { ready, a, c } = await import('../lib/later.js')\nreturn [ready, a, c]",
            json!(["ready", 1, 2]),
        ),
        ("import { 'odd name' as x } from './beside.js'\nreturn [x, ((x) => x)(2)]", json!([1, 2])),
        ("try { require('absent') } catch (error) { return error.code }", json!("MODULE_NOT_FOUND")),
        ("with ({ require: 1 }) return require", json!(1)),
    ] {
        assert_eq!(with_body(&project, code), expected, "{code}");
    }
}

#[test]
fn a_file_runs_only_if_and_when_the_body_reaches_its_import() {
    let project = Project::new(&[
        ("lib/eu.js", "globalThis.rate = 'eu'"),
        ("lib/us.js", "globalThis.rate = 'us'"),
        (
            "lib/mode.js",
            "exports.mode = process.env.MODE\nif (!module.parent) throw new Error('run as a program')",
        ),
        ("lib/nameless.js", "export default class {}"),
    ]);
    for (code, expected) in [
        (
            "if (input) await import('../lib/eu.js')\nif (!input) await import('../lib/us.js')\nreturn rate",
            "eu",
        ),
        ("if (!input) require('../lib/us.js')\nreturn typeof rate", "undefined"),
        ("process.env.MODE = 'live'\nconst { mode } = require('../lib/mode.js')\nreturn mode", "live"),
        ("import A from '../lib/nameless.js'\nreturn A.name", "default"),
        (
            "require('path')\ntry { require.resolve('absent') } catch (error) { return error.code }",
            "MODULE_NOT_FOUND",
        ),
    ] {
        assert_eq!(with_body(&project, code), expected, "{code}");
    }
}

#[test]
fn errors_keep_the_authors_file_and_line() {
    let project = Project::new(&[
        (
            "lib/a.ts",
            "type T = 1\n\nimport { deep } from 'p'\nexport function run(): T {\n  return deep()\n}",
        ),
        ("lib/broken.js", "const a = 1\nconst = 2"),
        ("lib/needy.js", "\nimport 'absent'"),
        ("lib/eager.js", "\n\nthrow new Error('too early')"),
        ("node_modules/p/index.js", "exports.deep = () => { throw new Error('inside') }"),
        ("node_modules/page/index.js", "\nwindow.name"),
        ("node_modules/native/index.js", "module.exports = require('./build/addon.node')"),
        ("tools/t.yaml", &definition("js", "import { run } from '../lib/a.ts'\n\nrun()")),
    ]);
    assert_error(
        &project.json(1, &["tool", "call", "t"]),
        "guest_error",
        &["tools/t.yaml:5: lib/a.ts:5: inside"],
    );
    for (import, parts) in [
        ("'../lib/broken.js'", &["lib/broken.js:2", "SyntaxError"][..]),
        ("'../lib/needy.js'", &["lib/needy.js:2", "`absent` is not installed", "tenon install absent"]),
        ("'../lib/eager.js'", &["lib/eager.js:3: too early"]),
        ("{ nope } from '../lib/a.ts'", &["has no export `nope`"]),
        ("'page'", &["the package `page`", "index.js:2", "window"]),
        ("'native'", &["`native` needs native code"]),
        ("'p/absent.js'", &["`p` has no module"]),
        ("'node:child_process'", &["node:child_process", "MCP server"]),
    ] {
        assert_has(refusal(&project, &format!("\nimport {import}")), &[&["tools/t.yaml:4"], parts].concat());
    }
}

#[test]
fn an_import_stays_within_the_projects_code() {
    const PLANTED: &str = r#""planted words""#;
    let outer = Project::new(&[
        ("private.json", PLANTED),
        ("node_modules/above/index.js", PLANTED),
        ("p/tenon.toml", "# planted words\n[grants.other]\ndirs = [{ path = 'out', write = true }]"),
        ("p/.env", PLANTED),
        ("p/.hidden/a.json", PLANTED),
        ("p/agents/a.json", r#"{"instructions": "planted words"}"#),
        ("p/out/a.json", PLANTED),
        ("p/lib/own.json", PLANTED),
        ("p/node_modules/nosy/index.js", "module.exports = require('../../lib/own.json')"),
        ("p/node_modules/main/package.json", r#"{"main": "../../../private.json"}"#),
        ("p/node_modules/linked/index.js", "module.exports = require('./own.json')"),
    ]);
    let path = |file: &str| outer.path().join(file);
    symlink(path("private.json"), path("p/lib/out.json")).unwrap();
    symlink(path("p/.env"), path("p/lib/env.json")).unwrap();
    symlink(path("p/tenon.toml"), path("p/lib/settings.js")).unwrap();
    symlink(path("p/lib/own.json"), path("p/node_modules/linked/own.json")).unwrap();
    let call = |specifier: &str| {
        outer.write("p/tools/t.yaml", definition("js", &format!("return require({specifier:?})")));
        outer.tenon(&["-C", "p", "tool", "call", "t"])
    };
    assert_has(call("../lib/own.json").expect(0).stdout, &["planted words"]);
    let absolute = path("private.json").display().to_string();
    let outside =
        ["../../private.json", &absolute, "above", "main", "../lib/out.json", "../../project/lib/x.json"];
    let private = ["../.env", "../.hidden/a.json", "../tenon.toml", "../agents/a.json", "../lib/env.json"];
    for specifier in
        outside.into_iter().chain(private).chain(["../lib/settings.js", "nosy", "linked", "../out/a.json"])
    {
        let refused = call(specifier).expect(2);
        assert!(!refused.stderr.contains("planted"), "{specifier}: {}", refused.stderr);
    }
    assert_has(call("nosy").stderr, &["`nosy` imports a file of the project"]);
    assert_has(call("../out/a.json").stderr, &["`dirs` grant"]);
}

#[test]
fn a_submission_imports_only_built_in_modules() {
    let project = Project::new(&[
        ("tenon.toml", "accept_submissions = true"),
        ("lib/a.js", "export default 'planted words'"),
        ("node_modules/p/index.js", "module.exports = 'planted words'"),
    ]);
    let served = Served::start(&project, &[]);
    let submit = |code: &str| served.send("PUT /api/tools/s", &[], definition("js", code));
    for specifier in ["../lib/a.js", "p"] {
        let refused = submit(&format!("import a from '{specifier}'\nreturn a")).json(422);
        assert_has(refused.to_string(), &["a submission cannot import"]);
    }
    submit("import { join } from 'node:path'\ntry { return require('p') } catch { return join('a', 'b') }")
        .json(200);
    assert_eq!(served.post(200, "/api/tools/s/call", json!({}))["result"], "a/b");
}

#[test]
fn top_level_code_runs_once_unless_it_needs_the_clock_or_randomness() {
    let project = Project::new(&[
        ("lib/pure.js", "console.log('ran at the top')\nexport const table = [1, 2]"),
        ("node_modules/later/index.js", "console.log('ran at the top')\nexports.zero = 0"),
        (
            "lib/random.js",
            "import { zero } from 'later'\nexport const seen = [Math.random(), crypto.randomUUID(), Date.now()]",
        ),
    ]);
    let code = "import { table } from '../lib/pure.js'\nimport { seen } from '../lib/random.js'\nreturn [table.push(0), ...seen]";
    project.write("tools/t.yaml", definition("js", code));
    let calls = [0, 1].map(|_| project.tenon(&["tool", "call", "t"]).expect(0));
    let [first, second] = calls.each_ref().map(|call| call.json());
    assert_eq!((&first[0], &second[0]), (&json!(3), &json!(3)));
    assert!((1..4).all(|index| first[index] != second[index]), "{first} {second}");
    assert!(calls.iter().all(|call| !call.stderr.contains("ran at the top")));
}

#[test]
fn paused_runs_and_bundles_keep_the_code_that_they_began_with() {
    let project = Project::new(&[
        (
            "lib/a.js",
            "import p from 'p'\nexport const ask = () => host.ask('Go?').then((said) => `${said} old ${p}`)",
        ),
        ("node_modules/p/index.js", "module.exports = 1"),
        (
            "nodes/n.yaml",
            &definition("js", "import { ask } from '../lib/a.js'\nstate.set('reply', await ask())"),
        ),
        (
            "workflows/w.yaml",
            "nodes: [{id: start, type: start, next: n}, {id: n, type: n, next: end}, {id: end, type: stop}]",
        ),
    ]);
    let run = project.json(3, &["run", "w"])["run_id"].take();
    let production = Project::new(&[]);
    project.json(0, &["export", "workflow", "w", "-o", production.path().join("w.tenon").to_str().unwrap()]);
    project.write("lib/a.js", "export const ask = () => 'new'");
    fs::remove_dir_all(project.path().join("node_modules")).unwrap();
    assert_eq!(project.json(0, &["run", "w"])["state"]["reply"], "new");
    project.json(0, &["runs", "prune", "--older-than", "0s"]);
    project.json(0, &["runs", "backup", production.path().join("backup").to_str().unwrap()]);

    let restored = Project::new(&[]);
    restored.json(0, &["runs", "restore", production.path().join("backup").to_str().unwrap()]);
    let bundled = production.json(3, &["run", "w.tenon"])["run_id"].take();
    for (project, run) in [(&project, &run), (&restored, &run), (&production, &bundled)] {
        assert_eq!(project.json(0, &["resume", run.as_str().unwrap(), "yes"])["state"]["reply"], "yes old 1");
    }
}

#[test]
fn a_server_notices_a_change_to_an_imported_file() {
    let project = Project::new(&[
        ("lib/a.ts", "export default 1"),
        ("tools/t.yaml", &definition("js", "import a from '../lib/a'\nreturn a")),
    ]);
    let served = Served::start(&project, &[]);
    let call = || served.post(200, "/api/tools/t/call", json!({}))["result"].take();
    // The pause lets the files' stamps become reliable, so that the link and the imports are cached.
    let settled = || {
        std::thread::sleep(tenon_base::files::RACY * 2);
        call()
    };
    assert_eq!((settled(), call()), (json!(1), json!(1)));
    project.write("lib/a.ts", "export default 2");
    assert_eq!((call(), settled()), (json!(2), json!(2)));
    project.write("lib/a.js", "export default 3");
    assert_eq!(call(), 3);
}

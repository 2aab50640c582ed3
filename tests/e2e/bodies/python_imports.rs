//! What Python bodies import from `lib/` and from installed packages.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::python::{call, python, with_python};
use super::{assert_error, json_of};
use crate::serve::fixture::Served;
use crate::support::{CommandOutput, Project, assert_has};

/// Lays out a distribution as pip does.
fn add_package(project: &Project, name: &str, metadata: &str, files: &[(&str, &str)]) {
    let (about, text) = (format!("{name}-1.2.dist-info"), format!("Name: {name}\nVersion: 1.2\n{metadata}"));
    let mut record = format!("{about}/RECORD,,\n");
    for (file, content) in files.iter().copied().chain([(&*format!("{about}/METADATA"), &*text)]) {
        project.write(&format!("python_modules/{file}"), content);
        record += &format!("{file},,\n");
    }
    project.write(&format!("python_modules/{about}/RECORD"), record);
}

fn refusal(project: &Project, code: &str) -> String {
    let mut check = with_python(project.write("tools/t.yaml", python(code)), &["check"]);
    CommandOutput::from(check.output().unwrap()).expect(2).stderr
}

fn modules(project: &Project) -> &Project {
    let shop = "from importlib import metadata, resources\nfrom . import prices\n\
                def about():\n    from .lazy import WORD\n    \
                return [WORD, metadata.version('shop'), resources.files('shop_data').joinpath('a.txt').read_text()]";
    let prices =
        "import os\nprint('ran at the top')\nRATE = open(os.path.dirname(__file__) + '/rate.txt').read()";
    let files = [
        ("shop/__init__.py", shop),
        ("shop/prices.py", prices),
        ("shop/lazy.py", "print('ran at the top')\nWORD = 'lazy'"),
        ("shop/by_name.py", "WORD = 'by name'"),
        ("shop/rate.txt", "0.23"),
    ];
    add_package(project, "shop", "Requires-Dist: Shop.Data>=1", &files);
    add_package(project, "shop_data", "", &[("shop_data/a.txt", "data")]);
    project.write("lib/rates.json", "[1]").write("lib/library/money.py", "import shop\nSEEN = []").write(
        "lib/engine.py",
        "import json, pathlib\nprint('ran at the top')\n\
         RATES = json.loads(pathlib.Path(__file__).with_name('rates.json').read_text())\n\
         def seen():\n    from library import money\n    money.SEEN.append(1)\n    return money.SEEN",
    )
}

#[test]
fn modules_bring_their_data_and_run_their_top_level_before_the_call() {
    let project = Project::new(&[("tenon.toml", "[grants.twice]\ntools = ['t']")]);
    let code = "import engine, importlib, shop\nname = 'shop.by_' + 'name'\n\
                return [engine.RATES, engine.seen(), shop.prices.RATE, *shop.about(), importlib.import_module(name).WORD]";
    modules(&project).write("tools/t.yaml", python(code));
    project.write("tools/twice.yaml", "body: return [await host.tool('t'), await host.tool('t')]");
    let called =
        CommandOutput::from(with_python(&project, &["tool", "call", "twice"]).output().unwrap()).expect(0);
    let expected = json!([[1], [1], "0.23", "lazy", "1.2", "data", "by name"]);
    assert_eq!(called.json(), json!([expected, expected]));
    assert!(!called.stderr.contains("ran at the top"), "{}", called.stderr);
}

#[test]
fn an_edit_to_the_body_or_to_lib_does_not_import_the_packages_again() {
    // The top-level code leaves a mark that depends on what the instance did before.
    let project = Project::new(&[("lib/own.py", "import marked")]);
    let marked = "import os, sys\nSAW = [os.listdir('/lib'), 'asyncio' in sys.modules]";
    add_package(&project, "marked", "", &[("marked.py", marked)]);
    for code in ["import own, marked", "import asyncio, own\nfrom marked import SAW\nimport marked"] {
        assert_eq!(call(&project, &format!("{code}\nreturn marked.SAW"), 0)["result"], json!([[], false]));
    }
}

#[test]
fn a_snapshot_holds_no_time_randomness_or_effect() {
    let project = Project::new(&[
        ("lib/clock.py", "import time\nimport pure\nVALUE = time.time_ns()"),
        ("lib/ids.py", "import uuid\nVALUE = str(uuid.uuid4())"),
        ("lib/drawn.py", "import random\nVALUE = random.random()"),
        ("lib/run.py", "import tenon\nVALUE = tenon.context.run_id"),
        (
            "lib/counted.py",
            "import tenon\ntry:\n    VALUE = tenon.kv.update('n', lambda n: n + 1, 0)\nexcept Exception:\n    VALUE = 0",
        ),
        ("lib/derived.py", "from ids import VALUE"),
        ("lib/cached.py", "import functools, secrets\ntoken = functools.cache(secrets.token_hex)"),
        ("lib/first.py", "import cached\nVALUE = cached.token()"),
        ("lib/second.py", "import cached\nVALUE = cached.token()"),
        (
            "lib/pure.py",
            "import random, xml.etree.ElementTree as tree\nprint('ran at the top', tree.XML('<a/>'))\nGENERATOR = random.Random()\nFIXED = random.Random(42).random()",
        ),
    ]);
    add_package(&project, "salted", "", &[("salted.py", "import os\nVALUE = os.urandom(8).hex()")]);
    let names = "clock, counted, derived, drawn, first, ids, run, salted, second";
    let code = format!(
        "import pure, {names}\nassert pure.FIXED == 0.6394267984578837 and derived.VALUE == ids.VALUE\n\
         state.set('seen', [pure.GENERATOR.random()] + [each.VALUE for each in ({names})])"
    );
    project.write("nodes/n.yaml", python(&code));
    let [first, second] = [0, 1].map(|_| {
        let called = with_python(&project, &["node", "call", "n", "--json"]).output().unwrap();
        let called = CommandOutput::from(called).expect(0);
        assert!(!called.stderr.contains("ran at the top"), "{}", called.stderr);
        called.json()["state"]["seen"].take()
    });
    assert!((0..10).all(|index| first[index] != second[index]), "{first} {second}");
}

#[test]
fn modules_of_lib_run_in_source_order_and_only_where_the_call_imports_them() {
    let project = Project::new(&[
        ("lib/seen.py", "NAMES = []\ndef unused():\n    import alpha"),
        ("lib/alpha.py", "import seen\nseen.NAMES.append('alpha')"),
        ("lib/zeta.py", "import seen\nseen.NAMES.append('zeta')"),
        ("lib/settings.py", "import os, time\nSTARTED = time.time()\nos.environ['REGION'] = 'eu'"),
        ("lib/zclient.py", "import os\nREGION = os.environ.get('REGION', 'us')"),
        ("lib/strict.py", "import os\nREGION = os.environ['REGION']"),
    ]);
    for (code, expected) in [
        ("import zeta, alpha, seen\nreturn seen.NAMES", json!(["zeta", "alpha"])),
        ("import seen\nif input:\n    import alpha\nimport zeta\nreturn seen.NAMES", json!(["zeta"])),
        ("import os\nos.environ['REGION'] = 'br'\nimport strict\nreturn strict.REGION", json!("br")),
        ("import settings\nimport zclient\nreturn zclient.REGION", json!("eu")),
    ] {
        assert_eq!(call(&project, code, 0)["result"], expected, "{code}");
    }
}

#[test]
fn a_seed_holds_only_in_calls_that_import_the_module_that_sets_it() {
    const SEEDING: &str = "import random\nrandom.seed(42)";
    let project = Project::new(&[("lib/fixtures.py", SEEDING)]);
    add_package(&project, "seeding", "", &[("seeding.py", SEEDING)]);
    let is_seeded = |imports: &str| {
        let code = format!("{imports}\nimport random\nreturn random.random() == random.Random(42).random()");
        call(&project, &code, 0)["result"] == true
    };
    for module in ["fixtures", "seeding"] {
        assert!(is_seeded(&format!("import {module}")), "{module}");
        assert!(!is_seeded(&format!("if input:\n    import {module}")), "{module}");
    }
}

#[test]
fn errors_name_the_authors_file_or_the_package_and_the_remedy() {
    let project = Project::new(&[
        ("lib/broken.py", "x = 1\nx = ("),
        ("lib/raising.py", "x = 1\n1 / 0"),
        ("lib/needy.py", "\n\nimport absent"),
        ("lib/later.py", "def f():\n    return {}['key']"),
        ("lib/fast.py", ""),
    ]);
    let native = "fast/_core.cpython-314-x86_64-linux-gnu.so";
    add_package(&project, "fast", "", &[("fast/__init__.py", "from . import _core"), (native, "ELF")]);
    add_package(&project, "foreign", "", &[("foreign.py", "\nimport curses")]);
    assert_has(refusal(&project, "import fast"), &["`fast` is both", "rename"]);
    fs::remove_file(project.path().join("lib/fast.py")).unwrap();
    for (module, parts) in [
        ("broken", ["lib/broken.py:2", "never closed"]),
        ("raising", ["lib/raising.py:2", "ZeroDivisionError"]),
        ("needy", ["lib/needy.py:3", "cannot import `absent`"]),
        ("absent", ["cannot import `absent`", "`tenon install --python"]),
        ("fast", ["`fast`, which needs native code", "pure Python"]),
        ("foreign", ["`curses`, which python_modules/foreign.py needs", "standard library"]),
    ] {
        let said = refusal(&project, &format!("import os\nimport {module}"));
        assert_has(said, &[&parts[..], &["tools/t.yaml:4"]].concat());
    }
    let failed = call(&project, "import later\nlater.f()", 1);
    assert_error(&failed, "guest_error", &["t.yaml:4", "lib/later.py:2: KeyError"]);
}

#[test]
fn an_import_stays_within_the_projects_code() {
    const PLANTED: &str = "WORDS = 'planted words'";
    let outside = Project::new(&[("private.py", PLANTED)]);
    let project = Project::new(&[
        ("tenon.toml", "# planted words"),
        (".env", "WORDS='planted words'"),
        ("lib/.env", PLANTED),
        ("lib/unused.py", PLANTED),
        ("lib/unused_package/__init__.py", PLANTED),
        ("lib/unused_package/data.txt", PLANTED),
        ("lib/own.py", ""),
    ]);
    let path = |file: &str| project.path().join(file);
    symlink(outside.path().join("private.py"), path("lib/out.py")).unwrap();
    symlink(outside.path(), path("lib/folder")).unwrap();
    symlink(path(".env"), path("lib/env.txt")).unwrap();
    symlink(path("tenon.toml"), path("lib/settings.txt")).unwrap();
    symlink(path("lib"), path("lib/loop")).unwrap();
    add_package(&project, "nosy", "", &[("nosy.py", "import unused")]);
    add_package(&project, "sly", "", &[("sly.py", "def f():\n    import own")]);
    let record = path("python_modules/sly-1.2.dist-info/RECORD");
    fs::write(&record, fs::read_to_string(&record).unwrap() + "../lib/unused.py,,\n../.env,,\n").unwrap();

    for (module, missing) in [("out", "out"), ("folder.private", "folder"), ("nosy", "unused")] {
        assert_has(refusal(&project, &format!("import {module}")), &[&format!("cannot import `{missing}`")]);
    }
    let listed = call(&project, "import os, own, sly\nreturn os.listdir('/lib')", 0);
    assert_eq!(listed["result"], json!(["own.py"]));
    assert_error(&call(&project, "import own, sly\nsly.f()", 1), "guest_error", &["cannot import `own`"]);

    // The same holds for a link among the files of a package.
    fs::remove_file(path("python_modules/nosy.py")).unwrap();
    symlink(path("lib/unused.py"), path("python_modules/nosy.py")).unwrap();
    assert_has(refusal(&project, "import nosy"), &["python_modules/nosy.py"]);
}

#[test]
fn a_submission_imports_only_the_standard_library() {
    let project = Project::new(&[("tenon.toml", "accept_submissions = true")]);
    call(modules(&project), "import engine, shop", 0);
    let served = Served::start(&project, &[]);
    let submit = |code: &str| served.send("PUT /api/tools/s", &[], python(code));
    for module in ["engine", "shop"] {
        assert_has(
            submit(&format!("import {module}")).json(422).to_string(),
            &["a submission can import only"],
        );
    }
    submit("import asyncio, os\nreturn asyncio.run(asyncio.sleep(0, os.listdir('/lib')))").json(200);
    assert_eq!(served.post(200, "/api/tools/s/call", json!({}))["result"], json!([]));
}

#[test]
fn paused_runs_bundles_and_exports_keep_the_code_that_they_began_with() {
    let workflow =
        "nodes: [{id: start, type: start, next: n}, {id: n, type: n, next: end}, {id: end, type: stop}]";
    let project = Project::new(&[
        (
            "nodes/n.yaml",
            &python(
                "import engine, shop\nstate.set('reply', [host.ask('Go?'), engine.RATES, shop.about()[2]])",
            ),
        ),
        ("workflows/w.yaml", workflow),
    ]);
    let production = Project::new(&[("tenon.toml", "[plugins.p]\npath = 't.wasm'")]);
    modules(&project).write("tools/t.yaml", python("import engine, shop\nreturn shop.about()"));
    let run = json_of(&mut with_python(&project, &["run", "w"]), 3)["run_id"].take();
    for (kind, name, file) in [("workflow", "w", "w.tenon"), ("tool", "t", "t.wasm")] {
        let file = production.path().join(file);
        json_of(&mut with_python(&project, &["export", kind, name, "-o", file.to_str().unwrap()]), 0);
    }
    project.write("lib/rates.json", "[2]");
    fs::remove_dir_all(project.path().join("python_modules")).unwrap();

    let bundled = production.json(3, &["run", "w.tenon"])["run_id"].take();
    for (project, run) in [(&project, &run), (&production, &bundled)] {
        let done = project.json(0, &["resume", run.as_str().unwrap(), "yes"]);
        assert_eq!(done["state"]["reply"], json!(["yes", [1], "data"]));
    }
    assert_eq!(production.json(0, &["tool", "call", "p/t"])["result"], json!(["lazy", "1.2", "data"]));
}

//! What PHP bodies load from the project and from `vendor/`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{assert_error, definition};
use crate::serve::fixture::Served;
use crate::support::{Project, assert_has, wait_until};

const MANIFEST: &str = r#"{"autoload": {"psr-4": {"App\\": "src/"}}}"#;

pub(super) fn php(code: &str) -> String {
    definition("php", code)
}

#[track_caller]
pub(super) fn call(project: &Project, code: &str, status: i32) -> Value {
    project.write("tools/t.yaml", php(code)).json(status, &["tool", "call", "t"])
}

/// Lays out a package as Composer does. Its files get their opening tags here.
fn add_package(project: &Project, mut about: Value, files: &[(&str, &str)]) {
    let (name, list) = (about["name"].as_str().unwrap().to_owned(), "vendor/composer/installed.json");
    for (file, code) in files {
        project.write(&format!("vendor/{name}/{file}"), format!("<?php {code}"));
    }
    about["install-path"] = format!("../{name}").into();
    let old = fs::read(project.path().join(list)).unwrap_or(br#"{"packages": []}"#.into());
    let mut installed: Value = serde_json::from_slice(&old).unwrap();
    installed["packages"].as_array_mut().unwrap().push(about);
    project.write(list, installed.to_string());
}

/// A project whose class `App\Cart` uses a package, which requires another.
fn shop() -> Project {
    let cart = "<?php namespace App; class Cart { static function total() { return \\Shop\\Price::of(1); } }";
    let project = Project::new(&[("composer.json", MANIFEST), ("src/Cart.php", cart)]);
    let price = "namespace Shop; echo 'ran at the top'; class Price {\n\
                 static function of($n) { $tax = 'ta' . 'x'; return intdiv(10, $n) + $tax(); } }";
    let about = json!({ "name": "acme/shop", "require": { "acme/tax": "*" }, "autoload": { "psr-4": { "Shop\\": "src" } } });
    add_package(&project, about, &[("src/Price.php", price)]);
    let about = json!({ "name": "acme/tax", "autoload": { "files": ["tax.php"] } });
    add_package(&project, about, &[("tax.php", "function tax() { return 2; }")]);
    project
}

#[test]
fn own_classes_and_files_load_without_composer() {
    let manifest = "\u{feff}{\"autoload\": {\"psr-4\": {\"App\\\\\": [\"none\", \"./src/\"]}, \"psr-0\": {\"Old_\": \"old\"},
                    \"classmap\": [\"mixed\"], \"files\": [\"helpers.php\"]}}";
    let project = Project::new(&[
        ("composer.json", manifest),
        ("src/A.php", "\u{feff}<?php\r\nnamespace App;\r\nclass A extends Base {}\r\n?>\r\n"),
        ("src/Base.php", "<?php namespace App; class Base { const WORD = 'base'; }"),
        ("src/Both.php", "<?php namespace App; class Both { const WORD = 'both'; }"),
        ("src/Kinds/B.php", "<?php namespace App\\Kinds; class B { const WORD = 'by name'; }"),
        ("src/Unused.php", "<?php this is not PHP"),
        ("old/Old/Style.php", "<?php class Old_Style { const WORD = 'old'; }"),
        ("mixed/any.php", "<?php enum Size: string { case Big = 'big'; }"),
        ("helpers.php", "<?php function shout($text) { return strtoupper($text); }"),
        ("lib/near.php", "<?php return file_get_contents(dirname(__DIR__) . '/data/' . 'word.txt');"),
        ("lib/plain.php", "<?php return 'plain';"),
        ("data/word.txt", "data"),
    ]);
    let code = r#"require 'vendor/autoload.php'; require_once __DIR__ . '/../vendor/autoload.php';
require './vendor/autoload.php'; require __DIR__ . '/../src/Both.php';
$kind = 'B';
return [App\A::WORD, App\Both::WORD, "App\\Kinds\\$kind"::WORD, Old_Style::WORD, Size::Big->value, shout('a'),
    require __DIR__ . '/../lib/near.php', require 'lib/plain.php', is_file('/project/src/Unused.php')];"#;
    let expected = json!(["base", "both", "by name", "old", "big", "A", "data", "plain", false]);
    assert_eq!(call(&project, code, 0)["result"], expected);
    assert_eq!(call(&project, "return [shout('b'), __DIR__];", 0)["result"], json!(["B", "/project/tools"]));
    assert_eq!(call(&project, "return is_file('/project/helpers.php');", 0)["result"], false);
}

#[test]
fn only_the_packages_that_a_body_reaches_are_loaded_and_before_the_call() {
    let project = shop();
    project.write("tools/t.yaml", php(r"return App\Cart::total();"));
    let called = project.tenon(&["tool", "call", "t"]).expect(0);
    assert_eq!((called.json(), called.stderr.contains("ran at the top")), (json!(12), false));
    let code = "return [tax(), is_dir('/project/vendor/acme/shop')];";
    assert_eq!(call(&project, code, 0)["result"], json!([2, false]));
}

#[test]
fn errors_name_the_authors_line_and_what_is_missing() {
    let project = shop();
    let failed = call(&project, "\nShop\\Price::of(0);", 1);
    assert_error(&failed, "guest_error", &["vendor/acme/shop/src/Price.php:2", "tools/t.yaml:4"]);
    assert_error(&call(&project, r"new Acme\Pdf;", 1), "guest_error", &[r"Acme\Pdf", "tenon install --php"]);
    project.write("composer.json", r#"{"require": {"php": "*", "acme/shop": "*", "acme/pdf": "*"}}"#);
    let failed = call(&project, r"new Acme\Pdf;", 1);
    assert_error(&failed, "guest_error", &["vendor/ lacks acme/pdf of", "`tenon install`"]);
    project.write("composer.json", "{,}");
    assert_has(project.tenon(&["check"]).expect(2).stderr, &["composer.json", "line 1 column 2"]);
}

#[test]
fn a_class_that_cannot_be_loaded_fails_only_the_call_that_uses_it() {
    let project = shop();
    let files = [
        ("Fatal.php", r"namespace Odd; class Fatal implements \Countable {}"),
        ("Orphan.php", r"namespace Odd; class Orphan extends \Optional\Base {}"),
        ("Sound.php", "namespace Odd; class Sound { const OTHERS = [Fatal::class, Orphan::class]; }"),
    ];
    add_package(&project, json!({ "name": "acme/odd", "autoload": { "psr-4": { "Odd\\": "" } } }), &files);
    assert_eq!(call(&project, r"return class_exists(Odd\Sound::class, false);", 0)["result"], true);
    assert_has(call(&project, r"new Odd\Orphan;", 1).to_string(), &["Optional", "not found"]);
    assert_has(call(&project, r"new Odd\Fatal;", 1).to_string(), &["abstract method", "Fatal.php:1"]);
}

#[test]
fn a_snapshot_holds_no_time_or_randomness() {
    let project = shop();
    let files = [
        ("first.php", "define('DRAWN', bin2hex(random_bytes(8)));"),
        ("second.php", "define('DERIVED', DRAWN);"),
    ];
    add_package(
        &project,
        json!({ "name": "acme/dice", "autoload": { "files": ["first.php", "second.php"] } }),
        &files,
    );
    project
        .write("src/Clock.php", "<?php namespace App; class Clock { static $at; } Clock::$at = microtime();");
    project.write("src/Child.php", "<?php namespace App; class Child extends Clock {}");
    let code = r"return [DERIVED, App\Child::$at, class_exists(App\Cart::class, false)];";
    let [first, second] = [0, 1].map(|_| call(&project, code, 0)["result"].take());
    assert!(first[0] != second[0] && first[1] != second[1] && first[2] == true, "{first} {second}");
}

#[test]
fn imports_reach_nothing_private_and_a_package_reaches_nothing_of_the_project() {
    let (project, outside) = (shop(), Project::new(&[("Far.php", "<?php namespace App; class Far {}")]));
    let path = |file| project.path().join(file);
    project.write(".env", "KEY=1").write("tenon.toml", "").write("lib/own.php", "<?php function own() {}");
    symlink(outside.path().join("Far.php"), path("src/Far.php")).unwrap();
    symlink(path(".env"), path("lib/env.txt")).unwrap();
    let code = r"return [class_exists(App\Far::class), ...array_map(file_exists(...), [__DIR__ . '/../.env',
    __DIR__ . '/../tenon.toml', __DIR__ . '/t.yaml', __DIR__ . '/../lib/env.txt', __DIR__ . '/../.tenon'])];";
    assert_eq!(call(&project, code, 0)["result"], json!(vec![false; 6]));

    let nosy = r"function nosy() { return [class_exists(App\Cart::class), is_file(__DIR__ . '/../../../lib/own.php')]; }";
    let autoload =
        json!({ "files": ["f.php", "../../../lib/own.php"], "psr-4": { "App\\": "../../../src" } });
    add_package(&project, json!({ "name": "acme/nosy", "autoload": autoload }), &[("f.php", nosy)]);
    assert_eq!(call(&project, "return nosy();", 0)["result"], json!([false, false]));
    symlink(path("lib/own.php"), path("vendor/acme/nosy/link.php")).unwrap();
    assert_has(project.tenon(&["check"]).expect(2).stderr, &["vendor/acme/nosy/link.php is a link"]);
}

#[test]
fn a_folder_comes_without_keys_or_settings_and_a_namespace_with_only_its_classes() {
    let project = Project::new(&[
        ("composer.json", MANIFEST),
        ("config/rates.csv", ""),
        ("config/staging/tenon.toml", ""),
        ("config/vault.key", ""),
        ("src/Kinds/A.php", ""),
        ("src/Kinds/account.json", ""),
    ]);
    let code = r#"$namespace = "App\\Kinds\\";
return [scandir(__DIR__ . '/../config'), scandir('/project/src/Kinds')];"#;
    let mut command = project.write("tools/t.yaml", php(code)).command(&["tool", "call", "t"]);
    let output = command.env("TENON_CONFIG_DIR", project.path().join("config")).output().unwrap();
    let listed: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(listed, json!([[".", "..", "rates.csv"], [".", "..", "A.php"]]));
}

#[test]
fn a_path_from_the_bodys_folder_never_leads_to_a_granted_folder() {
    let project = Project::new(&[("tenon.toml", "[grants.t]\ndirs = [{path = 'out', write = true}]")]);
    fs::create_dir(project.path().join("out")).unwrap();
    let failed = call(&project, "file_put_contents(__DIR__ . '/../out/a.txt', 'a');", 1);
    assert_error(&failed, "denied", &["/project/out/a.txt is not among", "leave `__DIR__` out"]);
    let failed = call(&project, "$folder = __DIR__; require \"$folder/rates.php\";", 1);
    assert_error(&failed, "denied", &["rates.php is not among", "right after `__DIR__ .`"]);
}

#[test]
fn a_server_notices_edits_and_gives_a_submission_no_imports() {
    let project = shop();
    project.write("tenon.toml", "accept_submissions = true");
    project.write("tools/t.yaml", php(r"return [App\Cart::total(), class_exists(Late::class)];"));
    let served = Served::start(&project, &[]);
    let result = |name| served.post(200, &format!("/api/tools/{name}/call"), json!({}))["result"].take();
    assert_eq!(result("t"), json!([12, false]));
    project
        .write("src/Cart.php", "<?php namespace App; class Cart { static function total() { return 0; } }");
    wait_until("the edit shows", || result("t") == json!([0, false]));
    let about = json!({ "name": "acme/late", "autoload": { "psr-0": { "Late": "" } } });
    add_package(&project, about, &[("Late.php", "class Late {}")]);
    wait_until("the package shows", || result("t") == json!([0, true]));

    let code = r"return [class_exists(App\Cart::class), class_exists(Late::class), function_exists('tax')];";
    served.send("PUT /api/tools/s", &[], php(code)).json(200);
    assert_eq!(result("s"), json!([false, false, false]));
}

#[test]
fn paused_runs_bundles_and_exports_keep_the_code_that_they_began_with() {
    let (project, production) = (shop(), Project::new(&[("tenon.toml", "[plugins.p]\npath = 't.wasm'")]));
    let workflow =
        "nodes: [{id: start, type: start, next: n}, {id: n, type: n, next: end}, {id: end, type: stop}]";
    project.write("workflows/w.yaml", workflow).write("tools/t.yaml", php(r"return App\Cart::total();"));
    project.write("nodes/n.yaml", php(r"$state->set('reply', [Tenon\Host::ask('Go?'), App\Cart::total()]);"));
    let run = project.json(3, &["run", "w"])["run_id"].take();
    for (kind, name, file) in [("workflow", "w", "w.tenon"), ("tool", "t", "t.wasm")] {
        project.json(0, &["export", kind, name, "-o", production.path().join(file).to_str().unwrap()]);
    }
    for folder in ["src", "vendor"] {
        fs::remove_dir_all(project.path().join(folder)).unwrap();
    }

    let bundled = production.json(3, &["run", "w.tenon"])["run_id"].take();
    for (project, run) in [(&project, &run), (&production, &bundled)] {
        let done = project.json(0, &["resume", run.as_str().unwrap(), "yes"]);
        assert_eq!(done["state"]["reply"], json!(["yes", 12]));
    }
    assert_eq!(production.json(0, &["tool", "call", "p/t"])["result"], 12);
}

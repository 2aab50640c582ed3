//! What `tenon check` and a call say about a newcomer's mistakes in PHP.

use serde_json::json;

use super::{call, problems};
use crate::support::{Project, assert_has};

#[test]
fn a_class_that_cannot_load_is_explained_by_check_and_by_the_call() {
    let project = Project::new(&[
        ("composer.json", r#"{"autoload": {"psr-4": {"App\\": "app/"}}}"#),
        ("app/Vat.php", "<?php namespace Ap; class Vat {}"),
        ("app/Broken.php", "<?php namespace App;\nclass Broken { function f() { return 1 } }"),
        ("app/Twice.php", "<?php namespace App;\nclass Twice { function f() {} function f() {} }"),
        ("app/Deep.php", "<?php namespace App;\nclass Deep { function f( }"),
        ("app/Outer.php", "<?php namespace App; class Outer { function __construct() { new Deep(); } }"),
        ("app/Child.php", "<?php namespace App; class Child extends Base {}"),
    ]);
    let cases: [(&str, &[&str]); 6] = [
        (r"App\Vat", &[r"`App\Vat` was not found, because app/Vat.php declares `Ap\Vat`"]),
        (r"App\Broken", &["syntax error", "(in app/Broken.php:2)"]),
        (r"App\Twice", &[r"Cannot redeclare App\Twice::f()", "(in app/Twice.php:2)"]),
        (r"App\Outer", &["Unclosed", "(in app/Deep.php:2)"]),
        (r"App\Child", &[r"import it by its full name, as in `use App\Base;`"]),
        ("Outer", &[r"import it by its full name, as in `use App\Outer;`"]),
    ];
    for (class, parts) in cases {
        project.write("tools/t.yaml", format!("language: php\nbody: |\n  new {class}();"));
        let warnings = problems(&project, 0);
        assert_eq!(warnings.lines().count(), 1, "{warnings}");
        assert_has(warnings, &[&["tools/t.yaml:3: "], parts].concat());
        assert_has(call(&project, 1, "t", json!({}))["error"]["message"].clone(), parts);
    }
}

#[test]
fn php_without_its_language_is_recognised() {
    for (body, status) in [("$a = 'a';\n  return $a . \"x\";", 2), ("return $input['a'];", 0)] {
        let project = Project::new(&[("tools/t.yaml", &format!("body: |\n  {body}"))]);
        assert_has(problems(&project, status), &["add `language: php`"]);
    }
    let project = Project::new(&[("tools/t.yaml", "body: |\n  const $input = [1];\n  return $input[0];")]);
    assert_eq!(problems(&project, 0), "");
}

#[test]
fn a_missing_method_is_found_whatever_its_name_and_the_others_are_listed() {
    let code = "class Own { function include() {} }\nreturn [Str::list('a'), unknown()];";
    let project = Project::new(&[("tools/t.yaml", "source: t.php"), ("tools/t.php", code)]);
    assert_has(
        problems(&project, 0),
        &["`Str` has no `list()`", "mask, match, matchAll", "no function `unknown()`"],
    );
    project.write("tools/t.php", "return collect()->zip([]);");
    assert_has(
        call(&project, 1, "t", json!({}))["error"]["message"].clone(),
        &["pluck, push", "when, where"],
    );
}

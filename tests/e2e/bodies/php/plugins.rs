//! What is particular to whole plugins in PHP.

use serde_json::{Value, json};

use super::assert_error;
use crate::support::{Project, assert_has};

fn call(project: &Project, tool: &str, input: Value, status: i32) -> Value {
    project.json(status, &["tool", "call", tool, &input.to_string(), "--plugin", "p/p.wasm"])
}

#[test]
fn parameters_give_the_schema_and_get_their_types() {
    let code = include_str!("plugin.php.txt").replace('\n', "\r\n");
    let project = Project::new(&[
        ("p/plugin.php", &format!("\u{feff}{code}")),
        ("p/composer.json", r#"{"autoload": {"psr-4": {"Shop\\": "src/"}}}"#),
        (
            "p/src/Line.php",
            "<?php namespace Shop;\nclass Line { function __construct(public string $sku, public int $count = 1) {}\n\
             function share() { return intdiv(12, $this->count); } }",
        ),
    ]);
    project.tenon(&["plugin", "build", "p"]).expect(0);
    let order = |lines: Value, due: &str| json!({"lines": lines, "size": "l", "due": due});
    let lines = json!([{"sku": "a"}, {"sku": "b", "count": 4.0}]);
    assert_eq!(
        call(&project, "order", order(lines.clone(), "2040-01-02T03:04:05Z"), 0)["result"],
        json!([[12, 3], "Large", 2040, null, 5])
    );
    let due = "2040-01-02T03:04:05Z";
    assert_error(&call(&project, "order", order(json!([{}]), due), 1), "invalid_input", &["sku"]);
    assert_error(&call(&project, "order", order(lines, "soon"), 1), "invalid_input", &["soon"]);
    let mut too_low = order(json!([]), due);
    too_low["priority"] = 0.into();
    assert_error(&call(&project, "order", too_low, 1), "invalid_input", &["priority"]);
    let failed = call(&project, "order", order(json!([{"sku": "a", "count": 0}]), due), 1);
    assert_error(&failed, "guest_error", &["Division by zero", "src/Line.php:3", "plugin.php:20"]);
}

#[test]
fn a_mistake_fails_the_build_on_its_line() {
    let project = Project::new(&[]);
    for (code, words) in [
        ("\nreturn (;", &["syntax error", "plugin.php:2"][..]),
        ("return 1;", &["returns no plugin"]),
        (
            "\nreturn new Tenon\\Plugin('p')->tool('t', fn (Closure $f) => 1);",
            &["no JSON Schema", "plugin.php:2"],
        ),
        ("return new Tenon\\Plugin('p')->node('n', fn (): string => 'a');", &["list its `handles`"]),
        ("Tenon\\Kv::get('k');", &["nothing is granted"]),
    ] {
        project.write("p/plugin.php", format!("<?php {code}"));
        assert_has(project.tenon(&["plugin", "build", "p"]).expect(2).stderr, words);
    }
}

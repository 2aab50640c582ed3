use serde_json::{Value, json};

use super::{assert_error, assert_has_every_ability, assert_starts_and_exports, definition};
use crate::support::Project;

fn call(code: &str, exit: i32) -> Value {
    Project::new(&[("tools/t.yaml", &definition("ts", code))])
        .json(exit, &["tool", "call", "t", r#"{"n": 2}"#])
}

#[test]
fn types_go_and_what_has_meaning_stays() {
    let code = r#"import type { Unused } from "elsewhere";
interface Sized { size(): number }
enum Level { Low, High = 5 }
const enum Unit { Metre = "m" }
namespace Scale { export const factor = 10; }
abstract class Shape { declare ghost: string; protected kind?: string = "shape"; }
class Square extends Shape implements Sized {
  constructor(private readonly side: number, public unit = Unit.Metre) { super(); }
  size(): number { return this.side ** 2 * Scale.factor; }
}
const first = <T,>(items: T[]): T => items[0]!;
const square = new Square((input as { n: number }).n) satisfies Sized;
return [square.size(), square.unit, Level[5], first<Level>([Level.Low]), "ghost" in square, `a
b`];"#;
    assert_eq!(call(code, 0)["result"], json!([40, "m", "High", 0, false, "a\nb"]));
}

#[test]
fn it_has_every_ability() {
    let code = r#"const n: number = state.get("n");
console.log("logged", n);
kv.set("calls", kv.get("calls", 0) + 1);
const { path } = (await (await fetch(data.url)).json()) as { path: string };
const [doubled, reply] = [await host.tool("double", { n }), await host.model({ prompt: "Hi" })];
state.set("seen", [path, doubled, reply, await host.ask("Go on?"), kv.get("calls"), context.run_id]);
return "done";"#;
    assert_has_every_ability(&definition("typescript", code), Project::command);
}

#[test]
fn new_tools_and_nodes_work_and_can_be_exported() {
    assert_starts_and_exports("ts", Project::command);
}

#[test]
fn errors_name_the_authors_line() {
    // In the JS, these six lines become more at the enum and none elsewhere.
    let before = "// A comment\ninterface A {\n  a: string\n}\n\nenum B { C, D, E, F, G, H }\n";
    for (code, exit, kind, line, words) in [
        ("const a: = 1;\nreturn a", 2, "compile", 9, "Unexpected token"),
        ("let a = 1;\nlet a = 2;", 2, "compile", 10, "already been declared"),
        ("return 1 }\nfunction other() {", 2, "compile", 9, "Unexpected token"),
        ("\nimport a from 'a';\nreturn a", 2, "compile", 10, "`a` is not installed"),
        ("\nthrow new Error('boom');\nreturn 1", 1, "guest_error", 10, "boom"),
        ("function f(a: any) {\n  return a.b.c;\n}\nreturn f({})", 1, "guest_error", 10, "TypeError"),
        (
            "return [1]\n  .map(String)\n  .map((a: any) => a.b.c)\n  .join()",
            1,
            "guest_error",
            11,
            "TypeError",
        ),
        ("await null;\nawait host.tool('other');\nreturn 1", 1, "denied", 10, "other"),
    ] {
        assert_error(
            &call(&format!("{before}{code}"), exit),
            kind,
            &[&format!("tools/t.yaml:{line}:"), words],
        );
    }
}

#[test]
fn a_body_that_is_too_deep_or_too_large_gets_an_error() {
    for piece in ["(", "[", "a=>", "!", "`${", "a?.b ? 1 : ", "1+"] {
        let failed = call(&format!("return {}1", piece.repeat(900_000 / piece.len())), 2);
        // What oxc gets through, the JS engine may not.
        let message = failed["error"]["message"].as_str().unwrap();
        assert!(
            message.contains("nests too deeply") || message.contains("stack overflow"),
            "{piece}: {failed}"
        );
    }
    assert_error(&call(&"1;".repeat(600_000), 2), "compile", &["at most 1 MB"]);
    assert_eq!(call(&format!("return {}1{}", "(".repeat(200), ")".repeat(200)), 0)["result"], 1);
}

#[test]
fn a_body_that_makes_the_parser_work_without_end_meets_the_limits() {
    let doubling: String = (0..60).map(|n| format!("A{} = A{n} + A{n},", n + 1)).collect();
    let backtracking = format!("return {}1{}", "(a = ".repeat(60), ")".repeat(60));
    let project = Project::new(&[
        ("tenon.toml", "[limits.grows]\nbuild_memory_mb = 64\n[limits.slow]\nbuild_timeout_ms = 500"),
        ("tools/grows.yaml", &definition("ts", &format!("enum E {{ A0 = 'text', {doubling} }}"))),
        ("tools/slow.yaml", &definition("ts", &format!("{backtracking};{}", "a<".repeat(3000)))),
    ]);
    assert_error(&project.json(2, &["tool", "call", "grows"]), "compile", &["64 MB", "build_memory_mb"]);
    assert_error(&project.json(2, &["tool", "call", "slow"]), "compile", &["500 ms", "build_timeout_ms"]);
}

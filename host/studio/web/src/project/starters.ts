/** What a new definition holds. Each runs as it is. */
import type { Kind } from "../api/types";
import type { Language } from "../code/editor";
import { textOf } from "../json";

export const LANGUAGES = new Map<Language, string>([
  ["js", "JavaScript"],
  ["ts", "TypeScript"],
  ["python", "Python"],
  ["rust", "Rust"],
]);

export const TOOLCHAINS = new Map([
  ["Python", "Needs `componentize-py`. The first Python body builds its engine, which takes a while"],
  ["Rust", "Needs `rustc` with a WebAssembly target. The first Rust body builds its libraries, which takes a while"],
]);

export function languageOf(written: unknown): Language {
  const name = textOf(written).toLowerCase();
  return [...LANGUAGES].find(([key, label]) => name === key || name === label.toLowerCase())?.[0] ?? "js";
}

function withBody(head: string, bodies: Record<"js" | "python" | "rust", string>): [string, string][] {
  return [...LANGUAGES].map(([key, label]) => {
    const body = key === "python" || key === "rust" ? bodies[key] : bodies.js;
    return [label, `${head}${key === "js" ? "" : `language: ${key}\n`}body: |\n  ${body.replaceAll("\n", "\n  ")}\n`];
  });
}

const INPUT = "input_schema:\n  type: object\n  properties:\n    name: {type: string}\n  required: [name]\n";

const TOOLS = withBody(`description: Greets someone\n${INPUT}`, {
  js: "return `Hello, ${input.name}!`;",
  python: "return f\"Hello, {input['name']}!\"",
  rust: 'Ok(format!("Hello, {}!", input["name"].as_str().unwrap_or_default()))',
});

const NODES = withBody(
  "description: Compares a value with a bar\nhandles: [high, low]\nconfig_schema:\n  type: object\n  properties:\n" +
    "    value: {type: number, default: 0}\n    bar: {type: number, default: 10}\n",
  {
    js: 'state.set("margin", data.value - data.bar);\nreturn data.value >= data.bar ? "high" : "low";',
    python:
      'state.set("margin", data["value"] - data["bar"])\nreturn "high" if data["value"] >= data["bar"] else "low"',
    rust:
      'let number = |key: &str| data[key].as_f64().unwrap_or_default();\nlet margin = number("value") - number("bar");\n' +
      'state::set("margin", &margin)?;\nOk(if margin >= 0.0 { "high" } else { "low" })',
  },
);

const WEBHOOK = `type: webhook\ndescription: Looks someone up\n${INPUT}config:\n  method: GET\n  url: https://api.example.com/people/{name}\n`;
const SEARCH = "type: rag\ndescription: Searches the documents\nconfig: {top_k: 5}\n";
const WORKFLOW =
  'nodes:\n  - {id: start, type: start, next: done}\n\n  - {id: done, type: stop, data: {reply: "{{input}}"}}\n';

/** By kind, the choices and their texts. */
export const STARTERS: Record<Kind, Map<string, string>> = {
  workflows: new Map([["", WORKFLOW]]),
  agents: new Map([["", "instructions: |\n  You are a helpful assistant.\n"]]),
  tools: new Map([...TOOLS, ["A webhook, with no code", WEBHOOK], ["A knowledge search, with no code", SEARCH]]),
  nodes: new Map(NODES),
  schemas: new Map([["", "type: object\nproperties:\n  answer: {type: string}\nrequired: [answer]\n"]]),
};

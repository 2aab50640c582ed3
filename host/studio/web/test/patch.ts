import assert from "node:assert/strict";
import { test } from "node:test";
import { attempt } from "../src/attempt";
import { patchJson } from "../src/document/patchJson";
import { patchYaml } from "../src/document/patchYaml";
import { parseYaml } from "../src/document/yaml";
import { getIn, setIn, type Path } from "../src/json";
import { readJson, writeJson } from "../src/jsonText";
import { ExactNumber } from "../src/numbers";
import { Random } from "./support";

const YAML = `# Head.
description:    "Spaced out"   # beside
big: 9007199254740993
nodes:
  - { id: a,   type: start, next: {true: b} }

  # Before b.
  - id: b
    data: {price: 1.50, when: 2024-01-01}
    text: >
      Folded over
      two lines.
    body: |
      return 1;
`;
const SHARED = "# Head.\nbase: &base {a: 1, b: [2]}\nsame: *base # an alias\nmore:\n  <<: *base\n  c: 3\n";
/** As PyYAML writes, as some editors do, and as hands do. */
const LAYOUTS = [
  "nodes:\n- data:\n    prompt: 'Wrapped at a\n      margin.'\n    key: x\n  id: a\n- id: b\n",
  "---\nnodes:\n    -   id: a\n        data:\n            key: x\n\n    -   id: b\n",
  "aliases:\n- one\nnodes:\n  - id: a    # first\n    data:\n        key: x  # beside\n        text: >\n            Two\n            lines.\n# - id: old\n  - id: b\n",
  "nodes:\n  - {id: a,\n     data: {key: x}}\n  - {id: b,    type: stop}\n",
];
const JSON_TEXT =
  '{\n\t"big": 9007199254740993,\n\t"one": 2.0,\n\t"tags": ["a", "\\u00e9"],\n\t"nodes": [\n\t\t{ "id": "a" },\n\t\t{ "id": "b", "data": [] }\n\t]\n}\n';

const inYaml = (text: string, path: Path, value: unknown) => patchYaml(text, setIn(parseYaml(text), path, value));
const inJson = (text: string, path: Path, value: unknown) => patchJson(text, setIn(readJson(text), path, value));

void test("any edits of any text give a text with just that meaning", () => {
  const random = new Random();
  const formats = [
    {
      patch: patchYaml,
      parse: parseYaml,
      texts: [YAML, YAML.replaceAll("\n", "\r\n"), SHARED, JSON_TEXT, "a:\n- 1\n- b: 2\n", ...LAYOUTS],
    },
    {
      patch: patchJson,
      parse: readJson,
      texts: [JSON_TEXT, '{"a":[1,{"b":2}]}', "{}"],
    },
  ];
  for (let round = 0; round < 400; round++) {
    const { patch, parse, texts } = random.pick(formats);
    let text = random.pick(texts);
    assert.equal(patch(text, parse(text)), text);
    for (let edits = 0; edits < 3; edits++) {
      const wanted = random.edit(random.edit(parse(text)));
      text = patch(text, wanted);
      assert.deepEqual(parse(text), wanted, text);
    }
  }
});

void test("YAML keeps its comments, spacing, digits and line endings", () => {
  for (const text of [YAML, YAML.replaceAll("\n", "\r\n")]) {
    assert.equal(inYaml(text, ["nodes", 1, "body"], "return 2;\n"), text.replace("return 1", "return 2"));
    assert.equal(inYaml(text, ["nodes", 1, "id"], "c"), text.replace("id: b", "id: c"));
    assert.equal(inYaml(text, ["nodes", 1, "data", "when"], "now"), text.replace("2024-01-01", "now"));
  }
  assert.match(inYaml(YAML, ["description"], undefined), /^# Head\.\nbig: 9007199254740993\n/);
  assert.equal(inYaml(YAML, ["nodes", 2], { id: "c" }), `${YAML}\n  - { id: c }\n`);
});

void test("whatever the layout of a YAML file, lines that are not edited stay", () => {
  for (const text of LAYOUTS) {
    assert.equal(inYaml(text, ["nodes", 0, "data", "key"], "y"), text.replace("key: x", "key: y"));
    const edits: [Path, unknown][] = [
      [["nodes", 0, "position"], { x: 1, y: 2 }],
      [["nodes", 2], { id: "c", text: "Two\nlines\n" }],
      [["nodes", 0, "body"], "  indented, and then a blank line\n\n"],
      [["description"], "New"],
    ];
    for (const [path, value] of edits) {
      if (path.includes("body") && text.includes("{id")) continue;
      const after = inYaml(text, path, value).split("\n");
      const lost = text.split("\n").filter((line) => !after.includes(line));
      assert.deepEqual(lost, path.length === 3 && text.includes("{id") ? ["     data: {key: x}}"] : []);
    }
  }
});

void test("an edit within an anchor does not reach its aliases, and others leave them alone", () => {
  assert.equal(inYaml(SHARED, ["more", "c"], 4), SHARED.replace("3", "4"));
  const edited = inYaml(SHARED, ["base", "a"], 5);
  assert.deepEqual(parseYaml(edited), { base: { a: 5, b: [2] }, same: { a: 1, b: [2] }, more: { a: 1, b: [2], c: 3 } });
  assert.match(edited, /^# Head/);
});

void test("JSON keeps every byte that is not edited", () => {
  assert.equal(inJson(JSON_TEXT, ["tags", 2], "c"), JSON_TEXT.replace('e9"]', 'e9", "c"]'));
  assert.equal(inJson(JSON_TEXT, ["nodes", 0], undefined), JSON_TEXT.replace('\t\t{ "id": "a" },\n', ""));
  assert.equal(
    inJson(JSON_TEXT, ["more"], { a: 1 }),
    JSON_TEXT.replace("\t]\n", '\t],\n\t"more": {\n\t\t"a": 1\n\t}\n'),
  );
});

void test("numbers are read as the server reads them, and keep their digits", () => {
  const text = "a: {zip: 01234, hex: 0x1F, id: 1234567890123456789, v: 1.10, 1.50: True, n: 1}\n";
  const exact = (digits: string) => new ExactNumber(digits);
  const expected = {
    zip: "01234",
    hex: "0x1F",
    id: exact("1234567890123456789"),
    v: exact("1.10"),
    "1.50": true,
    n: 1,
  };
  assert.deepEqual(parseYaml(text), { a: expected });
  assert.equal(inYaml(text, ["a", "n"], undefined), text.replace(", n: 1", ""));
  assert.equal(inYaml(text, ["b"], ["007", exact("9223372036854775808")]), `${text}b: ["007", 9223372036854775808]\n`);

  const json = '{"id":-1234567890123456789,"text":"\\" 1234567890123456789","part":0.30000000000000004}';
  assert.deepEqual(readJson(json), {
    id: exact("-1234567890123456789"),
    text: '" 1234567890123456789',
    part: 0.1 + 0.2,
  });
  assert.equal(writeJson(readJson(json)), json);
});

void test("any number keeps its digits, and any key its place, through JSON and YAML", () => {
  const random = new Random();
  const digits = (most: number) =>
    Array.from({ length: 1 + random.below(most) }, () => random.pick([0, 0, 1, 5, 9])).join("");
  const number = () =>
    random.pick(["", "-"]) +
    digits(26).replace(/^0+(?=.)/, "") +
    random.pick(["", `.${digits(22)}`]) +
    random.pick(["", "", `e${digits(2)}`, `E-${digits(2)}`]);
  const text = (depth: number): string => {
    if (depth === 0 || random.below(3) === 0)
      return random.pick([number(), number(), `"${number()}"`, '"\\"2\\": 1.0,"']);
    const keys = [...new Set([0, 1, 2].map(() => random.pick(["2", "1", "10", "b", "a", "__proto__"])))];
    return random.below(3)
      ? `{${keys.map((key) => `"${key}":${text(depth - 1)}`).join()}}`
      : `[${keys.map(() => text(depth - 1)).join()}]`;
  };
  for (let round = 0; round < 500; round++) {
    const json = text(2);
    assert.equal(writeJson(readJson(json)), json);
    assert.equal(writeJson(parseYaml(json)), json);
    for (const file of ["# Kept.\na: 1\n", "# Kept.\nb: &b {v: 1}\nc: *b\n"]) {
      const patched = inYaml(file, ["b", "v"], readJson(json));
      assert.equal(writeJson(getIn(parseYaml(patched), ["b", "v"])), json);
      assert.match(patched, /^# Kept/);
    }
  }
});

void test("a text is read if `JSON.parse` reads it, and then has the same meaning", () => {
  const random = new Random();
  const pieces = ["{", "}", "[", "]", ":", ",", '"', "\\", '"1"', '"a"', "1.50", "0", "-0", "-", ".", "e", "1e3", " "];
  const meaning = (read: (text: string) => unknown, text: string) =>
    attempt(() => JSON.parse(writeJson(read(text)), (_, part: unknown) => part || String(part)) as unknown);
  for (let round = 0; round < 20_000; round++) {
    const inner = Array.from({ length: 1 + random.below(4) }, () => random.pick(pieces)).join("");
    const text = random.pick([inner, `[${inner}]`, `{${inner}:1.0}`, `{"a":${inner}}`, `["${inner}",1.0]`]);
    assert.deepEqual(meaning(readJson, text), meaning(JSON.parse, text), text);
  }
});

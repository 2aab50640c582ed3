import assert from "node:assert/strict";
import { test } from "node:test";
import { patchJson } from "../src/document/patchJson";
import { parseYaml, patchYaml } from "../src/document/patchYaml";
import { setIn, type Path } from "../src/json";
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
const JSON_TEXT =
  '{\n\t"big": 9007199254740993,\n\t"one": 2.0,\n\t"tags": ["a", "\\u00e9"],\n\t"nodes": [\n\t\t{ "id": "a" },\n\t\t{ "id": "b", "data": [] }\n\t]\n}\n';

const inYaml = (text: string, path: Path, value: unknown) => patchYaml(text, setIn(parseYaml(text), path, value));
const inJson = (text: string, path: Path, value: unknown) => patchJson(text, setIn(JSON.parse(text), path, value));

void test("any edits of any text give a text with just that meaning", () => {
  const random = new Random();
  const formats = [
    {
      patch: patchYaml,
      parse: parseYaml,
      texts: [YAML, YAML.replaceAll("\n", "\r\n"), SHARED, JSON_TEXT, "a:\n- 1\n- b: 2\n"],
    },
    {
      patch: patchJson,
      parse: (text: string): unknown => JSON.parse(text),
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

import assert from "node:assert/strict";
import { test } from "node:test";
import { Draft } from "../src/document/Draft";
import { Merge, type Side } from "../src/document/merge";
import { mergeFile } from "../src/document/mergeFile";
import { patchYaml } from "../src/document/patchYaml";
import { parseYaml } from "../src/document/yaml";
import { isEqual } from "../src/json";
import { Random } from "./support";

function merged(base: unknown, mine: unknown, theirs: unknown, side?: Side) {
  const first = new Merge();
  const value = first.value({ base, mine, theirs });
  const chosen = side && new Merge(new Map(first.clashes.map(({ id }) => [id, side]))).value({ base, mine, theirs });
  return { value: chosen ?? value, clashes: first.clashes.map(({ path }) => path.join("/")) };
}

void test("edits of different nodes never clash, and both are kept", () => {
  const random = new Random();
  for (let round = 0; round < 300; round++) {
    const node = (id: string) => ({ id, data: { k: random.value() } as unknown });
    const base = ["a", "b", "c", "d", "e", "f"].map(node);
    const edit = (ids: string, fresh: string) =>
      base
        .filter(({ id }) => !ids.includes(id) || random.below(4) > 0)
        .map((old) => (ids.includes(old.id) ? { ...old, data: random.edit(old.data) } : old))
        .toSpliced(random.below(5), 0, node(fresh));
    const [mine, theirs] = [edit("ace", "x"), edit("bdf", "y")];
    const { value, clashes } = merged({ nodes: base }, { nodes: mine }, { nodes: theirs });
    const { nodes } = value as { nodes: typeof base };
    const of = (list: typeof base, ids: string) => list.filter(({ id }) => ids.includes(id));
    assert.deepEqual(clashes, []);
    assert.deepEqual([of(nodes, "acex"), of(nodes, "bdfy")], [of(mine, "acex"), of(theirs, "bdfy")]);
  }
});

void test("the merged text means the merged value, so it repeats no key", () => {
  const random = new Random();
  for (let round = 0; round < 120; round++) {
    const base = { a: random.value(), b: random.value(), c: { k: random.value() } };
    const [mine, theirs] = [random.edit(random.edit(base)), random.edit(random.edit(base))];
    const text = patchYaml("# The top.\nfirst: 1\n", base);
    const texts = { base: text, mine: patchYaml(text, mine), theirs: patchYaml(text, theirs) };
    const result = mergeFile("a.yaml", false, texts)?.text() ?? "";
    assert.ok(isEqual(parseYaml(result), merged(base, mine, theirs).value), result);
    assert.ok(isEqual(merged(base, mine, theirs, "mine").value, merged(base, theirs, mine, "theirs").value), result);
  }
});

void test("only what both sides changed is a clash", () => {
  const edge = (source: string, target: string) => ({ id: `${source}-${target}`, source, target });
  const node = (fields: object) => ({ nodes: [{ id: "n", ...fields }] });
  const ordered = (ids: string) => ({ cases: ids.split("").map((id) => ({ id })) });
  const cases: [base: unknown, mine: unknown, theirs: unknown, clashes: string[], withMine: unknown][] = [
    [{ tools: ["a"] }, { tools: ["a", "b"] }, { tools: ["c"] }, [], { tools: ["b", "c"] }],
    [ordered("abc"), ordered("bac"), ordered("acb"), ["cases"], ordered("bac")],
    [ordered("abc"), ordered("abcd"), ordered("bac"), [], ordered("bacd")],
    [{ args: [1, 2] }, { args: [1, 3] }, { args: [1, 4] }, ["args"], { args: [1, 3] }],
    [
      { edges: [] },
      { edges: [edge("s", "a")] },
      { edges: [edge("s", "b")] },
      ["edges/s by default"],
      { edges: [edge("s", "a")] },
    ],
    [{ nodes: [] }, node({ type: "llm" }), node({ data: 1 }), ["nodes/n"], node({ type: "llm" })],
    [node({ a: 1 }), { nodes: [] }, node({ a: 2 }), ["nodes/n"], { nodes: [] }],
    [node({}), node({ position: { x: 1 } }), node({ position: { x: 2 } }), [], node({ position: { x: 1 } })],
    [{ position: 0 }, { position: 1 }, { position: 2 }, ["position"], { position: 1 }],
    [{ body: "a\nb\nc" }, { body: "A\nb\nc" }, { body: "a\nb\nC" }, [], { body: "A\nb\nC" }],
    [{ body: "a\nb\nc" }, { body: "A\nb\nc" }, { body: "Z\nb\nC" }, ["body/line 1"], { body: "A\nb\nC" }],
  ];
  for (const [base, mine, theirs, clashes, value] of cases)
    assert.deepEqual(merged(base, mine, theirs, "mine"), { value, clashes });
});

void test("comments of both sides stay, and a side that cannot be read is not merged", () => {
  const base = "a: 1\nb: 2\nc: 3\n";
  const texts = { base, mine: `# Mine.\n${base}`, theirs: `${base}d: 4 # Theirs.\n` };
  assert.equal(mergeFile("a.yaml", false, texts)?.text(), `# Mine.\n${base}d: 4 # Theirs.\n`);
  assert.equal(mergeFile("a.yaml", false, { ...texts, mine: "a: [" }), undefined);
});

void test("both edits are kept in a file with CRLF, a byte order mark or anchors", () => {
  const base = "\ufeff# Top.\r\na: &shared {k: 1, l: 1}\r\nb: *shared\r\nc: |\r\n  one\r\n  two\r\n  three\r\n";
  const mine = base.replace("k: 1", "k: 2").replace("one", "ONE");
  const theirs = base.replace("l: 1", "l: 2").replace("three", "THREE");
  const result = mergeFile("a.yaml", false, { base, mine, theirs });
  const both = { k: 2, l: 2 };
  assert.deepEqual(result?.clashes, []);
  assert.deepEqual(new Draft("a.yaml", result.text()).value, { a: both, b: both, c: "ONE\ntwo\nTHREE\n" });
});

void test("a source file is merged although one side has changed its line endings", () => {
  const texts = { base: "a\nb\nc\n", mine: "A\nb\nc\n", theirs: "a\r\nb\r\nC\r\n" };
  const result = mergeFile("a.js", true, texts);
  assert.deepEqual([result?.clashes, result?.text()], [[], "A\r\nb\r\nC\r\n"]);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { fieldsOf } from "../src/json";
import { addNode, connect, disconnect, removeNodes, renameNode } from "../src/workflow/edits";
import { paste, studioExport } from "../src/workflow/exchange";
import { BINDING, readGraph, type Link } from "../src/workflow/graph";
import { arrange, heightOf, NODE_WIDTH } from "../src/workflow/layout";
import { Random } from "./support";

const nameOf = ({ source, handle, target }: Link) => `${source} ${handle} ${target}`;
const linksOf = (file: unknown) => readGraph(file).edges.map(nameOf).sort();

void test("edits do to a file of either style what they do to a plain list of links", () => {
  const random = new Random();
  for (let round = 0; round < 100; round++) {
    let file: unknown = random.pick([{ nodes: [] }, { meta: {}, graph: { nodes: [], edges: [] } }]);
    let [ids, links]: [string[], Link[]] = [[], []];
    for (let step = 0; step < 40; step++) {
      const [fresh, id, action] = [`n${step}`, random.pick(ids), ids.length < 2 ? 0 : random.below(9)];
      const link = { source: id, handle: random.pick(["default", "true", "error", BINDING]), target: random.pick(ids) };
      if (action < 2) {
        [file, ids] = [addNode(file, { id: fresh, type: "agent" }), [...ids, fresh]];
      } else if (action < 6) {
        const isReplaced = (old: Link) =>
          nameOf(link.handle === BINDING ? old : { ...old, target: link.target }) === nameOf(link);
        [file, links] = [connect(file, link), [...links.filter((old) => !isReplaced(old)), link]];
      } else if (action === 6) {
        [file, links] = [disconnect(file, ({ target }) => target === id), links.filter(({ target }) => target !== id)];
      } else if (action === 7) {
        [file, ids] = [removeNodes(file, new Set([id])), ids.filter((other) => other !== id)];
        links = links.filter(({ source, target }) => source !== id && target !== id);
      } else {
        const renamed = (other: string) => (other === id ? fresh : other);
        [file, ids] = [renameNode(file, id, fresh), ids.map(renamed)];
        links = links.map((old) => ({ ...old, source: renamed(old.source), target: renamed(old.target) }));
      }
      assert.deepEqual([[...readGraph(file).byId.keys()], linksOf(file)], [ids, links.map(nameOf).sort()]);
    }

    const graph = readGraph(file);
    const positions = arrange(graph, new Map());
    const places = [...positions.values()];
    assert.equal(places.length, ids.length);
    for (const [at, a] of places.entries()) {
      assert.ok(
        places.slice(at + 1).every((b) => Math.abs(a.x - b.x) >= NODE_WIDTH || Math.abs(a.y - b.y) >= heightOf()),
      );
    }
    assert.deepEqual(linksOf(studioExport(fieldsOf(file), "w", positions)), linksOf(file));
    const doubled = paste(file, graph, positions, { x: 0, y: 0 }).file;
    const copies = links.map(({ source, handle, target }) => `${source}_2 ${handle} ${target}_2`);
    assert.deepEqual(linksOf(doubled), [...linksOf(file), ...copies].sort());
  }
});

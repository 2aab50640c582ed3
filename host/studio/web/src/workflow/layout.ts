/** Where nodes go when the file does not say. */
import { Graph as DagreGraph, layout as runDagre } from "@dagrejs/dagre";
import { drawnHandles, isBinding, isNote, type Graph, type Point } from "./graph";

/** As in canvas.css. */
export const NODE_WIDTH = 196;
const HEAD_HEIGHT = 54;
const HANDLE_HEIGHT = 22;
const GAP = { x: 56, y: 36, tools: 64 };
/** Above this dagre takes seconds. */
const MOST_RANKED = 1000;

type Handles = ReadonlyMap<string, string[]>;
export type Positions = Map<string, Point>;

/** A node, with the tools that hang under it. */
interface Cluster {
  id: string;
  width: number;
  below: number;
  tools: Cluster[];
}

export const showsHandles = (handles: readonly string[]): boolean => handles.some((handle) => handle !== "default");

export function heightOf(handles: readonly string[] = []): number {
  return HEAD_HEIGHT + (showsHandles(handles) ? handles.length * HANDLE_HEIGHT + 8 : 0);
}

/** Steps go from left to right, and tools under their agents. Notes are left where they are. */
export function arrange(graph: Graph, handles: Handles): Positions {
  const edges = graph.edges.filter(({ source, target }) => graph.byId.has(source) && graph.byId.has(target));
  const control = edges.filter((edge) => !isBinding(edge));
  const steps = new Set(control.flatMap(({ source, target }) => [source, target]));
  const bindings = edges.filter((edge) => isBinding(edge) && !steps.has(edge.source));
  const [toolsOf, bound] = [
    Map.groupBy(bindings, ({ target }) => target),
    new Set(bindings.map(({ source }) => source)),
  ];
  const height = (id: string) => heightOf(drawnHandles(graph.byId.get(id), handles.get(id)));

  const placed = new Set<string>();
  const gather = (id: string): Cluster[] => {
    if (placed.has(id)) return [];
    placed.add(id);
    const tools = (toolsOf.get(id) ?? []).flatMap(({ source }) => gather(source));
    const width = Math.max(
      NODE_WIDTH,
      tools.reduce((sum, tool) => sum + tool.width + 16, -16),
    );
    return [{ id, width, tools, below: Math.max(0, ...tools.map((tool) => GAP.tools + height(tool.id) + tool.below)) }];
  };
  const ids = graph.nodes.filter((node) => !isNote(node)).map(({ id }) => id);
  const clusters = [...ids.filter((id) => !bound.has(id)), ...bound].flatMap(gather);

  const positions: Positions = new Map();
  const place = ({ id, width, tools }: Cluster, middle: number, y: number) => {
    positions.set(id, { x: Math.round(middle - NODE_WIDTH / 2), y: Math.round(y) });
    let left = middle - width / 2;
    for (const tool of tools) {
      place(tool, left + tool.width / 2, y + height(id) + GAP.tools);
      left += tool.width + 16;
    }
  };
  if (clusters.length > MOST_RANKED) {
    clusters.forEach((cluster, at) => place(cluster, (at % 40) * (NODE_WIDTH + GAP.x), Math.floor(at / 40) * 200));
    return positions;
  }

  // Dagre keys plain objects by name, so it is given numbers and not what authors wrote.
  const names = new Map(clusters.map(({ id }, index) => [id, `n${index}`]));
  const ranked = new DagreGraph().setGraph({ rankdir: "LR", ranksep: GAP.x, nodesep: GAP.y });
  clusters.forEach(({ id, width, below }, index) =>
    ranked.setNode(`n${index}`, { width, height: height(id) + 2 * below }),
  );
  const order = ({ source, handle }: (typeof control)[number]) => (handles.get(source) ?? []).indexOf(handle) >>> 0;
  for (const { source, target } of control.toSorted((a, b) => order(b) - order(a))) {
    const [from, to] = [names.get(source), names.get(target)];
    if (from && to && from !== to) ranked.setEdge(from, to, {});
  }
  runDagre(ranked);
  clusters.forEach((cluster, index) => {
    const { x, y } = ranked.node(`n${index}`) as Point;
    place(cluster, x, y - height(cluster.id) / 2);
  });
  return positions;
}

/** Places for the nodes that have none, clear of those that have. */
export function placeMissing(graph: Graph, handles: Handles): Positions {
  const missing = graph.nodes.filter(({ position }) => !position);
  if (missing.length === 0) return new Map();
  const steps = graph.nodes.filter((node) => !isNote(node));
  const bottom = Math.max(-200, ...steps.flatMap(({ position }) => position?.y ?? [])) + 200;
  const arranged = arrange(graph, handles);
  const place = (id: string, index: number) => {
    const { x, y } = arranged.get(id) ?? { x: index * 240, y: -160 };
    return { x, y: y + bottom };
  };
  return new Map(missing.map(({ id }, index) => [id, place(id, index)]));
}

/** The first place at or under `wanted` where a new node covers none. */
export function freePlace(wanted: Point, positions: Positions, handles: Handles): Point {
  const column = [...positions].filter(([, { x }]) => Math.abs(x - wanted.x) < NODE_WIDTH);
  let { y } = wanted;
  for (const [id, other] of column.toSorted(([, a], [, b]) => a.y - b.y)) {
    const clear = other.y + heightOf(handles.get(id)) + GAP.y;
    if (y > other.y - HEAD_HEIGHT - GAP.y && y < clear) y = clear;
  }
  return { x: Math.round(wanted.x), y: Math.round(y) };
}

export const rightOf = ({ x, y }: Point): Point => ({ x: x + NODE_WIDTH + GAP.x, y });

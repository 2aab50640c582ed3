/** A workflow file, in any of its envelopes, as the nodes and edges that the canvas draws. */
import type { NodeType } from "../api/types";
import { fieldsOf, getIn, isFields, listOf, textOf, type Fields, type Path } from "../json";
import { isNumber } from "../numbers";

export interface Point {
  x: number;
  y: number;
}

export interface GraphNode {
  id: string;
  type: string;
  title: string;
  data: Fields;
  position?: Point;
  /** Where it is in the file, and what stands there. */
  path: Path;
  written: Fields;
}

export interface Link {
  source: string;
  /** `toolset` for a binding, which gives its source to an agent and carries no control. */
  handle: string;
  target: string;
}

export interface GraphEdge extends Link {
  id: string;
  /** An element of `edges`, a value in a `next`, or a `node:` ref among an agent's `tools`. */
  path: Path;
}

export interface Graph {
  /** Where `nodes` and `edges` are in the file. */
  at: Path;
  nodes: GraphNode[];
  edges: GraphEdge[];
  byId: Map<string, GraphNode>;
}

export const BINDING = "toolset";
export const isBinding = ({ handle }: Link): boolean => handle === BINDING;
export const isNote = ({ type }: GraphNode): boolean => type === "note";
export const isInToolMode = ({ data }: GraphNode): boolean => /^(true|1|on|yes)$/i.test(textOf(data.tool_mode));
export const canBeBound = (node: GraphNode): boolean =>
  node.type === "tool" || node.type === "mcp" || isInToolMode(node);
const isCoordinate = (value: unknown) => isNumber(value) && Number.isFinite(Number(value));
const nameOf = (value: unknown) => textOf(value).trim();
/** Of a case, an intent or a branch. */
export const idOf = (entry: unknown): string => nameOf(isFields(entry) ? entry.id : entry);

export function readGraph(file: unknown): Graph {
  const at = isFields(getIn(file, ["graph"])) ? ["graph"] : [];
  const listed = (key: string) =>
    listOf(getIn(file, [...at, key])).map((item, index) => ({ written: fieldsOf(item), path: [...at, key, index] }));

  // What has no id, or another's, cannot be drawn. The check reports it, and the file keeps it.
  const byId = new Map<string, GraphNode>();
  const notes = listed("annotations").filter(({ written }) => (written.type ?? "note") === "note");
  for (const { written, path } of [...listed("nodes"), ...notes]) {
    const [id, { x, y }] = [nameOf(written.id), fieldsOf(written.position)];
    const position = isCoordinate(x) && isCoordinate(y) ? { x: Number(x), y: Number(y) } : undefined;
    const type = path.at(-2) === "annotations" ? "note" : nameOf(written.type);
    const node = { id, type, title: nameOf(written.title), data: fieldsOf(written.data), position, path, written };
    if (id && !byId.has(id)) byId.set(id, node);
  }

  const nodes = [...byId.values()];
  const listedEdges = listed("edges").map(({ written, path }) => ({
    source: nameOf(written.source),
    handle: written.targetHandle === "tools" ? BINDING : nameOf(written.sourceHandle) || "default",
    target: nameOf(written.target),
    path,
  }));
  const seen = new Map<string, number>();
  const edges = [...nodes.flatMap(nextEdges), ...nodes.flatMap(boundByRef), ...listedEdges].map((edge) => {
    const name = JSON.stringify([edge.source, edge.handle, edge.target]);
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return { ...edge, id: encodeURIComponent(name.toWellFormed()) + seen.get(name) };
  });
  return { at, nodes, edges, byId };
}

function nextEdges({ id: source, written: { next }, path }: GraphNode): Omit<GraphEdge, "id">[] {
  if (!isFields(next))
    return nameOf(next) ? [{ source, handle: "default", target: nameOf(next), path: [...path, "next"] }] : [];
  return Object.entries(next).map(([handle, target]) => ({
    source,
    handle,
    target: nameOf(target),
    path: [...path, "next", handle],
  }));
}

function boundByRef({ id: target, type, data, path }: GraphNode): Omit<GraphEdge, "id">[] {
  return listOf(type === "agent" ? data.tools : []).flatMap((entry, index) => {
    const ref = nameOf(isFields(entry) ? entry.ref : entry);
    return ref.startsWith("node:")
      ? { source: ref.slice(5), handle: BINDING, target, path: [...path, "data", "tools", index] }
      : [];
  });
}

export type NodeTypes = ReadonlyMap<string, NodeType>;

/** The handles of each node, beside `error`: its type's, those that its data lists, and any other that is wired. */
export function handlesOf({ nodes, edges }: Graph, types: NodeTypes): Map<string, string[]> {
  const leaving = Map.groupBy(edges, ({ source }) => source);
  const handles = (node: GraphNode) => {
    const [type, wired] = [types.get(node.type), (leaving.get(node.id) ?? []).map(({ handle }) => handle)];
    const isOnlyATool = isInToolMode(node) || (wired.length > 0 && wired.every((handle) => handle === BINDING));
    const own = (type?.handles ?? ["default"]).filter((handle) => handle !== "rejected");
    const from = type?.handles_from === "edges" ? "branches" : type?.handles_from;
    const listed = listOf(from && node.data[from]).map(idOf);
    const isFork = from === "branches";
    const all = isOnlyATool
      ? wired
      : [...listed, ...(isFork ? wired.filter((name) => name !== "default") : []), ...own, ...wired];
    return [...new Set(all)].filter((handle) => handle && handle !== "error" && handle !== BINDING);
  };
  return new Map(nodes.map((node) => [node.id, handles(node)]));
}

const MAY_EXPIRE = ["human", "wait", "tool", "mcp", "invoke", "agent", "llm"];

/** Whether a node of this type can leave by `timeout` when its time runs out. */
export const mayExpire = (type: NodeType | undefined): boolean =>
  !!type && (type.origin !== "built_in" || MAY_EXPIRE.includes(type.name));

export const NEW_BRANCH = "+";

/** Why a branch, a case or an intent cannot have this name beside `others`, if it cannot. */
export function whyNotHandle(name: string, others: readonly string[]): string | undefined {
  if (["default", "error", BINDING, NEW_BRANCH].includes(name))
    return `\`${name}\` has a meaning of its own as a handle; choose another name`;
  return others.includes(name) ? `This node already has the handle \`${name}\`; choose another name` : undefined;
}

/** A fork has one more, from which a new branch is dragged. */
export function drawnHandles(node: GraphNode | undefined, handles: string[] = []): string[] {
  return node?.type === "fork" ? [...handles, NEW_BRANCH] : handles;
}

/** A name for one more branch of a fork. */
export function freeBranch(handles: readonly string[]): string {
  let number = 1;
  while (handles.includes(`branch_${number}`)) number++;
  return `branch_${number}`;
}

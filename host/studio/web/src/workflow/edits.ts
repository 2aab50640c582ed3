/** Changes to a workflow file. Each takes the file's value and gives a new one, in the file's own style. */
import {
  fieldsOf,
  freeName,
  getIn,
  isFields,
  isList,
  listOf,
  renameField,
  setIn,
  unlessEmpty,
  withField,
  type Fields,
  type Path,
} from "../json";
import { idOf, isBinding, isInToolMode, readGraph, type Graph, type GraphEdge, type Link, type Point } from "./graph";

const isListed = ({ at }: Graph, { path }: GraphEdge) => path[at.length] === "edges";

function append(file: unknown, path: Path, item: unknown): unknown {
  return setIn(file, path, [...listOf(getIn(file, path)), item]);
}

/** Later elements go first, so that the places of the others hold. */
function removeAll(file: unknown, paths: Path[]): unknown {
  const index = (path: Path) => (typeof path.at(-1) === "number" ? Number(path.at(-1)) : 0);
  return paths
    .toSorted((a, b) => b.length - a.length || index(b) - index(a))
    .reduce((rest, path) => {
      const [without, parent] = [setIn(rest, path, undefined), path.slice(0, -1)];
      const isOptional = ["next", "tools", "annotations"].includes(String(parent.at(-1)));
      return isOptional ? setIn(without, parent, unlessEmpty(getIn(without, parent) as object)) : without;
    }, file);
}

export function freeId({ byId }: Graph, type: string): string {
  return freeName(type.replace(/^.*\//, "").replace(/\W+/g, "_") || "node", new Set(byId.keys()));
}

export function addNode(file: unknown, node: Fields): unknown {
  return append(file, [...readGraph(file).at, node.type === "note" ? "annotations" : "nodes"], node);
}

/** An edge as Studio writes it. */
export function studioEdge(graph: Graph, link: Link, id: string): Fields {
  const source = graph.byId.get(link.source);
  const sourceHandle = isBinding(link) && source && !isInToolMode(source) ? "default" : link.handle;
  return {
    id,
    source: link.source,
    target: link.target,
    sourceHandle,
    targetHandle: isBinding(link) ? "tools" : "default",
  };
}

/** A handle leads to one node, so this replaces the edge that it had. */
export function connect(file: unknown, link: Link): unknown {
  const graph = readGraph(file);
  const [source, target] = [graph.byId.get(link.source), graph.byId.get(link.target)];
  if (!source || !target) return file;
  const isRival = (edge: Link) => edge.source === link.source && edge.handle === link.handle;
  const old = graph.edges.find((edge) => isRival(edge) && (!isBinding(link) || edge.target === link.target));
  if (old)
    return isBinding(link) ? file : setIn(file, isListed(graph, old) ? [...old.path, "target"] : old.path, link.target);

  const list = [...graph.at, "edges"];
  const { next } = source.written;
  if (getIn(file, list) !== undefined && (next === undefined || isBinding(link))) {
    const ids = new Set(listOf(getIn(file, list)).map((edge) => String(fieldsOf(edge).id)));
    return append(file, list, studioEdge(graph, link, freeName(`${link.source}_${link.target}`, ids)));
  }
  if (isBinding(link)) return append(file, [...target.path, "data", "tools"], `node:${link.source}`);
  const others = isFields(next) ? next : next === undefined || next === null ? {} : { default: next };
  const isPlain = link.handle === "default" && !unlessEmpty(others);
  return setIn(file, [...source.path, "next"], isPlain ? link.target : withField(others, link.handle, link.target));
}

export function disconnect(file: unknown, isDoomed: (edge: GraphEdge) => boolean): unknown {
  return removeAll(
    file,
    readGraph(file)
      .edges.filter(isDoomed)
      .map(({ path }) => path),
  );
}

export function removeNodes(file: unknown, ids: ReadonlySet<string>): unknown {
  const loose = disconnect(file, ({ source, target }) => ids.has(source) || ids.has(target));
  const { nodes } = readGraph(loose);
  const joins = nodes.filter(({ type, data }) => type === "fork" && ids.has(String(data.join)));
  const doomed = nodes.filter(({ id }) => ids.has(id));
  return removeAll(loose, [...joins.map(({ path }) => [...path, "data", "join"]), ...doomed.map(({ path }) => path)]);
}

export function moveNodes(file: unknown, positions: ReadonlyMap<string, Point>): unknown {
  return readGraph(file).nodes.reduce((moved, { id, path, written }) => {
    const to = positions.get(id);
    const position = to && { ...fieldsOf(written.position), x: Math.round(to.x), y: Math.round(to.y) };
    return position ? setIn(moved, [...path, "position"], position) : moved;
  }, file);
}

const PASS_OF_LOOP = /(?<=__loop_iterations\.)[\p{L}\p{N}_-]+/gu;

function textsIn(value: unknown, path: Path): [Path, string][] {
  if (typeof value === "string") return [[path, value]];
  const parts = isList(value) ? [...value.entries()] : Object.entries(fieldsOf(value));
  return parts.flatMap(([key, part]) => textsIn(part, [...path, key]));
}

/** A node's `data`, reading the pass of the loop that `ids` gives in place of each that it read. */
export function withLoopsRenamed(data: Fields, ids: ReadonlyMap<string, string>): Fields {
  // In a path, a dot of an id is written as `_`.
  const counterOf = (id: string) => id.replaceAll(".", "_");
  const counters = new Map([...ids].map(([from, to]) => [counterOf(from), counterOf(to)]));
  const renamed = textsIn(data, []).reduce<unknown>((changed, [place, text]) => {
    const next = text.replace(PASS_OF_LOOP, (counter) => counters.get(counter) ?? counter);
    return next === text ? changed : setIn(changed, place, next);
  }, data);
  return fieldsOf(renamed);
}

/** Also in all that refers to it. */
export function renameNode(file: unknown, from: string, to: string): unknown {
  const graph = readGraph(file);
  const changes: [Path, unknown][] = [];
  for (const edge of graph.edges) {
    if (isListed(graph, edge)) {
      if (edge.source === from) changes.push([[...edge.path, "source"], to]);
      if (edge.target === from) changes.push([[...edge.path, "target"], to]);
    } else if (isBinding(edge) && edge.source === from) {
      changes.push([isFields(getIn(file, edge.path)) ? [...edge.path, "ref"] : edge.path, `node:${to}`]);
    } else if (!isBinding(edge) && edge.target === from) {
      changes.push([edge.path, to]);
    }
  }
  for (const { id, type, data, path } of graph.nodes) {
    // This comes first, since other changes lie within `data`.
    const renamed = withLoopsRenamed(data, new Map([[from, to]]));
    if (renamed !== data) changes.unshift([[...path, "data"], renamed]);
    if (id === from) changes.push([[...path, "id"], to]);
    if (type === "fork" && data.join === from) changes.push([[...path, "data", "join"], to]);
  }
  return changes.reduce((renamed, [path, value]) => setIn(renamed, path, value), file);
}

/** The edge keeps its place, since the order of a fork's branches decides whose write wins. */
export function renameHandle(file: unknown, source: string, from: string, to: string): unknown {
  const graph = readGraph(file);
  const [node, edge] = [
    graph.byId.get(source),
    graph.edges.find((edge) => edge.source === source && edge.handle === from),
  ];
  if (!node || !edge || graph.edges.some((other) => other.source === source && other.handle === to)) return file;
  const listed = listOf(node.data.branches).findIndex((entry) => idOf(entry) === from);
  const entry = [...node.path, "data", "branches", listed];
  const named = listed < 0 ? file : setIn(file, isFields(getIn(file, entry)) ? [...entry, "id"] : entry, to);
  if (isListed(graph, edge)) return setIn(named, [...edge.path, "sourceHandle"], to);
  return setIn(named, [...node.path, "next"], renameField(fieldsOf(node.written.next), from, to));
}

/** Sets the `data` of a node whose handles are the ids in its list `key`. An edge follows its entry, or goes with it. */
export function setListedHandles(file: unknown, id: string, key: string, data: Fields): unknown {
  const node = readGraph(file).byId.get(id);
  if (!node) return file;
  const [old, next] = [listOf(node.data[key]).map(idOf), listOf(data[key]).map(idOf)];
  const changed = setIn(file, [...node.path, "data"], unlessEmpty(data));
  if (next.length < old.length) {
    const gone = old.filter((handle) => !next.includes(handle) && !["default", "error"].includes(handle));
    return disconnect(changed, ({ source, handle }) => source === id && gone.includes(handle));
  }
  const at = next.length === old.length ? next.findIndex((name, index) => name !== old[index]) : -1;
  const [from, to] = [old[at], next[at]];
  const isMoved = from && to && !next.includes(from) && !["default", "error"].includes(from);
  return isMoved ? renameHandle(changed, id, from, to) : changed;
}

/** A tool is never a step, and a step is no tool, so the edges of the other mode go. */
export function setToolMode(file: unknown, id: string, isOn: boolean): unknown {
  const loose = disconnect(file, (edge) =>
    isBinding(edge) ? !isOn && edge.source === id : isOn && (edge.source === id || edge.target === id),
  );
  const node = readGraph(loose).byId.get(id);
  return node ? setIn(loose, [...node.path, "data", "tool_mode"], isOn || undefined) : file;
}

/** Puts `id` after a handle, and before the node that this led to by way of `id`'s handle `onward`. */
export function insertAfter(file: unknown, from: Omit<Link, "target">, id: string, onward?: string): unknown {
  const old = readGraph(file).edges.find(({ source, handle }) => source === from.source && handle === from.handle);
  const joined = connect(file, { ...from, target: id });
  return old && onward ? connect(joined, { source: id, handle: onward, target: old.target }) : joined;
}

/** Workflows and parts of them as Studio's JSON, for files and the clipboard. */
import { fieldsOf, freeName, getIn, isFields, setIn, textOf, withField, type Fields } from "../json";
import { addNode, connect, disconnect, studioEdge, withLoopsRenamed } from "./edits";
import { isBinding, isNote, readGraph, type Graph, type GraphNode, type Point } from "./graph";

type Positions = ReadonlyMap<string, Point>;

/** These nodes and the edges among them. Studio knows neither `next` nor a node without a position. */
export function studioGraph(file: unknown, positions: Positions, isWanted: (id: string) => boolean = () => true) {
  const graph = readGraph(file);
  // A ref with fixed arguments says more than an edge can.
  const staysARef = (path: GraphNode["path"]) => path.at(-2) === "tools" && typeof getIn(file, path) !== "string";
  const plain = readGraph(disconnect(file, ({ path }) => !staysARef(path))).nodes.filter(({ id }) => isWanted(id));
  const written = ({ id, written, data }: GraphNode) => ({ ...written, position: positions.get(id), data });
  const ids = new Set<string>();
  const edges = graph.edges
    .filter(({ source, target, path }) => isWanted(source) && isWanted(target) && !staysARef(path))
    .map((edge) => {
      const listed = fieldsOf(getIn(file, edge.path));
      const id = freeName(textOf(listed.id) || `${edge.source}_${edge.target}`, ids);
      ids.add(id);
      return { ...studioEdge(graph, edge, id), ...listed, id };
    });
  const annotations = plain.filter(isNote).map((note) => ({ ...written(note), type: "note" }));
  return { version: 1, nodes: plain.filter((node) => !isNote(node)).map(written), edges, annotations };
}

/** Studio's export envelope, with every other field of the file. */
export function studioExport(file: Fields, name: string, positions: Positions): Fields {
  const isWrapped = readGraph(file).at.length > 0;
  const { meta, description, ...rest } = file;
  const { aliases, renamed_from, ...bare } = rest;
  return {
    ...(isWrapped ? rest : { aliases, renamed_from }),
    meta: { name, description: description ?? "", status: "draft", ...fieldsOf(meta) },
    graph: { ...(isWrapped ? fieldsOf(file.graph) : bare), ...studioGraph(file, positions) },
  };
}

/** Adds the nodes of `pasted` with their top left corner at `corner`, under ids and titles that are free. */
export function paste(
  file: unknown,
  pasted: Graph,
  positions: Positions,
  corner: Point,
): { file: unknown; ids: string[] } {
  const { nodes } = readGraph(file);
  const [taken, titles] = [new Set(nodes.map(({ id }) => id)), new Set(nodes.map(({ title }) => title.toLowerCase()))];
  const wanted = pasted.nodes.filter(({ type }) => type !== "start" || !nodes.some((node) => node.type === type));
  const ids = new Map<string, string>();
  for (const { id } of wanted) {
    ids.set(id, freeName(taken.has(id) ? id.replace(/_\d+$/, "") : id, taken));
    taken.add(ids.get(id) ?? id);
  }

  const points = wanted.map(({ id }) => positions.get(id) ?? corner);
  const [left, top] = [Math.min(...points.map(({ x }) => x)), Math.min(...points.map(({ y }) => y))];
  // A ref with fixed arguments stays as it is written, and names the copy of its node if there is one.
  const keptRefs = pasted.edges.filter(
    ({ target, path }) => path.at(-2) === "tools" && isFields(getIn(pasted.byId.get(target)?.data, path.slice(-2))),
  );
  const copy = ({ id, title, type, data, written }: GraphNode): Fields => {
    const { x, y } = positions.get(id) ?? corner;
    const position = { x: Math.round(x - left + corner.x), y: Math.round(y - top + corner.y) };
    let node: unknown = withField({ ...written, id: ids.get(id), type, position }, "next", undefined);
    node = setIn(node, ["data"], withLoopsRenamed(data, ids));
    if (titles.has(title.toLowerCase())) node = setIn(node, ["title"], undefined);
    for (const { source, path } of keptRefs.filter(({ target }) => target === id))
      node = setIn(node, [...path.slice(-3), "ref"], `node:${ids.get(source) ?? source}`);
    if (type === "fork") node = setIn(node, ["data", "join"], ids.get(String(data.join)));
    return fieldsOf(Object.keys(data).length > 0 ? node : setIn(node, ["data"], undefined));
  };
  let result = wanted.map(copy).reduce(addNode, file);

  // A copied agent may hold refs to nodes, which are made again below if those were copied too.
  const added = new Set(ids.values());
  result = disconnect(
    result,
    (edge) => isBinding(edge) && added.has(edge.target) && typeof getIn(result, edge.path) === "string",
  );
  for (const { source, handle, target } of pasted.edges.filter((edge) => !keptRefs.includes(edge))) {
    const [from, to] = [ids.get(source), ids.get(target)];
    if (from && to) result = connect(result, { source: from, handle, target: to });
  }
  return { file: result, ids: [...added] };
}

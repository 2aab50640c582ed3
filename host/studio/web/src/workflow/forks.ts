/** Keeps a fork, its branches and its join together, in whatever order they are added. */
import { connect, insertAfter } from "./edits";
import { BINDING, handlesOf, readGraph, type Graph, type GraphNode, type NodeTypes } from "./graph";

const nextOf = ({ edges }: Graph, id: string, handle: string) =>
  edges.find((edge) => edge.source === id && edge.handle === handle)?.target;

/** The path behind the `item` of an `each` is a branch of that node's own, and ends by itself. */
const staysInBranch = ({ byId }: Graph, id: string, handle: string) =>
  handle !== "error" && handle !== BINDING && !(handle === "item" && byId.get(id)?.type === "each");

export function joinOf(graph: Graph, fork: GraphNode): string | undefined {
  const id = nextOf(graph, fork.id, "default") ?? String(fork.data.join);
  return graph.byId.get(id)?.type === "join" ? id : undefined;
}

/** The nodes on the branches of a fork, short of where it goes on afterwards. */
function membersOf(graph: Graph, fork: GraphNode): Set<string> {
  const leaving = Map.groupBy(graph.edges, ({ source }) => source);
  const after = nextOf(graph, fork.id, "default");
  const members = new Set([fork.id]);
  for (const id of members) {
    for (const edge of leaving.get(id) ?? []) {
      if (staysInBranch(graph, id, edge.handle) && edge.target !== after) members.add(edge.target);
    }
  }
  members.delete(fork.id);
  return members;
}

/** The innermost fork that lacks a join, around the selected node if there is one. */
export function forkToClose(graph: Graph, selected: string | undefined): GraphNode | undefined {
  const open = graph.nodes.filter((node) => node.type === "fork" && !joinOf(graph, node));
  if (selected === undefined) return open.length === 1 ? open[0] : undefined;
  const around = open
    .map((fork) => ({ fork, members: membersOf(graph, fork) }))
    .filter(({ fork, members }) => fork.id === selected || members.has(selected));
  return around.toSorted((a, b) => a.members.size - b.members.size)[0]?.fork;
}

/** Puts `join` after the fork, and leads each loose end of its branches there. */
export function closeFork(file: unknown, fork: GraphNode, join: string, types: NodeTypes): unknown {
  const graph = readGraph(file);
  const handles = handlesOf(graph, types);
  const loose = [...membersOf(graph, fork)].flatMap((source) =>
    (handles.get(source) ?? [])
      .filter((handle) => staysInBranch(graph, source, handle) && !nextOf(graph, source, handle))
      .map((handle) => ({ source, handle })),
  );
  const joined = insertAfter(file, { source: fork.id, handle: "default" }, join, "default");
  return loose.reduce((wired, end) => connect(wired, { ...end, target: join }), joined);
}

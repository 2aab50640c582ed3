/** The graph as React Flow takes it. */
import type { Edge, Node } from "@xyflow/react";
import type { NodeType, Problem } from "../api/types";
import { isEqual, textOf } from "../json";
import type { Visit } from "../runs/progress";
import { iconNamed, type IconName } from "../ui/Icon";
import { hasErrors, sentenceOf } from "../ui/ProblemList";
import {
  BINDING,
  canBeBound,
  drawnHandles,
  isBinding,
  isInToolMode,
  isNote,
  mayExpire,
  type GraphNode,
  type Link,
} from "./graph";
import type { Board } from "./useBoard";

export type Look = {
  title: string;
  detail: string;
  icon: IconName;
  category: string;
  handles: string[];
  /** Those that stay out of sight until they are wanted. */
  spareHandles: string[];
  wired: string[];
  takesControl: boolean;
  takesTools: boolean;
  isBindable: boolean;
  isTool: boolean;
  problems?: { severity: Problem["severity"]; count: number; text: string };
  visit?: Visit;
};

export type DrawnNode = Node<Look, "step" | "note">;

export const iconOf = (type?: NodeType): IconName => iconNamed(type?.icon, type ? "box" : "circle-question-mark");
export const categoryOf = (type?: NodeType): string => (type?.origin === "built_in" ? type.category : "custom");
export const titleOf = ({ title, id }: GraphNode): string => title || id;

const TELLING_FIELDS = [
  "agent_ref",
  "agent_id",
  "tool_ref",
  "workflow_ref",
  "mcp_server",
  "hook_class",
  "knowledge_base_id",
];

function detailOf({ type, data }: GraphNode, label = type): string {
  const named = TELLING_FIELDS.map((key) => textOf(data[key])).find(Boolean);
  return named ? `${label} · ${named.replace(/^tool(kit)?:|^\{\{agent:|\}\}$/g, "")}` : label;
}

export function drawNodes(
  board: Pick<Board, "graph" | "types" | "handles" | "positions" | "selection">,
  problems: readonly Problem[],
  visits: ReadonlyMap<string, Visit>,
): DrawnNode[] {
  const { graph, types, handles, positions, selection } = board;
  const problemsOf = Map.groupBy(problems, (problem) => problem.node_id);
  const [leaving, entered] = [
    Map.groupBy(graph.edges, ({ source }) => source),
    new Set(graph.edges.filter((edge) => !isBinding(edge)).map(({ target }) => target)),
  ];
  return graph.nodes.map((node) => {
    const [type, own = [], found] = [types.get(node.type), handles.get(node.id), problemsOf.get(node.id)];
    const wired = (leaving.get(node.id) ?? []).map(({ handle }) => handle);
    const canFail = own.length > 0 && node.type !== "start";
    const expires = mayExpire(type) ? ["timeout"] : [];
    const offered = [...(type?.handles ?? []).filter((name) => name === "rejected"), ...expires, "error"];
    const data: Look = {
      title: isNote(node) ? textOf(node.data.text) : titleOf(node),
      detail: detailOf(node, type?.label),
      icon: iconOf(type),
      category: categoryOf(type),
      handles: drawnHandles(node, own),
      spareHandles: offered.filter((name) => !own.includes(name) && (canFail || wired.includes(name))),
      wired,
      takesControl:
        entered.has(node.id) ||
        (node.type !== "start" && !isInToolMode(node) && (own.length > 0 || !wired.includes(BINDING))),
      takesTools: node.type === "agent",
      isBindable: canBeBound(node) || wired.includes(BINDING),
      isTool: isInToolMode(node),
      problems: found && {
        severity: hasErrors(found) ? "error" : "warning",
        count: found.length,
        text: found.map(sentenceOf).join("\n"),
      },
      visit: visits.get(node.id),
    };
    const position = positions.get(node.id) ?? { x: 0, y: 0 };
    const ariaLabel = isNote(node) ? "Note" : `${data.title}, ${data.detail}`;
    return {
      id: node.id,
      type: isNote(node) ? "note" : "step",
      position,
      data,
      selected: selection.has(node.id),
      ariaLabel,
    };
  });
}

export function drawEdges({ edges, byId }: Board["graph"], visits: ReadonlyMap<string, Visit>): Edge[] {
  // A start is no step, so no event tells of it.
  const isTaken = ({ source, handle, target }: Link) =>
    byId.get(source)?.type === "start" ? visits.has(target) : visits.get(source)?.handles.includes(handle);
  return edges
    .filter(({ source, target }) => byId.has(source) && byId.has(target))
    .map((edge) => ({
      id: edge.id,
      source: edge.source,
      target: edge.target,
      sourceHandle: edge.handle,
      targetHandle: isBinding(edge) ? "tools" : "in",
      className: isBinding(edge) ? "binding" : isTaken(edge) ? "taken" : "",
      ariaLabel: `From ${edge.source} by ${edge.handle} to ${edge.target}`,
    }));
}

/** Keeps the objects of what has not changed, with what React Flow has added, so that only changes are drawn again. */
export function reconcile<T extends Node | Edge>(shown: T[], wanted: T[]): T[] {
  const old = new Map(shown.map((item) => [item.id, item]));
  return wanted.map((item) => {
    const was = old.get(item.id);
    const isHeld = was && "dragging" in was && was.dragging;
    const next = { ...was, ...item, ...(isHeld && { position: was.position }) };
    return was && isEqual(was, next) ? was : next;
  });
}

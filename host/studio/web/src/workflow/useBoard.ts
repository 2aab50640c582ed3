/** The graph of an open workflow, with its selection and what can be done to it. */
import { useReactFlow } from "@xyflow/react";
import { useMemo, useState } from "react";
import type { NodeType } from "../api/types";
import type { OpenFile } from "../document/OpenFile";
import { withSwitchesOff } from "../form/schema";
import { unlessEmpty, withField } from "../json";
import { useKeyed } from "../ui/hooks";
import { addNode, connect, disconnect, freeId, insertAfter, moveNodes, removeNodes } from "./edits";
import { paste } from "./exchange";
import { closeFork, forkToClose, joinOf } from "./forks";
import { freeBranch, handlesOf, isInToolMode, isNote, readGraph, type Graph, type Link, type Point } from "./graph";
import { arrange, freePlace, placeMissing, rightOf, type Positions } from "./layout";
import { FIT, frame, readableFit, SMALLEST_WHILE_DRAWING } from "./view";

export type Board = ReturnType<typeof useBoard>;

function positionsOf({ nodes }: Graph, automatic: Positions): Positions {
  return new Map(nodes.map(({ id, position }) => [id, position ?? automatic.get(id) ?? { x: 0, y: 0 }]));
}

export function useBoard(file: OpenFile, nodeTypes: NodeType[]) {
  const flow = useReactFlow();
  const { value } = file.draft;
  const types = useMemo(() => new Map(nodeTypes.map((type) => [type.name, type])), [nodeTypes]);
  const graph = useMemo(() => readGraph(value), [value]);
  const handles = useMemo(() => handlesOf(graph, types), [graph, types]);
  // Nodes stay put while only edges and fields change.
  const unplaced = JSON.stringify(graph.nodes.filter(({ position }) => !position).map(({ id }) => id));
  const automatic = useKeyed(unplaced, () => placeMissing(graph, handles));
  const positions = useMemo(() => positionsOf(graph, automatic), [graph, automatic]);
  const [selection, select] = useState<ReadonlySet<string>>(new Set());
  const selected = graph.nodes.filter(({ id }) => selection.has(id));
  const only = selected.length === 1 ? selected[0] : undefined;

  /** A file without positions gets none until a step is placed by hand, and then all, so that it looks the same next time. */
  const isAutomatic = graph.nodes.every((node) => isNote(node) || !node.position);
  const pinned = (current: unknown) => moveNodes(current, automatic);
  /** With `around`, only as much as can be read. */
  const fitSoon = (around?: string) =>
    setTimeout(() => {
      const shown = new Map(flow.getNodes().map(({ id, position }) => [id, position]));
      void flow.fitView({ ...(around ? readableFit(shown, around, SMALLEST_WHILE_DRAWING) : FIT), duration: 200 });
    }, 60);
  const middle = () => {
    const box = frame();
    return flow.screenToFlowPosition({ x: box.x + box.width / 2 - 100, y: box.y + box.height / 3 });
  };

  /** The handle of the selected node that a new node should follow: a free one, or else `default`. */
  function openHandle(type: NodeType) {
    if (!only || isInToolMode(only) || type.name === "start" || type.name === "note") return undefined;
    const [own = [], wired] = [handles.get(only.id), graph.edges.filter(({ source }) => source === only.id)];
    // A named handle that only ends the run, as the first does when its node is added, still wants its steps.
    const isEnd = ({ handle, target }: Link) => handle !== "default" && graph.byId.get(target)?.type === "stop";
    const isFree = (name: string) => wired.every((edge) => edge.handle !== name || isEnd(edge));
    const isBranch = only.type === "fork" && type.name !== "join";
    const free = isBranch ? freeBranch(own) : own.find(isFree);
    const handle = free ?? (own.includes("default") ? "default" : undefined);
    return handle === undefined ? undefined : { source: only.id, handle };
  }

  return {
    file,
    types,
    graph,
    handles,
    positions,
    selection,
    select,
    selected,
    only,

    /** At `dropped`, or else after the selected node. */
    add(type: NodeType, dropped?: Point): void {
      const [id, from] = [freeId(graph, type.name), dropped ? undefined : openHandle(type)];
      const beside = only && positions.get(only.id);
      const position = dropped ?? freePlace(beside ? rightOf(beside) : middle(), positions, handles);
      const staysAutomatic = isAutomatic && !dropped && type.name !== "note";
      const placed = staysAutomatic ? { id, type: type.name } : { id, type: type.name, position };
      const node = withField(placed, "data", unlessEmpty(withSwitchesOff(type.config_schema, {})));
      const fork = type.name === "join" ? forkToClose(graph, dropped ? undefined : only?.id) : undefined;
      const leadsOn = type.handles.includes("default");
      const join = from && leadsOn && only?.type === "fork" && joinOf(graph, only);
      file.edit((current) => {
        const added = addNode(staysAutomatic || type.name === "note" ? current : pinned(current), node);
        if (fork) return closeFork(added, fork, id, types);
        const inserted = from ? insertAfter(added, from, id, leadsOn ? "default" : type.handles[0]) : added;
        return join && from.handle !== "default"
          ? connect(inserted, { source: id, handle: "default", target: join })
          : inserted;
      });
      select(new Set([id]));
      if (staysAutomatic) fitSoon(id);
      else if (!dropped) void flow.setCenter(position.x, position.y, { zoom: flow.getZoom(), duration: 200 });
    },

    move(moved: Positions): void {
      const movesAStep = graph.nodes.some((node) => moved.has(node.id) && !isNote(node));
      file.edit(
        (current) => moveNodes(movesAStep ? pinned(current) : current, moved),
        `move ${[...moved.keys()].join()}`,
      );
    },

    remove(nodeIds: string[], edgeIds: string[] = []): void {
      const doomed = new Set(edgeIds);
      file.edit((current) =>
        removeNodes(
          disconnect(current, ({ id }) => doomed.has(id)),
          new Set(nodeIds),
        ),
      );
    },

    tidy(): void {
      file.edit((current) => moveNodes(current, arrange(graph, handles)));
      fitSoon();
    },

    /** Returns whether `copied` held any nodes. */
    paste(copied: unknown): boolean {
      const pasted = readGraph(copied);
      if (pasted.nodes.length === 0) return false;
      const places = positionsOf(pasted, placeMissing(pasted, handlesOf(pasted, types)));
      const result = paste(pinned(value), pasted, places, freePlace(middle(), positions, handles));
      file.edit(() => result.file);
      select(new Set(result.ids));
      return true;
    },

    /** For when the canvas is about to get narrower. */
    keepInSight(): void {
      const { x, width } = flow.getNodesBounds(flow.getNodes());
      const [left, right] = [x, x + width].map((x) => flow.flowToScreenPosition({ x, y: 0 }).x) as [number, number];
      if (left >= frame().left && right <= frame().right) fitSoon();
    },

    reveal(id: string): void {
      select(new Set([id]));
      void flow.fitView({ ...FIT, nodes: [{ id }], duration: 200 });
    },
  };
}

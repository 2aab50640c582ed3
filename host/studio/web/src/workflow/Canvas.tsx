import { Panel, ReactFlow, useReactFlow } from "@xyflow/react";
import type { Connection, Edge, FitViewOptions, OnConnectEnd, OnNodesChange } from "@xyflow/react";
import { useMemo, useState, type DragEvent, type ReactNode } from "react";
import type { Problem } from "../api/types";
import type { Visit } from "../runs/progress";
import { IconButton } from "../ui/Button";
import { isMenuOpen, useShortcut } from "../ui/keys";
import { Dots } from "./Dots";
import { drawEdges, drawNodes, reconcile, type DrawnNode } from "./drawn";
import { connect } from "./edits";
import { BINDING, freeBranch, NEW_BRANCH } from "./graph";
import { NODE_WIDTH } from "./layout";
import { Minimap } from "./Minimap";
import { NoteNode, StepNode } from "./nodes";
import { DRAGGED_TYPE } from "./Palette";
import type { Board } from "./useBoard";
import { useClipboard } from "./useClipboard";
import { FIT, readableFit } from "./view";
import { Wire } from "./Wire";

const NODE_TYPES = { step: StepNode, note: NoteNode };
const EDGE_TYPES = { default: Wire };
const DELETE_KEYS = ["Delete", "Backspace"];
const FEWEST_FOR_A_MAP = 20;
/** In pixels. A click that slips this little moves nothing, and so writes no positions. */
const SLIP = 5;

const isValid = ({ sourceHandle, targetHandle, source, target }: Connection | Edge) =>
  (sourceHandle === BINDING) === (targetHandle === "tools") && source !== target;

interface Props {
  board: Board;
  problems: readonly Problem[];
  visits: ReadonlyMap<string, Visit>;
  /** When a node is chosen by hand. */
  onChoose: () => void;
  children: ReactNode;
}

/** What React Flow shows: `wanted`, and on top of that what it has measured and what is being dragged. */
function useShown<T extends DrawnNode | Edge>(wanted: T[]) {
  const [[source, shown], setState] = useState([wanted, wanted]);
  if (source !== wanted) setState([wanted, reconcile(shown, wanted)]);
  return [shown, (change: (items: T[]) => T[]) => setState(([from, items]) => [from, change(items)])] as const;
}

export function Canvas({ board, problems, visits, onChoose, children }: Props) {
  const flow = useReactFlow();
  const { graph, types, handles, positions, selection } = board;
  const [nodes, changeNodes] = useShown(
    useMemo(
      () => drawNodes({ graph, types, handles, positions, selection }, problems, visits),
      [graph, types, handles, positions, selection, problems, visits],
    ),
  );
  const [edges, changeEdges] = useShown(useMemo(() => drawEdges(graph, visits), [graph, visits]));
  const fit = () => void flow.fitView({ ...FIT, duration: 200 });
  // The first view depends on the size of the canvas, which is known only once that is in the page.
  const [firstView, setFirstView] = useState<FitViewOptions>();
  const chooseFirstView = (canvas: HTMLElement | null) => {
    if (canvas && !firstView)
      setFirstView(readableFit(positions, graph.nodes.find(({ type }) => type === "start")?.id));
  };
  useClipboard(board);
  useShortcut("mod+a", () => board.select(new Set(graph.byId.keys())), { whileTyping: false });
  useShortcut("f", fit, { whileTyping: false });
  useShortcut("shift+l", () => board.tidy(), { whileTyping: false });

  const onNodesChange: OnNodesChange<DrawnNode> = (changes) => {
    changeNodes((shown) => changes.applyTo(shown));
    const chosen = changes.getByType("select");
    if (chosen.length > 0) {
      board.select((old) => {
        const next = new Set(old);
        chosen.forEach(({ id, selected }) => (selected ? next.add(id) : next.delete(id)));
        return next;
      });
    }
    if (chosen.some(({ selected }) => selected)) onChoose();
    const dropped = changes
      .getByType("position")
      .flatMap(({ id, position, dragging }) => (position && !dragging ? [[id, position] as const] : []));
    if (dropped.length > 0) board.move(new Map(dropped));
  };
  const onConnect = ({ source, sourceHandle, target }: Connection) => {
    const handle = sourceHandle === NEW_BRANCH ? freeBranch(handles.get(source) ?? []) : (sourceHandle ?? "default");
    board.file.edit((file) => connect(file, { source, handle, target }));
  };
  /** An edge that is let go anywhere on a node ends at that node's input. */
  const onConnectEnd: OnConnectEnd = (event, { isValid: hasConnected, fromHandle: from }) => {
    if (hasConnected || from?.type !== "source") return;
    const { clientX, clientY } = "changedTouches" in event ? (event.changedTouches[0] ?? {}) : event;
    const id = document.elementFromPoint(clientX ?? -1, clientY ?? -1)?.closest<HTMLElement>(".react-flow__node")
      ?.dataset.id;
    const target = nodes.find((node) => node.id === id && id !== from.nodeId);
    if (target && (from.id === BINDING ? target.data.takesTools : target.data.takesControl))
      onConnect({ source: from.nodeId, sourceHandle: from.id ?? null, target: target.id, targetHandle: null });
  };
  const onDrop = (event: DragEvent) => {
    event.preventDefault();
    const type = types.get(event.dataTransfer.getData(DRAGGED_TYPE));
    const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
    if (type) board.add(type, { x: Math.round(x - NODE_WIDTH / 2), y: Math.round(y - 27) });
    onChoose();
  };

  return (
    <ReactFlow
      ref={chooseFirstView}
      nodes={nodes}
      edges={edges}
      nodeTypes={NODE_TYPES}
      edgeTypes={EDGE_TYPES}
      onNodesChange={onNodesChange}
      onEdgesChange={(changes) => changeEdges((shown) => changes.applyTo(shown))}
      onNodeClick={onChoose}
      onConnect={onConnect}
      onConnectEnd={onConnectEnd}
      isValidConnection={isValid}
      onBeforeDelete={() => Promise.resolve(!isMenuOpen())}
      onDelete={(gone) =>
        board.remove(
          gone.nodes.map(({ id }) => id),
          gone.edges.map(({ id }) => id),
        )
      }
      onDragOver={(event) => event.preventDefault()}
      onDrop={onDrop}
      deleteKeyCode={DELETE_KEYS}
      edgesFocusable={false}
      nodeDragThreshold={SLIP}
      connectionRadius={32}
      minZoom={0.05}
      maxZoom={2}
      fitView
      fitViewOptions={firstView}
    >
      <Dots />
      <Panel position="top-left">{children}</Panel>
      <Panel position="bottom-left" className="floating row">
        <IconButton
          icon="zoom-out"
          label="Zoom out"
          isRepeatable
          onClick={() => void flow.zoomOut({ duration: 120 })}
        />
        <IconButton icon="zoom-in" label="Zoom in" isRepeatable onClick={() => void flow.zoomIn({ duration: 120 })} />
        <IconButton icon="maximize" label="Fit to the window" shortcut="f" onClick={fit} />
        <IconButton icon="wand-sparkles" label="Arrange" shortcut="shift+l" onClick={() => board.tidy()} />
      </Panel>
      {(nodes.length >= FEWEST_FOR_A_MAP || firstView?.nodes) && <Minimap positions={positions} handles={handles} />}
    </ReactFlow>
  );
}

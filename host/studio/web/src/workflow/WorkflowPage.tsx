import { ReactFlowProvider } from "@xyflow/react";
import { useMemo, useState, type KeyboardEvent } from "react";
import { flushSync } from "react-dom";
import { useNodeTypes } from "../api/queries";
import type { NodeType, Problem } from "../api/types";
import { FileFrame } from "../document/FileFrame";
import type { OpenFile } from "../document/OpenFile";
import { useCheck, useFile } from "../document/useFile";
import { useFormValue } from "../form/useFormValue";
import { fieldsOf, getIn, unlessEmpty } from "../json";
import { writeJson } from "../jsonText";
import { LiveRun, useProgress } from "../runs/LiveRun";
import { refuseTypos } from "../typos";
import { Button } from "../ui/Button";
import { download } from "../ui/files";
import { useShortcut } from "../ui/keys";
import { revealPanel } from "../ui/phone";
import { ProblemList } from "../ui/ProblemList";
import { useRemembered } from "../ui/remembered";
import { Empty, Loaded, Loading } from "../ui/states";
import { Tabs } from "../ui/Tabs";
import { toastError } from "../ui/toast";
import { useAction } from "../ui/useAction";
import { Canvas } from "./Canvas";
import { studioExport } from "./exchange";
import { Inspector } from "./Inspector";
import { Palette, PALETTE_SEARCH } from "./Palette";
import { RunPanel, type RunInput } from "./RunPanel";
import { useBoard } from "./useBoard";
import { placeOf, WorkflowSettings } from "./WorkflowSettings";

const PANELS = ["Inspect", "Run", "Problems"] as const;
const NO_TYPES: NodeType[] = [];

export default function WorkflowPage({ name }: { name: string }) {
  const [file, types] = [useFile({ kind: "workflows", name }), useNodeTypes()];
  if (types.isPending) return <Loading />;
  return (
    <ReactFlowProvider>
      <Loaded query={file}>{(open) => <Editor file={open} types={types.data ?? NO_TYPES} />}</Loaded>
    </ReactFlowProvider>
  );
}

function Editor({ file, types }: { file: OpenFile; types: NodeType[] }) {
  const [{ name }, path, { value }] = [file.address, file.state.get().base.file, file.draft];
  const board = useBoard(file, types);
  const { problems } = useCheck(file.address, path, file.draft);
  const own = useMemo(() => problems.filter((problem) => problem.file === path), [problems, path]);
  const [panel, setPanel] = useRemembered<(typeof PANELS)[number]>(`workflows/${name} panel`, "Inspect");
  const [hasPalette, setPalette] = useState(board.graph.nodes.length <= 2);
  const stateSchema = getIn(value, placeOf(value, "input_schema"));
  const [state, setState] = useFormValue(`workflows/${name} state`, stateSchema);
  const [typed, setTyped] = useRemembered<RunInput>(`workflows/${name} input`, {});
  const input = { ...typed, state: unlessEmpty(fieldsOf(state)) };
  const setInput = (next: RunInput) => {
    setTyped(next);
    setState(next.state);
  };
  const [run, setRun, latestRun] = useRemembered<LiveRun | undefined>(`workflows/${name} run`, undefined);
  const { status, visits, pauses } = useProgress(run);

  const openPalette = () => {
    if (!hasPalette) board.keepInSight();
    flushSync(() => setPalette(true));
    document.getElementById(PALETTE_SEARCH)?.focus();
  };
  const inspect = () => {
    flushSync(() => setPanel("Inspect"));
    document.querySelector<HTMLElement>(".side :is(input, textarea)")?.focus();
  };
  // In a code editor, Escape lets Tab leave it.
  const backToNode = ({ key, target }: KeyboardEvent) => {
    if (key !== "Escape" || (target as Element).shadowRoot) return;
    document.querySelector<HTMLElement>(".react-flow__node.selected")?.focus();
  };
  const starting = useAction({
    mutationFn: async () => {
      if (await file.save()) setRun(await LiveRun.ofWorkflow({ workflow: name, ...input }));
    },
  });
  const start = () => {
    setPanel("Run");
    // The panel follows one run, so a second would leave the first going on out of sight.
    if (latestRun()?.progress.get().status !== "running") starting.mutate();
  };
  const openOrStart = () => {
    if (panel === "Run") start();
    else setPanel("Run");
    revealPanel();
  };
  useShortcut("n", openPalette, { whileTyping: false });
  useShortcut("i", inspect, { whileTyping: false });
  useShortcut("mod+enter", start);

  const nodeOf = (problem: Problem) => (problem.file === path ? problem.node_id : undefined);
  const open = (problem: Problem) => {
    const id = nodeOf(problem);
    if (!id) return;
    board.reveal(id);
    setPanel("Inspect");
  };
  const exportJson = () => {
    try {
      refuseTypos(value, "not exported");
      if (value) download(`${name}.json`, `${writeJson(studioExport(value, name, board.positions), 2)}\n`);
    } catch (error) {
      toastError(error);
    }
  };

  const side = (
    // With `nokey`, Backspace in the panel deletes no node.
    <aside className="side nokey" aria-label="Panel" onKeyDown={backToNode}>
      <Tabs
        label="Panel"
        tabs={PANELS}
        value={panel}
        onChange={setPanel}
        counts={{ Run: pauses.length, Problems: problems.length }}
      />
      {panel === "Inspect" && board.only && (
        <Inspector
          key={board.only.path.join()}
          board={board}
          node={board.only}
          changes={visits.get(board.only.id)?.changes}
          problems={own.filter((problem) => problem.node_id === board.only?.id)}
        />
      )}
      {panel === "Inspect" && !board.only && <WorkflowSettings board={board} />}
      {panel === "Run" && (
        <RunPanel
          schema={stateSchema}
          input={input}
          onChange={setInput}
          onRun={start}
          isBusy={starting.isPending || (!!run && status === "running")}
          error={starting.error}
          run={run}
        />
      )}
      {panel === "Problems" && (
        <div className="scroll">
          <ProblemList
            problems={problems}
            onOpen={open}
            placeOf={(problem) => nodeOf(problem) ?? `${problem.file}:${problem.line}`}
          />
          {problems.length === 0 && (
            <Empty icon="circle-check" title="No problems">
              The workflow and all that it uses are checked as you edit.
            </Empty>
          )}
        </div>
      )}
    </aside>
  );
  return (
    <FileFrame
      file={file}
      problems={problems}
      view="Canvas"
      side={side}
      menu={[{ label: "Export as Studio JSON", icon: "download", act: exportJson }]}
      action={
        <Button icon="play" look="primary" onClick={openOrStart}>
          Run
        </Button>
      }
    >
      {hasPalette && (
        <Palette
          types={types}
          onClose={() => setPalette(false)}
          onAdd={(type) => {
            board.add(type);
            setPanel("Inspect");
          }}
        />
      )}
      <div className="pane">
        <Canvas board={board} problems={own} visits={visits} onChoose={() => setPanel("Inspect")}>
          {!hasPalette && (
            <Button icon="plus" shortcut="n" onClick={openPalette}>
              Add a node
            </Button>
          )}
        </Canvas>
      </div>
    </FileFrame>
  );
}

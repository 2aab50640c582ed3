import { useQuery } from "@tanstack/react-query";
import { useMemo, useState } from "react";
import { queryClient, useDefinitions } from "../api/queries";
import type { Trace } from "../api/types";
import { link } from "../app/route";
import { count, duration, moment, usage } from "../format";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { SearchBox } from "../ui/SearchBox";
import { Loaded } from "../ui/states";
import { Tabs } from "../ui/Tabs";
import { Value } from "../ui/text";
import { toastError } from "../ui/toast";
import { useAction } from "../ui/useAction";
import { Reply } from "./Answer";
import { Decisions } from "./Decisions";
import { Files } from "./Files";
import { cancelRun, continueRun, resumeRun } from "./LiveRun";
import { Origin } from "./Origin";
import { Pauses } from "./Pauses";
import { Fork, Replay } from "./Rerun";
import { Mishaps } from "./RunView";
import { SpanDetail } from "./SpanDetail";
import { allSpans, field, rowsOf, traceQuery } from "./spans";
import { StatusBadge } from "./StatusBadge";
import { Upgrade } from "./Upgrade";
import { Waterfall } from "./Waterfall";

export { traceQuery };

/** Only finished steps have numbers. A fork from the next number keeps them all, and runs the others again. */
const nextStep = ({ steps }: Trace) => allSpans(steps).filter((span) => field(span, "step") !== undefined).length + 1;

export function TracePage({ id }: { id: string }) {
  return <Loaded query={useQuery(traceQuery(id))}>{(loaded) => <TraceView trace={loaded} />}</Loaded>;
}

function TraceView({ trace }: { trace: Trace }) {
  const { run_id: id, status, workflow } = trace;
  const [closed, setClosed] = useState<ReadonlySet<string>>(new Set());
  const [search, setSearch] = useState("");
  const [selected, select] = useState<string>();
  const [panel, setPanel] = useState<"Result" | "Selected">("Result");
  const [dialog, setDialog] = useState<"replay" | "cancel" | "upgrade" | number>();
  const rows = useMemo(() => rowsOf(trace.steps, closed, search), [trace, closed, search]);
  const span = rows.find(({ key }) => key === selected)?.span;
  // What a step sent or logged forks from that step.
  const owner = span && rows.findLast(({ key, span }) => selected?.startsWith(key) && span.kind === "step")?.span;
  const step = owner && (field(owner, "step") ?? (status === "failed" ? nextStep(trace) : undefined));
  const definition = useDefinitions().data?.find(
    ({ kind, name }) =>
      (kind === "workflows" && name === workflow) || (kind === "agents" && `chat ${name}` === workflow),
  );

  const refresh = () => queryClient.invalidateQueries({ queryKey: ["trace", id] });
  const resume = useAction({ mutationFn: () => continueRun(id, status).then(refresh), onError: toastError });
  const close = () => setDialog(undefined);
  const toggle = (key: string) =>
    setClosed(new Set(closed.has(key) ? [...closed].filter((other) => other !== key) : [...closed, key]));
  const onSelect = (key: string) => {
    select(key);
    setPanel("Selected");
  };
  return (
    <div className="editor trace">
      <header className="toolbar">
        <a href={link("runs")}>Runs</a>
        <span className="muted">/</span>
        <h1 className="clip">
          {definition ? <a href={link(definition.kind, definition.name)}>{workflow}</a> : workflow}
        </h1>
        <StatusBadge status={status} />
        <small className="grow clip mono">{id}</small>
        {status !== "completed" && status !== "cancelled" && (
          <Button icon="ban" onClick={() => setDialog("cancel")}>
            Cancel the run
          </Button>
        )}
        {(status === "failed" || status === "interrupted") && (
          <Button
            icon="play"
            title="Goes on where it stopped, with the present definitions if it failed"
            isBusy={resume.isPending}
            onClick={() => resume.mutate()}
          >
            Continue
          </Button>
        )}
        {status === "paused" && (
          <Button icon="circle-arrow-up" onClick={() => setDialog("upgrade")}>
            Upgrade
          </Button>
        )}
        <Button icon="rotate-ccw" onClick={() => setDialog("replay")}>
          Replay
        </Button>
      </header>
      <div className="panes">
        <div className="pane">
          <div className="toolbar">
            <SearchBox label="Find a step" value={search} onChange={setSearch} />
            <span className="grow" />
            <small>
              {[
                moment(trace.start_us / 1000),
                duration(trace.duration_us / 1000),
                count(trace.steps.length, "step"),
                usage(trace.usage),
              ].join(" · ")}
            </small>
          </div>
          <Waterfall
            trace={trace}
            rows={rows}
            closed={closed}
            selected={selected}
            onSelect={onSelect}
            onToggle={toggle}
          />
        </div>
        <aside className="side wide" aria-label="Panel">
          <Tabs
            label="Panel"
            tabs={["Result", "Selected"] as const}
            value={panel}
            onChange={setPanel}
            counts={{ Result: trace.pauses.length }}
          />
          <div className="scroll section stack" key={panel === "Selected" ? selected : ""}>
            {panel === "Result" ? (
              <>
                <Origin run={trace} />
                <Pauses runId={id} pauses={trace.pauses} onAnswer={(answer) => resumeRun(id, answer).then(refresh)} />
                <Mishaps outcome={trace} />
                {status === "failed" && (
                  <Button icon="git-fork" onClick={() => setDialog(nextStep(trace))}>
                    Fork from the step that failed
                  </Button>
                )}
                {status === "completed" && <Reply text={trace.reply} />}
                <Files value={[trace.state.attachments, trace.files]} />
                <Decisions steps={trace.steps} />
                <Value label="State" value={trace.state} />
              </>
            ) : span ? (
              <SpanDetail span={span} runId={trace.run_id} />
            ) : (
              <p className="muted">Select a row to see what it sent, got and changed.</p>
            )}
            {panel === "Selected" && typeof step === "number" && (
              <Button icon="git-fork" onClick={() => setDialog(step)}>
                Fork from this step
              </Button>
            )}
          </div>
        </aside>
      </div>
      {dialog === "replay" && <Replay id={id} onClose={close} />}
      {dialog === "upgrade" && <Upgrade runs={[id]} onClose={close} />}
      {dialog === "cancel" && (
        <FormDialog
          title="Cancel this run?"
          action="Cancel it for good"
          isDangerous
          onSubmit={() => cancelRun(id).then(refresh)}
          onClose={close}
        >
          <p>A cancelled run can be forked, but not continued. What it has already sent stays sent.</p>
        </FormDialog>
      )}
      {typeof dialog === "number" && <Fork id={id} from={dialog} onClose={close} />}
    </div>
  );
}

import { memo, useState } from "react";
import { GrantOffer } from "../access/GrantOffer";
import type { Outcome } from "../api/types";
import { link } from "../app/route";
import { duration, usage } from "../format";
import { useSignal } from "../signal";
import { Button } from "../ui/Button";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Disclosure, Prose, Value } from "../ui/text";
import { toastError } from "../ui/toast";
import { useAction } from "../ui/useAction";
import { Reply, Said, useMarkdown } from "./Answer";
import { Files } from "./Files";
import type { LiveRun } from "./LiveRun";
import { Pauses } from "./Pauses";
import type { Entry, Progress } from "./progress";
import { StatusBadge } from "./StatusBadge";
import { ToolCall } from "./ToolCall";

const MOST_WARNINGS = 20;

/** A run as it goes. As a `chat`, it leaves out steps and state. */
export function RunView({ run, isChat }: { run: LiveRun; isChat?: boolean }) {
  const { status, entries, pauses, outcome, error } = useSignal(run.progress);
  const cancel = useAction({ mutationFn: run.cancel, onError: toastError });
  const resume = useAction({ mutationFn: run.continue, onError: toastError });
  useMarkdown();
  // Other branches go on while a card waits. Their lines are held back while the pointer is on it.
  const [held, hold] = useState<Pick<Progress, "entries" | "pauses">>();
  const isHeld = held?.pauses.some(({ id }) => pauses.some((open) => open.id === id));
  const lines = held && isHeld ? held.entries : entries;
  const lastText = entries.findLast((entry) => entry.kind === "text")?.text;
  const reply = status === "completed" && outcome?.reply;
  return (
    <div className="stack" role="log" aria-label={isChat ? "Answer" : "The run"}>
      <div className="story">
        {lines.map((entry) => (isChat && entry.kind === "step" ? null : <Line key={entry.key} entry={entry} />))}
      </div>
      <div
        className="stack pauses"
        onPointerMove={() => isHeld || hold({ entries, pauses })}
        onPointerLeave={() => hold(undefined)}
      >
        <Pauses key={run.id} runId={run.id} pauses={pauses} onAnswer={run.answer} />
      </div>
      {reply && (isChat ? reply !== lastText && <Said text={reply} /> : <Reply text={reply} />)}
      {status === "completed" && <Files value={outcome?.files} />}
      <ErrorNotice error={error} />
      {outcome && <Mishaps outcome={outcome} />}
      {outcome && !isChat && (
        <Disclosure summary="State">
          <Value value={outcome.state} />
        </Disclosure>
      )}
      <footer className="row wrap">
        <StatusBadge status={status} />
        <small className="spread">{!!outcome?.usage.total_tokens && usage(outcome.usage)}</small>
        <span className="row">
          {(status === "running" || status === "paused" || status === "interrupted") && (
            <Button look="quiet" onClick={() => cancel.mutate()}>
              Cancel the run
            </Button>
          )}
          {(status === "failed" || status === "interrupted") && !error && (
            <Button look="quiet" icon="play" isBusy={resume.isPending} onClick={() => resume.mutate()}>
              Continue
            </Button>
          )}
          <a href={link("runs", run.id)}>Open the trace</a>
        </span>
      </footer>
    </div>
  );
}

/** A run's error and warnings. */
export function Mishaps({ outcome: { run_id: runId, error, warnings } }: { outcome: Outcome }) {
  const at = (node?: string) => (node ? `\`${node}\`: ` : "");
  return (
    <>
      {error && (
        <Notice tone="error">
          <Prose text={`${at(error.node_id)}${error.message} (${error.kind})`} />
          <GrantOffer runId={runId} failure={error} />
        </Notice>
      )}
      {warnings.slice(0, MOST_WARNINGS).map(({ node_id: node, message }, index) => (
        <Notice key={index} tone="warning">
          <Prose text={at(node) + message} />
        </Notice>
      ))}
    </>
  );
}

export function LogLine({ level, text }: { level: string; text: string }) {
  return (
    <p className="log" data-level={level}>
      {text}
    </p>
  );
}

const Line = memo(function Line({ entry }: { entry: Entry }) {
  if (entry.kind === "call") return <ToolCall call={entry.call} isEarlier={entry.isOfFailedAttempt} />;
  if (entry.kind === "log") return <LogLine level={entry.level} text={entry.text} />;
  if (entry.kind === "text") return <Said text={entry.text} />;
  const summary = (
    <>
      <strong className="clip">{entry.node}</strong>
      <small className="grow clip">{entry.handle && entry.handle !== "default" && `→ ${entry.handle}`}</small>
      <small>{duration(entry.milliseconds)}</small>
    </>
  );
  return (
    <Disclosure summary={summary}>
      <Value label="State changes" value={entry.changes} />
    </Disclosure>
  );
});

import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import type { Span } from "../api/types";
import { moment } from "../format";
import { fieldsOf, isEqual, listOf, textOf } from "../json";
import { Notice } from "../ui/Notice";
import { Loaded } from "../ui/states";
import { Disclosure, Value } from "../ui/text";
import { allSpans, field, traceQuery } from "./spans";
import { nameOfActor, spelt } from "./words";

const MOST_SHOWN = 50;

/** The calls of an approval. `sent` has the arguments of each that was approved. */
function decidedCalls(span: Span): { name: string; asked: unknown; sent: unknown }[] {
  return listOf(field(span, "request", "pending_tools"))
    .map(fieldsOf)
    .map(({ name, call_id: id, arguments: asked }) => ({
      name: spelt(name),
      asked,
      sent: field(span, "result", "arguments", textOf(id)),
    }));
}

function whatWasDecided(span: Span): string {
  if (field(span, "effect") === "ask") return "Answered a question";
  if (field(span, "effect") !== "approval") return `Settled the unknown outcome of ${span.name.slice(0, 200)}`;
  const verdicts = decidedCalls(span).map(({ name, asked, sent }) =>
    sent === undefined ? `Rejected ${name}` : `Approved ${name}${isEqual(sent, asked) ? "" : " as edited"}`,
  );
  const times = (verdict: string) => verdicts.filter((other) => other === verdict).length;
  return [...new Set(verdicts)]
    .map((verdict) => verdict + (times(verdict) > 1 ? ` (${times(verdict)} calls)` : ""))
    .join(", ");
}

/** Who answered each of a run's pauses, and when. */
export function Decisions({ steps }: { steps: Span[] }) {
  const decisions = useMemo(
    () => allSpans(steps).flatMap((span) => (span.answers ?? []).map((answer) => ({ span, ...answer }))),
    [steps],
  );
  if (decisions.length === 0) return null;
  const latest = decisions.toSorted((a, b) => a.time_us - b.time_us).slice(-MOST_SHOWN);
  return (
    <figure className="value" aria-label="Decisions">
      <figcaption>{latest.length < decisions.length ? `The last ${MOST_SHOWN} decisions` : "Decisions"}</figcaption>
      <ul className="decisions">
        {latest.map(({ span, by, time_us: time }, index) => (
          <li key={index} className="prose">
            {whatWasDecided(span)}
            <small>
              by {nameOfActor(by)}, {moment(time / 1000)}
            </small>
          </li>
        ))}
      </ul>
    </figure>
  );
}

/** For a card whose calls may repeat those of an attempt that failed. */
export function EarlierApprovals({ runId }: { runId: string }) {
  return (
    <>
      <Notice tone="warning">
        An earlier attempt at this step has made approved calls already. Approving these may repeat them.
      </Notice>
      <Disclosure summary="The calls approved so far">
        <ApprovedCalls runId={runId} />
      </Disclosure>
    </>
  );
}

function ApprovedCalls({ runId }: { runId: string }) {
  return (
    <Loaded query={useQuery(traceQuery(runId))}>
      {({ steps }) =>
        allSpans(steps)
          .filter((span) => field(span, "effect") === "approval" && !field(span, "reused"))
          .flatMap(decidedCalls)
          .filter(({ sent }) => sent !== undefined)
          .slice(-MOST_SHOWN)
          .map(({ name, sent }, index) => <Value key={index} label={`${name}, as approved`} value={spelt(sent)} />)
      }
    </Loaded>
  );
}

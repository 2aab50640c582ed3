import { useMemo } from "react";
import type { Span } from "../api/types";
import { moment } from "../format";
import { fieldsOf, isEqual, listOf, textOf } from "../json";
import { allSpans, field } from "./spans";
import { nameOfActor, spelt } from "./words";

const MOST_SHOWN = 50;

function verdictOn(call: unknown, decision: unknown): string {
  const { name, call_id: id, arguments: asked } = fieldsOf(call);
  const sent = fieldsOf(fieldsOf(decision).arguments)[textOf(id)];
  if (sent === undefined) return `Rejected ${spelt(name)}`;
  return `Approved ${spelt(name)}${isEqual(sent, asked) ? "" : " as edited"}`;
}

function whatWasDecided(span: Span): string {
  if (field(span, "effect") === "ask") return "Answered a question";
  if (field(span, "effect") !== "approval") return `Settled the unknown outcome of ${span.name.slice(0, 200)}`;
  const verdicts = listOf(field(span, "request", "pending_tools")).map((call) =>
    verdictOn(call, field(span, "result")),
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

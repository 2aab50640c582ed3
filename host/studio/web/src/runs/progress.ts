/** What a run's events add up to. */
import type { Outcome, Pause, RunEvent, Status } from "../api/types";

/** The trace has all the rest. */
const MOST_ENTRIES = 200;

/** How one node has fared. */
export interface Visit {
  status: Status;
  count: number;
  milliseconds: number;
  /** Those that it has left by. */
  handles: string[];
  /** What its latest visit wrote. */
  changes?: Record<string, unknown>;
}

export interface Call {
  name: string;
  inputs: unknown;
  outcome?: { result: unknown; isError: boolean };
}

/** One line of a run's story. `about` tells later events which entry is theirs. */
export type Entry = { key: number; about: string } & (
  | { kind: "step"; node: string; handle: string; milliseconds: number; changes: Record<string, unknown> }
  | { kind: "text"; node: string; text: string }
  | { kind: "call"; call: Call }
  | { kind: "log"; level: string; text: string }
);

export interface Progress {
  status: Status;
  visits: ReadonlyMap<string, Visit>;
  entries: Entry[];
  pauses: Pause[];
  outcome?: Outcome;
  /** Why it could not be followed. */
  error?: unknown;
}

export const NOT_BEGUN: Progress = { status: "running", visits: new Map(), entries: [], pauses: [] };

export function advance(progress: Progress, events: RunEvent[]): Progress {
  const next = { ...progress };
  const [visits, entries] = [new Map(progress.visits), [...progress.entries]];
  const nextKey = () => (entries.at(-1)?.key ?? 0) + 1;

  for (const event of events) {
    const node = "node_id" in event ? event.node_id : "";
    const [about, key] = [`${event.frame ?? ""} ${node}`, nextKey()];
    const visit = visits.get(node) ?? { status: "running", count: 0, milliseconds: 0, handles: [] };
    // A child workflow's nodes are not on this canvas, whatever their ids.
    const mark = (change: Partial<Visit>) => !event.frame?.includes(":>") && visits.set(node, { ...visit, ...change });
    switch (event.event) {
      case "trace_started":
        Object.assign(next, { status: "running", outcome: undefined });
        break;
      case "step_started":
        mark({ status: "running" });
        break;
      case "step_completed": {
        const { handle, duration_ms: milliseconds, changes } = event;
        const handles = [...new Set([...visit.handles, handle])];
        mark({
          status: handle === "error" ? "failed" : "completed",
          count: visit.count + 1,
          milliseconds,
          handles,
          changes,
        });
        entries.push({ key, about, kind: "step", node, handle, milliseconds, changes });
        break;
      }
      case "step_failed":
        if (event.will_retry)
          entries.push({ key, about, kind: "log", level: "warn", text: `${event.error.message} (trying again)` });
        else mark({ status: "failed" });
        break;
      case "token": {
        const at = entries.findLastIndex((entry) => entry.about.startsWith(`${about}\n`) || entry.about === about);
        const last = entries[at];
        if (last?.kind === "text") entries[at] = { ...last, text: last.text + event.delta };
        else entries.push({ key, about, kind: "text", node, text: event.delta });
        break;
      }
      case "tool_call":
      case "tool_result": {
        const call = `${about}\n${event.call_id}`;
        const at = entries.findLastIndex(
          (entry) => entry.about === call && entry.kind === "call" && !entry.call.outcome,
        );
        const open = entries[at];
        if (event.event === "tool_call" && !open) entries.push({ key, about: call, kind: "call", call: event });
        if (event.event === "tool_result" && open?.kind === "call") {
          entries[at] = { ...open, call: { ...open.call, outcome: { result: event.result, isError: event.is_error } } };
        }
        break;
      }
      case "log":
        entries.push({ key, about: "", kind: "log", level: event.level, text: event.message });
        break;
      case "human_input_required":
      case "tool_approval_required":
      case "outcome_unknown":
      case "event_awaited":
        mark({ status: "paused" });
        next.pauses = [...next.pauses.filter(({ id }) => id !== event.id), event];
        break;
      case "trace_completed":
      case "trace_failed":
      case "trace_paused":
      case "trace_stopped": {
        const { status, pauses } = event.outcome;
        Object.assign(next, { status, pauses, outcome: event.outcome });
        const isOpen = (was: Visit) => was.status === "running" || was.status === "paused";
        visits.forEach((was, id) => isOpen(was) && visits.set(id, { ...was, status }));
      }
    }
  }
  // Tokens alone leave the canvas as it is.
  const isSame = [...visits].every(([id, visit]) => progress.visits.get(id) === visit);
  return { ...next, visits: isSame ? progress.visits : visits, entries: entries.slice(-MOST_ENTRIES) };
}

/** What a run's events add up to. */
import type { Outcome, Pause, RunEvent, Status } from "../api/types";
import { isEqual } from "../json";
import { MOST_PROGRAM_CALLS, type Call } from "./calls";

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

/** One line of a run's story. `about` tells later events which entry is theirs. */
export type Entry = { key: number; about: string } & (
  | { kind: "step"; node: string; handle: string; milliseconds: number; changes: Record<string, unknown> }
  | { kind: "text"; node: string; text: string }
  | { kind: "call"; call: Call; isOfFailedAttempt?: boolean }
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
  const visits = new Map(progress.visits);
  let entries = [...progress.entries];
  const nextKey = () => (entries.at(-1)?.key ?? 0) + 1;

  for (const event of events) {
    const node = "node_id" in event ? event.node_id : "";
    const [about, key] = [`${event.frame ?? ""} ${node}`, nextKey()];
    const visit = visits.get(node) ?? { status: "running", count: 0, milliseconds: 0, handles: [] };
    // A child workflow's nodes are not on this canvas, whatever their ids.
    const mark = (change: Partial<Visit>) => !event.frame?.includes(":>") && visits.set(node, { ...visit, ...change });
    switch (event.event) {
      case "trace_started":
        // Only a paused run goes on exactly where it stopped. Any other says its unfinished answers again.
        if (next.status !== "paused") entries = startOver(entries, () => true, next.status === "failed");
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
        if (event.will_retry) {
          entries = startOver(entries, (other) => other === about, true);
          entries.push({ key, about: "", kind: "log", level: "warn", text: `${event.error.message} (trying again)` });
        } else mark({ status: "failed" });
        break;
      case "token": {
        const at = entries.findLastIndex((entry) => entry.about === about);
        const last = entries[at];
        if (last?.kind === "text") entries[at] = { ...last, text: last.text + event.delta };
        else entries.push({ key, about, kind: "text", node, text: event.delta });
        break;
      }
      case "tool_call": {
        const call = { id: event.call_id, name: event.name, inputs: event.inputs };
        if (event.parent_call_id === undefined) addCall(entries, { key, about, kind: "call", call });
        else changeOpenCall(entries, about, event.parent_call_id, (program) => withCall(program, call));
        break;
      }
      case "tool_result": {
        const outcome = { result: event.result, isError: event.is_error };
        changeOpenCall(entries, about, event.call_id, (call) => ({ ...call, outcome }));
        break;
      }
      case "log":
        entries.push({ key, about: "", kind: "log", level: event.level, text: event.message });
        break;
      case "tool_approval_resolved":
        next.pauses = next.pauses.filter(({ id }) => id !== event.pause);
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

type CallEntry = Extract<Entry, { kind: "call" }>;

/** Drops the unfinished answers of the chosen steps, and notes whether their calls may be told again. */
function startOver(entries: Entry[], isChosen: (about: string) => boolean, hasFailed: boolean): Entry[] {
  const finishedAt = new Map(entries.flatMap(({ kind, about }, at) => (kind === "step" ? [[about, at] as const] : [])));
  const lastAt = new Map(entries.map(({ about }, at) => [about, at]));
  return entries.flatMap((entry, at): Entry[] => {
    if (!isChosen(entry.about) || at < (finishedAt.get(entry.about) ?? -1)) return [entry];
    if (entry.kind === "text" && at === lastAt.get(entry.about)) return [];
    return [entry.kind === "call" && hasFailed ? { ...entry, isOfFailedAttempt: true } : entry];
  });
}

/**
 * A new attempt tells of a call again even if it only reuses the result, so the call replaces its earlier telling.
 * A call with another id is a new one, which a person may reject although the earlier one was made.
 */
function addCall(entries: Entry[], added: CallEntry): void {
  const { id, name, inputs } = added.call;
  const isSame = ({ call, isOfFailedAttempt }: CallEntry) =>
    call.id === id && (isOfFailedAttempt ? call.name === name && isEqual(call.inputs, inputs) : !call.outcome);
  const at = entries.findIndex((entry) => entry.kind === "call" && entry.about === added.about && isSame(entry));
  const earlier = entries[at];
  if (earlier?.kind !== "call") return void entries.push(added);
  const call = { ...added.call, calls: earlier.call.calls, callCount: earlier.call.callCount };
  entries[at] = { ...added, key: earlier.key, call };
}

/** A program that runs again numbers its calls as before. */
function withCall(program: Call, added: Call): Call {
  const numberOf = ({ id = "" }: Call) => Number(id.slice(id.lastIndexOf(".") + 1));
  const others = (program.calls ?? []).filter((call) => numberOf(call) !== numberOf(added));
  const calls = [...others, added].sort((a, b) => numberOf(a) - numberOf(b)).slice(0, MOST_PROGRAM_CALLS);
  return { ...program, calls, callCount: Math.max(program.callCount ?? 0, numberOf(added)) };
}

/** The call is the model's own, or one of its program's. */
function changeOpenCall(entries: Entry[], about: string, id: string, change: (call: Call) => Call): void {
  const isMeant = (call: Call) => call.id === id && !call.outcome;
  const at = entries.findLastIndex(
    (entry) =>
      entry.kind === "call" && entry.about === about && [entry.call, ...(entry.call.calls ?? [])].some(isMeant),
  );
  const entry = entries[at];
  if (entry?.kind !== "call") return;
  const { call } = entry;
  const changed = isMeant(call)
    ? change(call)
    : { ...call, calls: call.calls?.map((it) => (isMeant(it) ? change(it) : it)) };
  entries[at] = { ...entry, call: changed };
}

/** What became of a pause that no longer waits. */
import { useQuery } from "@tanstack/react-query";
import { api, bodyOf, hasStatus } from "../api/client";
import { POLL_RUNS_MS } from "../api/queries";
import type { Pause, ResumeRun } from "../api/types";
import { fieldsOf, listOf } from "../json";
import type { Tone } from "../ui/Notice";
import { field, findSpan } from "./spans";
import { nameOfActor } from "./words";

export interface Ending {
  tone: Tone;
  text: string;
}

/** Which of a pause's calls a decision lets run. An approved call may still be denied, or fail. */
function allowedOf({ pending_tools: calls = [] }: Pause, isApproved: boolean, except: unknown[]): string {
  const allowed = calls.filter(({ call_id: id }) => isApproved !== except.includes(id));
  if (allowed.length === 0) return "nothing was sent";
  if (calls.length === 1) return "the call may run";
  return `${allowed.length} of the ${calls.length} calls may run`;
}

/** For an answer that this page gave. */
export function endingOf(pause: Pause, { approve = false, except = [] }: ResumeRun): Ending {
  if (pause.kind !== "approval") return { tone: "success", text: "You answered this." };
  return {
    tone: "success",
    text: `You ${approve ? "approved" : "rejected"} this, so ${allowedOf(pause, approve, except)}.`,
  };
}

export const tooLate = ({ text }: Ending): Ending => ({ tone: "error", text: `Your answer came too late. ${text}` });

/** `null` while the pause is open. */
async function readEnding(id: string, pause: Pause): Promise<Ending | null> {
  const said = (text: string): Ending => ({ tone: "warning", text });
  const trace = await bodyOf(api.GET("/api/runs/{id}/trace", { params: { path: { id } } })).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
  });
  if (!trace) return said("The run has been deleted.");
  if (trace.pauses.some((open) => open.id === pause.id)) return null;
  const span = findSpan(trace.steps, (span) => field(span, "pause") === pause.id);
  const result = span && field(span, "result");
  if (span && field(span, "error", "kind") === "timeout")
    return said(`The deadline has passed${pause.kind === "approval" ? ", so nothing was sent" : ""}.`);
  if (result === undefined && (trace.status === "cancelled" || trace.status === "failed"))
    return said(`The run ${trace.status === "failed" ? "has failed" : "was cancelled"}.`);
  if (result === undefined && pause.deadline_ms !== undefined) return said("The run has gone on without it.");
  const by = span?.answers?.at(-1)?.by;
  const who = by ? ` The answer came from ${nameOfActor(by)}.` : "";
  if (pause.kind === "event") return said("The event has come.");
  if (pause.kind !== "approval") return said(`This was answered elsewhere.${who}`);
  const { approved, except } = fieldsOf(result);
  if (typeof approved !== "boolean") return said("The run has gone on without it.");
  return said(
    `This was ${approved ? "approved" : "rejected"} elsewhere, so ${allowedOf(pause, approved, listOf(except))}.${who}`,
  );
}

/** Asks the run, since a list also leaves out an open pause while another branch of its run goes on. */
export function useEnding(runId: string, pause: Pause, isInDoubt: boolean): Ending | undefined {
  const { data } = useQuery({
    queryKey: ["trace", runId, pause.id],
    queryFn: () => readEnding(runId, pause),
    enabled: ({ state }) => isInDoubt && !state.data,
    refetchInterval: POLL_RUNS_MS,
    staleTime: 0,
    gcTime: 0,
  });
  return data ?? undefined;
}

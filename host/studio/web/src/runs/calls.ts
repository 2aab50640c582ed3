/** A tool call, as events, threads and traces each tell of it. */
import type { Span } from "../api/types";
import { getIn, textOf } from "../json";
import { field } from "./spans";

/** The trace has all the rest. */
export const MOST_PROGRAM_CALLS = 100;

export interface Call {
  id?: string;
  name: string;
  inputs: unknown;
  outcome?: { result: unknown; isError: boolean };
  /** For a program, its first calls and the number of all of them. */
  calls?: Call[];
  callCount?: number;
}

/** The program of a call of `run_code`. */
export function codeOf({ name, inputs }: Call): string | undefined {
  const code = getIn(inputs, ["code"]);
  return name === "run_code" && typeof code === "string" ? code : undefined;
}

/** A thread keeps only the words that the model was told, so a rejection is known by how they begin. */
export function wasRejected({ name, outcome }: Call): boolean {
  if (!outcome?.isError) return false;
  const text = textOf(outcome.result);
  const byProgram = text.startsWith(`Error: ${name}(`) && text.includes(") was not made: a person rejected it");
  return byProgram || /^((Error: )?TOOL NOT EXECUTED\. A|Error: a) person rejected /.test(text);
}

/** The call that a span records, if it records one. */
export function callOf(span: Span): Call | undefined {
  if (field(span, "effect") !== "tool") return undefined;
  const [error, result] = [field(span, "error", "message"), field(span, "result")];
  const outcome =
    error === undefined ? { result, isError: false } : { result: `Error: ${textOf(error)}`, isError: true };
  const call: Call = {
    name: textOf(field(span, "request", "name")),
    inputs: field(span, "request", "input"),
    outcome: span.duration_us === null ? undefined : outcome,
  };
  if (codeOf(call) === undefined) return call;
  const calls = (span.children ?? []).flatMap((child) => callOf(child) ?? []);
  return { ...call, calls: calls.slice(0, MOST_PROGRAM_CALLS), callCount: calls.length };
}

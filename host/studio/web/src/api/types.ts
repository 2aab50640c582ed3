/** The API's types. `npm run api-types` makes schema.d.ts from the server's OpenAPI document. */
import type { components } from "./schema";

type Schemas = components["schemas"];

export type Attachment = Schemas["Attachment"];
export type Chat = Schemas["Chat"];
export type DefinitionSummary = Schemas["DefinitionSummary"];
export type Failure = Schemas["Failure"];
export type Kind = Schemas["Kind"];
export type Language = NonNullable<Schemas["Session"]["languages"]>[number];
export type NodeType = Schemas["NodeType"];
export type Outcome = Schemas["Outcome"];
export type Pause = Schemas["Pause"];
export type Plugin = Schemas["Plugin"];
export type Problem = Schemas["Problem"];
export type Replayed = Schemas["Replayed"];
export type ResumeRun = Schemas["ResumeRun"];
export type RunSummary = Schemas["RunSummary"];
export type Span = Schemas["Span"];
export type StartRun = Schemas["StartRun"];
export type Status = Schemas["Status"];
export type Template = Schemas["Template"];
export type Text = Schemas["Text"];
export type Tool = Schemas["Tool"];
export type Trace = Schemas["Trace"];
export type Trial = Schemas["Trial"];
export type Usage = Schemas["Usage"];
export type Variable = Schemas["Variable"];
export type Waiting = Schemas["Waiting"];

/** The events that the page shows, of those that docs/runs.md and docs/agents.md list. */
export type RunEvent = { frame?: string } & (
  | { event: "trace_started" }
  | { event: "step_started"; node_id: string }
  | { event: "step_completed"; node_id: string; handle: string; duration_ms: number; changes: Record<string, unknown> }
  | { event: "step_failed"; node_id: string; error: Failure; will_retry: boolean }
  | { event: "token"; node_id: string; delta: string }
  | { event: "tool_call"; node_id: string; name: string; call_id: string; parent_call_id?: string; inputs: unknown }
  | { event: "tool_approval_resolved"; node_id: string; pause: string }
  | { event: "tool_result"; node_id: string; name: string; call_id: string; result: unknown; is_error: boolean }
  | { event: "log"; node_id: string; level: string; message: string }
  | ({ event: "human_input_required" | "tool_approval_required" | "outcome_unknown" | "event_awaited" } & Pause)
  | { event: "trace_completed" | "trace_failed" | "trace_paused" | "trace_stopped"; outcome: Outcome }
);

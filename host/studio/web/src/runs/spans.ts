/** Reading a trace, and its tree as the rows of a waterfall. */
import { queryOptions } from "@tanstack/react-query";
import { api, bodyOf } from "../api/client";
import { POLL_RUNS_MS } from "../api/queries";
import type { Span, Status } from "../api/types";
import { matches } from "../format";
import { getIn, textOf } from "../json";
import type { IconName } from "../ui/Icon";

const REFRESH_MS: Partial<Record<Status, number>> = { running: 1000, paused: POLL_RUNS_MS, interrupted: POLL_RUNS_MS };

export const traceQuery = (id: string) =>
  queryOptions({
    queryKey: ["trace", id],
    queryFn: () => bodyOf(api.GET("/api/runs/{id}/trace", { params: { path: { id } } })),
    refetchInterval: ({ state }) => state.data && REFRESH_MS[state.data.status],
    structuralSharing: false,
    // Long enough for one that was asked for before the page was drawn.
    gcTime: 2000,
  });

export interface Row {
  /** Its place in the tree, which stays the same as the run goes on. */
  key: string;
  span: Span;
  depth: number;
}

/** One of the further fields of a span's kind. */
export const field = (span: Span, ...path: string[]): unknown => getIn(span, path);

export const hasFailed = (span: Span): boolean => span.kind === "failure" || field(span, "error") !== undefined;

/** All spans, each before those within it. */
export const allSpans = (spans: Span[]): Span[] => spans.flatMap((span) => [span, ...allSpans(span.children ?? [])]);

export const findSpan = (spans: Span[], test: (span: Span) => boolean): Span | undefined => allSpans(spans).find(test);

/** A search looks inside closed spans too. */
export function rowsOf(spans: Span[], closed: ReadonlySet<string>, search: string): Row[] {
  const rows: Row[] = [];
  const add = (siblings: Span[], parent: string, depth: number) =>
    siblings.forEach((span, index) => {
      const key = `${parent}${index}.`;
      if (!search || matches(search, span.name, textOf(field(span, "node_type")))) rows.push({ key, span, depth });
      if (span.children && (search || !closed.has(key))) add(span.children, key, depth + 1);
    });
  add(spans, "", 0);
  return rows;
}

const ICONS = new Map<unknown, IconName>([
  ["step", "box"],
  ["branch", "git-branch"],
  ["log", "terminal"],
  ["context", "scissors"],
  ["failure", "circle-x"],
  ["http", "globe"],
  ["tool", "wrench"],
  ["model", "sparkles"],
  ["prompt", "sparkles"],
  ["ask", "hand"],
  ["approval", "shield-check"],
  ["sleep", "clock"],
  ["mcp", "plug"],
  ["search", "book-open"],
  ["thread", "messages-square"],
  ["kv", "database"],
]);

export const iconOf = (span: Span): IconName => ICONS.get(field(span, "effect") ?? span.kind) ?? "circle-dot";

export function tokensOf(span: Span): number {
  const used = field(span, "usage") ?? (field(span, "effect") === "model" ? field(span, "result", "usage") : undefined);
  return Number(getIn(used, ["prompt_tokens"]) ?? 0) + Number(getIn(used, ["completion_tokens"]) ?? 0);
}

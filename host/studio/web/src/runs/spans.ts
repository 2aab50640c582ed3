/** A trace's tree as the rows of a waterfall. */
import type { Span } from "../api/types";
import { matches } from "../format";
import { getIn, textOf } from "../json";
import type { IconName } from "../ui/Icon";

export interface Row {
  /** Its place in the tree, which stays the same as the run goes on. */
  key: string;
  span: Span;
  depth: number;
}

/** One of the further fields of a span's kind. */
export const field = (span: Span, ...path: string[]): unknown => getIn(span, path);

export const hasFailed = (span: Span): boolean => span.kind === "failure" || field(span, "error") !== undefined;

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

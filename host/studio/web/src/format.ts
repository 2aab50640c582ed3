import type { Usage } from "./api/types";

export function duration(milliseconds: number): string {
  if (milliseconds < 1) return `${Math.round(milliseconds * 1000)} µs`;
  if (milliseconds < 1000) return `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)} ms`;
  if (milliseconds < 60_000) return `${(milliseconds / 1000).toFixed(1)} s`;
  if (milliseconds < 3_600_000) return `${Math.round(milliseconds / 60_000)} min`;
  return `${(milliseconds / 3_600_000).toFixed(1)} h`;
}

let moments: Intl.DateTimeFormat | undefined;

export function moment(unixMs: number): string {
  // Making one is slow, and the page's first requests should not wait for that.
  moments ??= new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
  return moments.format(unixMs);
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function cost({ estimated_cost: amount, currency }: Usage): string {
  if (amount === null) return "unknown cost";
  return amount.toLocaleString("en", { style: "currency", currency, maximumFractionDigits: amount < 1 ? 5 : 2 });
}

export const usage = (used: Usage): string => `${count(used.total_tokens, "token")} · ${cost(used)}`;

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** `output_key` as "Output key". */
export const labelOf = (key: string): string => capitalized(key.replace(/[_-]+/g, " ").trim() || key);

export function matches(search: string, ...texts: string[]): boolean {
  const all = texts.join(" ").toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}

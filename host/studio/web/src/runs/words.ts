/** Wording that several views of a run share. */
import type { components } from "../api/schema";
import { textOf } from "../json";

export type Actor = components["schemas"]["Actor"];
export type DetailedRun = components["schemas"]["DetailedRun"];

/** Controls other than a tab and a line feed, other line breaks, and all that is drawn as nothing. */
const UNSEEN = /(?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** Marks that reorder or hide text are spelt out, so that a model cannot disguise what it asks for. */
export function spelt(value: unknown): string {
  const spell = (mark: string) =>
    mark.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return textOf(value, 2).replace(UNSEEN, spell);
}

export function nameOfActor({ kind, name }: Actor): string {
  return {
    command_line: "the command line",
    studio: "the studio",
    operator: "the operator's token",
    token: `the token “${spelt(name)}”`,
    trigger: `the trigger “${spelt(name)}”`,
  }[kind];
}

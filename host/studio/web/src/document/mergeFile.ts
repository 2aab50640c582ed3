/** Merges two edits of a file: a definition by its nodes and fields, and code by its lines. */
import { fieldsOf } from "../json";
import { Draft } from "./Draft";
import { isJsonFile, isPhpFile } from "./formats";
import { Merge, type Choices, type Clash } from "./merge";

export interface Texts {
  base: string;
  mine: string;
  theirs: string;
}

export interface Merged {
  clashes: Clash[];
  text: () => string;
}

/** `undefined` if a side is not a definition that can be read. Merging its lines could repeat a key. */
export function mergeFile(file: string, isCode: boolean, texts: Texts, choices?: Choices): Merged | undefined {
  const merge = new Merge(choices);
  if (isCode || isPhpFile(file)) {
    const text = merge.lines(texts);
    return { clashes: merge.clashes, text: () => text };
  }
  const [base, mine, theirs] = [texts.base, texts.mine, texts.theirs].map((text) => new Draft(file, text).value);
  if (!mine || !theirs) return undefined;
  const value = fieldsOf(merge.value({ base: base ?? {}, mine, theirs }));
  return { clashes: merge.clashes, text: () => layoutOf(file, texts).withValue(value).text };
}

/**
 * The text that is made to mean the merged value. Merged lines have both sides' comments, and serve if they can be
 * read. JSON has no comments, and its reader would not notice a repeated key.
 */
function layoutOf(file: string, texts: Texts): Draft {
  const merged = isJsonFile(file) ? undefined : new Draft(file, new Merge().lines(texts));
  return merged?.value ? merged : new Draft(file, texts.theirs);
}

/** Changing a YAML text in place: only the entries that differ are printed, and the rest keeps its bytes. */
import { Document, isCollection, isMap, isPair, isScalar, isSeq, Pair, parseDocument, YAMLMap, YAMLSeq } from "yaml";
import type { Node } from "yaml";
import { fieldsOf, getIn, isEqual, isFields, isList, listOf, type Fields } from "../json";
import { align, successorOf } from "./align";
import { DIALECT, parseYaml } from "./yaml";
import { create, hasLineBreaks, keyOf, styleOf, update } from "./yamlTree";

type Collection = YAMLMap | YAMLSeq;

/** Where an entry stands: from its key or dash to the end of its value or, in a block, of that line. */
interface Entry {
  key?: Node;
  value: Node;
  start: number;
  end: number;
  /** What is between it and the entry before. */
  gap?: string;
}

/** An entry as it should be. Without `entry` it is new. */
interface Wanted {
  entry?: Entry;
  key?: string;
  old?: unknown;
  value: unknown;
}

const startOf = (node: Node): number => node.range?.[0] ?? 0;
const isBlockText = (node: Node) => isScalar(node) && !!node.type?.startsWith("BLOCK");

/** A block of text that ends in a blank line would take those that follow it too. */
const joined = (before: string, after: string) =>
  before + (before.endsWith("\n") ? after.replace(/^\s*\n/, "\n") : after);

/** An anchor or an unusual layout can make the result wrong, so it must be read back. */
export function spliceYaml(text: string, value: unknown): string | undefined {
  const document: Document = parseDocument(text, DIALECT);
  const [root, style] = [document.contents, styleOf(text)];
  const columnOf = (offset: number) =>
    offset - (text.slice(0, offset).lastIndexOf("\n") + 1 || +text.startsWith("\uFEFF"));
  const lineEnd = (offset: number) => (text.includes("\n", offset) ? text.indexOf("\n", offset) : text.length);

  function endOf(node: unknown): number {
    if (isPair(node)) return endOf(node.value ?? node.key);
    if (isCollection(node) && !node.flow) return lineEnd(endOf(node.items.at(-1)));
    const end = (node as Node).range?.[1] ?? 0;
    return text[end - 1] === "\n" ? end - 1 : end;
  }

  function entriesOf(collection: Collection): Entry[] {
    const entries: Entry[] = [];
    for (const item of collection.items) {
      const { key, value } = (isPair(item) ? item : { value: item }) as Pick<Entry, "key" | "value">;
      const after = entries.at(-1)?.end;
      const dash = /^ *-/gm;
      dash.lastIndex = after ?? 0;
      const atDash = () => (after !== undefined && dash.test(text) ? dash.lastIndex - 1 : startOf(collection));
      const start = key || collection.flow ? startOf(key ?? value) : atDash();
      const end = collection.flow ? endOf(item) : lineEnd(endOf(item));
      entries.push({ key, value, start, end, gap: after === undefined ? undefined : text.slice(after, start) });
    }
    return entries;
  }

  /** One entry by itself, to begin at `column`. */
  function print(
    parent: Collection,
    key: string | undefined,
    node: Node,
    column: number,
    indent = style.indent,
  ): string {
    const alone: Document = new Document(null, DIALECT);
    const holder = Object.assign(key === undefined ? new YAMLSeq() : new YAMLMap(), { flow: parent.flow });
    (holder.items as unknown[]).push(key === undefined ? node : new Pair(create(document, key), node));
    alone.contents = holder;
    const printWith = (indent: number) => alone.toString({ ...style, indent, verifyAliasOrder: false }).slice(0, -1);
    // Where a block of text must state its indentation, the library always says 2.
    const printed = /\|2[-+]?( #.*)?\n/.test(printWith(2)) ? printWith(2) : printWith(indent);
    return (parent.flow ? printed.slice(1, -1).trim() : printed).replace(/\n(?=.)/g, `\n${" ".repeat(column)}`);
  }

  function changed(parent: Collection, { key, value: node, start, end }: Entry, old: unknown, wanted: unknown): string {
    const [head, tail] = [text.slice(start, startOf(node)), text.slice(endOf(node), end)];
    const inner = within(node, old, wanted);
    if (inner !== undefined) return head + inner + tail;

    const comment = isBlockText(node) ? node.comment : undefined;
    const fresh = Object.assign(update(document, node, old, wanted), {
      comment,
      commentBefore: null,
      spaceBefore: false,
    });
    const column = columnOf(start);
    const margin = isBlockText(node) && /\n( +)\S/.exec(text.slice(startOf(node), end))?.[1];
    const printed = print(parent, key && "k", fresh, column, margin ? margin.length - column : undefined);
    if (parent.flow) return head + (key ? printed.slice("k: ".length) : printed);
    const [first = "", ...rest] = printed.slice(key ? "k:".length : "-".length).split("\n");
    const mark = key ? `${text.slice(start, endOf(key))}:` : "-";
    const keepsSpacing = first && /^ +$/.test(head.slice(mark.length)) && (rest.length === 0 || isScalar(fresh));
    return [(keepsSpacing ? head + first.slice(1) : mark + first) + tail, ...rest].join("\n");
  }

  /** `undefined` if `node` must be printed anew as a whole. */
  function within(node: unknown, old: unknown, wanted: unknown): string | undefined {
    const isSameSort = (isMap(node) && isFields(wanted)) || (isSeq(node) && isList(wanted));
    if (!isSameSort || (node.flow && hasLineBreaks(wanted) && !hasLineBreaks(old))) return undefined;
    const entries = entriesOf(node);
    const plan = isList(wanted) ? elements(entries, listOf(old), wanted) : members(entries, fieldsOf(old), wanted);
    const [first, last] = [entries[0], entries.at(-1)];
    if (!first || !last || plan.length === 0) return undefined;

    const [opening, closing] = [text.slice(startOf(node), first.start), text.slice(last.end, endOf(node))];
    const column = columnOf(first.start);
    const isSpaced = isSeq(node) && entries.some(({ gap }) => gap?.includes("\n\n"));
    const inFlow = last.gap && /^\s*,\s*$/.test(last.gap) ? last.gap : ", ";
    const usualGap = node.flow ? inFlow : `${isSpaced ? "\n\n" : "\n"}${" ".repeat(column)}`;
    const parts = plan.map(({ entry, key, old, value }, index) => {
      // Comments above an entry stay when it becomes the first.
      const gap = index > 0 ? (entry?.gap ?? usualGap) : node.flow ? "" : (entry?.gap?.trimStart() ?? "");
      if (!entry) return gap + print(node, key, create(document, value), column);
      return gap + (isEqual(old, value) ? text.slice(entry.start, entry.end) : changed(node, entry, old, value));
    });
    return opening + parts.reduce(joined) + closing;
  }

  if (!root) return undefined;
  const [head, tail] = [text.slice(0, startOf(root)), text.slice(endOf(root))];
  const body = within(root, parseYaml(text), value);
  if (body === undefined) return undefined;
  // A block of text needs the line break that the file lacked.
  const ending = body.endsWith(text.slice(text.lastIndexOf("\n") + 1)) ? "" : "\n";
  return head + joined(body, tail || ending);
}

function elements(entries: Entry[], old: unknown[], wanted: unknown[]): Wanted[] {
  return align(old, wanted).map((place = -1, index) => ({
    entry: entries[place],
    old: old[place],
    value: wanted[index],
  }));
}

/** A key that `<<` brings is written only once it differs. */
function members(entries: Entry[], old: Fields, wanted: Fields): Wanted[] {
  const written = new Set(entries.map(({ key }) => keyOf(key)));
  const added = Object.keys(wanted).filter((key) => !written.has(key) && !isEqual(getIn(old, [key]), wanted[key]));
  const addedBefore = Map.groupBy(added, (key) => {
    const successor = successorOf(key, old, wanted);
    return successor !== undefined && written.has(successor) ? successor : undefined;
  });
  const before = (key?: string) => (addedBefore.get(key) ?? []).map((key) => ({ key, value: wanted[key] }));
  const kept = entries.flatMap((entry) => {
    const key = keyOf(entry.key);
    if (key !== "<<" && !Object.hasOwn(wanted, key)) return [];
    return [...before(key), { entry, old: getIn(old, [key]), value: getIn(wanted, [key]) }];
  });
  return [...kept, ...before()];
}

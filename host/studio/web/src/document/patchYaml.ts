import { diff3Merge } from "node-diff3";
import { isCollection, isMap, isNode, isScalar, isSeq, parse, parseDocument, Scalar, stringify, visit } from "yaml";
import type { Document, Node, YAMLMap, YAMLSeq } from "yaml";
import { fieldsOf, getIn, isEqual, isFields, isList, listOf, type Fields } from "../json";
import { align } from "./align";

const READING = { merge: true, logLevel: "error" } as const;
const WIDEST_FLOW = 90;

export const parseYaml = (text: string): unknown => parse(text, READING);

/** `text`, changed to mean `value`. Comments, order and style are kept, and so are untouched lines. */
export function patchYaml(text: string, value: unknown): string {
  const document: Document = parseDocument(text, { ...READING, intAsBigInt: true });
  const print = () => document.toString({ lineWidth: 0, ...styleOf(text) });
  const before = print();
  document.contents = update(document, document.contents, parseYaml(text), value);
  const after = attempt(print);
  // Printing has habits of its own. The lines that the edit did not change are taken from the original.
  const candidates = after === undefined ? [] : [...keepUntouched(text, before, after), after];
  const faithful = candidates.find((candidate) =>
    isEqual(
      attempt(() => parseYaml(candidate)),
      value,
    ),
  );
  return faithful ?? expanded(text, value);
}

/** For an edit within an anchor, which must not reach its aliases, or one that removes a merged key. */
function expanded(text: string, value: unknown): string {
  const document: Document = parseDocument(text, { ...READING, intAsBigInt: true });
  const plain = (node: Node) => create(document, node.toJS(document));
  const copies = new Map<unknown, Node>();
  const merges = (map: YAMLMap) => map.items.some(({ key }) => keyOf(key) === "<<");
  visit(document, {
    Alias: (_, alias) => void copies.set(alias, plain(alias)),
    Map: (_, map) => void (merges(map) && copies.set(map, plain(map))),
  });
  visit(document, (_, node) => copies.get(node));
  document.contents = update(document, document.contents, parseYaml(text), value);
  const printed = document.toString({ lineWidth: 0, ...styleOf(text) });
  return isEqual(parseYaml(printed), value) ? printed : stringify(value, { aliasDuplicateObjects: false });
}

function attempt<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch {
    return undefined;
  }
}

function styleOf(text: string) {
  return {
    indent: /^\S.*:\r?\n( +)\S/m.exec(text)?.[1]?.length ?? 2,
    indentSeq: !/^( *)\w.*:\r?\n\1- /m.test(text),
    flowCollectionPadding: /(: |- )\{ \w+:/.test(text),
  };
}

/** With the spacing within edited lines kept too, and without. */
function keepUntouched(original: string, before: string, after: string): string[] {
  const lines = (text: string) => text.split(/\r?\n/);
  const regions = diff3Merge(lines(original), lines(before), lines(after));
  const merge = (isFine: boolean) =>
    regions.flatMap(({ ok, conflict }) => {
      if (!conflict) return ok;
      // Where printing changed only the inside of lines, each can still be put back.
      const { a: written, o: printed, b: edited } = conflict;
      if (written.length !== printed.length) return edited;
      const asWritten = new Map(printed.map((line, at) => [line, written[at]]));
      const isInPlace = isFine && edited.length === printed.length;
      return edited.map(
        (line, at) => asWritten.get(line) ?? (isInPlace ? respace(written[at], printed[at], line) : line),
      );
    });
  return [true, false].map((isFine) => merge(isFine).join(original.includes("\r\n") ? "\r\n" : "\n"));
}

/** `edited`, with the spacing of `written` wherever it still begins and ends as `printed` does. */
function respace(written = "", printed = "", edited = ""): string {
  // Odd elements are words and marks, and even ones the spaces around them.
  const [own = [], old = [], next = []] = [written, printed, edited].map((line) => line.split(/(\w+|\S)/));
  if (own.length !== old.length) return edited;
  const shortest = Math.min(old.length, next.length);
  let [head, tail] = [0, 0];
  while (head < shortest && old[head] === next[head]) head++;
  while (head + tail < shortest && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
  return [...own.slice(0, head), ...next.slice(head, next.length - tail), ...own.slice(own.length - tail)].join("");
}

function keyOf(key: unknown): string {
  const value: unknown = isScalar(key) ? key.value : key;
  return typeof value === "symbol" ? "<<" : String(value);
}

function update(document: Document, node: unknown, old: unknown, wanted: unknown): Node {
  if (isNode(node) && isEqual(old, wanted)) return node;
  if (isMap(node) && node.items.length > 0 && isFields(wanted)) return updateMap(document, node, fieldsOf(old), wanted);
  if (isSeq(node) && node.items.length > 0 && isList(wanted)) return updateSeq(document, node, listOf(old), wanted);
  const fresh = create(document, wanted);
  if (!isNode(node)) return fresh;
  const isQuoted = isScalar(node) && node.type?.startsWith("QUOTE");
  if (isQuoted && isScalar(fresh) && typeof wanted === "string" && !wanted.includes("\n")) fresh.type = node.type;
  return Object.assign(fresh, {
    comment: node.comment,
    commentBefore: node.commentBefore,
    spaceBefore: node.spaceBefore,
  });
}

function updateMap(document: Document, map: YAMLMap, old: Fields, wanted: Fields): Node {
  const [first] = map.items;
  map.items = map.items.filter(({ key }) => keyOf(key) === "<<" || Object.hasOwn(wanted, keyOf(key)));
  const pairs = new Map(map.items.map((pair) => [keyOf(pair.key), pair]));
  for (const [key, value] of Object.entries(wanted)) {
    const [pair, was] = [pairs.get(key), getIn(old, [key])];
    if (pair && !isEqual(was, value)) pair.value = update(document, pair.value, was, value);
    else if (!pair && !isEqual(was, value)) map.items.push(document.createPair(key, create(document, value)));
  }
  // The comment at the head of a file is held by its first key.
  const heir = map.items[0]?.key;
  if (map === document.contents && first !== map.items[0] && isNode(first?.key) && isNode(heir)) {
    heir.commentBefore = [first.key.commentBefore, heir.commentBefore].filter(Boolean).join("\n") || undefined;
  }
  return fitStyle(map, wanted);
}

function updateSeq(document: Document, seq: YAMLSeq, old: unknown[], wanted: unknown[]): Node {
  const items = seq.items;
  const isSpaced = items.some((item) => isNode(item) && item.spaceBefore);
  seq.items = align(old, wanted).map((place, index) =>
    place === undefined
      ? Object.assign(create(document, wanted[index]), { spaceBefore: isSpaced && index > 0 })
      : update(document, items[place], old[place], wanted[index]),
  );
  return fitStyle(seq, wanted);
}

/** Text of several lines reads well only in a block. */
function fitStyle(collection: YAMLMap | YAMLSeq, value: unknown): Node {
  if (collection.flow && JSON.stringify(value).includes("\\n")) collection.flow = false;
  return collection;
}

/** Short collections go on one line, as people write them. */
function create(document: Document, value: unknown): Node {
  const node = document.createNode(value, { aliasDuplicateObjects: false }) as Node;
  visit(node, (key, inner) => {
    if (isScalar(inner) && key !== "key" && String(inner.value).includes("\n")) inner.type = Scalar.BLOCK_LITERAL;
    if (!isCollection(inner)) return;
    const json = JSON.stringify(inner.toJSON(), (_, part: unknown) => (typeof part === "bigint" ? Number(part) : part));
    inner.flow = json.length <= WIDEST_FLOW && !json.includes("\\n");
  });
  return node;
}

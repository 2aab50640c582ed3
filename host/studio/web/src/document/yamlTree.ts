/** Changing a parsed YAML document, which keeps its comments and quotes but not its spacing. */
import { isCollection, isMap, isNode, isScalar, isSeq, Scalar, visit } from "yaml";
import type { Document, Node, YAMLMap, YAMLSeq } from "yaml";
import { fieldsOf, getIn, isEqual, isFields, isList, listOf, type Fields } from "../json";
import { writeJson } from "../jsonText";
import { align } from "./align";
import { keepDigits } from "./yaml";

const WIDEST_FLOW = 90;

/** How to print in the manner of `text`. */
export function styleOf(text: string) {
  return {
    indent: /^( *)\w.*:\n\1( +)\w/m.exec(text)?.[2]?.length ?? 2,
    indentSeq: !/^( *)\w.*:\n\1- /m.test(text),
    flowCollectionPadding: /(: |- )\{ \w+:/.test(text),
    lineWidth: 0,
    doubleQuotedMinMultiLineLength: Infinity,
  };
}

export const hasLineBreaks = (value: unknown): boolean => writeJson(value).includes("\\n");

export function keyOf(key: unknown): string {
  const value: unknown = isScalar(key) ? (key.source ?? key.value) : key;
  return typeof value === "symbol" ? "<<" : String(value);
}

export function update(document: Document, node: unknown, old: unknown, wanted: unknown): Node {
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
  if (collection.flow && hasLineBreaks(value)) collection.flow = false;
  return collection;
}

/** Short collections go on one line, as people write them. */
export function create(document: Document, value: unknown): Node {
  const node = document.createNode(value, keepDigits, { aliasDuplicateObjects: false }) as Node;
  visit(node, (key, inner) => {
    // To most readers of YAML, `007` is a number.
    if (isScalar(inner) && typeof inner.value === "string" && Number.isFinite(+inner.value))
      inner.type = Scalar.QUOTE_DOUBLE;
    if (isScalar(inner) && key !== "key" && String(inner.value).includes("\n")) inner.type = Scalar.BLOCK_LITERAL;
    if (!isCollection(inner)) return;
    const json = writeJson(inner.toJSON());
    inner.flow = json.length <= WIDEST_FLOW && !json.includes("\\n");
  });
  return node;
}

import { parseTree, type Node } from "jsonc-parser";
import { fieldsOf, getIn, isEqual, isFields, isList, listOf } from "../json";
import { readJson, writeJson } from "../jsonText";
import { align, successorOf } from "./align";

/** `text`, changed to mean `value`. What keeps its meaning keeps its bytes. */
export function patchJson(text: string, value: unknown): string {
  const root = parseTree(text);
  const unit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "";
  const source = (node: Node) => text.slice(node.offset, node.offset + node.length);
  const end = (node: Node) => node.offset + node.length;

  /** `margin` is the line break and indentation that the value stands after, or blank within a line. */
  const fresh = (wanted: unknown, margin: string) =>
    margin.includes("\n") ? writeJson(wanted, unit).replaceAll("\n", margin) : writeJson(wanted);

  function write(node: Node | undefined, old: unknown, wanted: unknown, margin: string): string {
    if (node && isEqual(old, wanted)) return source(node);
    const children = node?.children ?? [];
    const [first, second, last] = [children[0], children[1], children.at(-1)];
    const isSameSort = isList(old) ? isList(wanted) : isFields(wanted);
    if (!node || !first || !last || !isSameSort || Object.keys(wanted as object).length === 0)
      return fresh(wanted, margin);

    const lead = text.slice(node.offset + 1, first.offset);
    const separator = second ? text.slice(end(first), second.offset) : `,${lead || (unit && " ")}`;
    const inner = /\r?\n[ \t]*$/.exec(lead)?.[0] ?? "";
    const parts = isList(wanted)
      ? elements(children, listOf(old), wanted, inner)
      : members(children, old, fieldsOf(wanted), inner);
    return text.charAt(node.offset) + lead + parts.join(separator) + text.slice(end(last), end(node));
  }

  function elements(nodes: Node[], old: unknown[], wanted: unknown[], margin: string): string[] {
    // A new element is written within a line if its neighbours are.
    const marginOfNew = nodes.some((node) => !node.children || source(node).includes("\n")) ? margin : "";
    return align(old, wanted).map((place, index) =>
      place === undefined ? fresh(wanted[index], marginOfNew) : write(nodes[place], old[place], wanted[index], margin),
    );
  }

  function members(nodes: Node[], old: unknown, wanted: Record<string, unknown>, margin: string): string[] {
    const added = Object.keys(wanted).filter((key) => getIn(old, [key]) === undefined);
    const addedBefore = Map.groupBy(added, (key) => successorOf(key, fieldsOf(old), wanted));
    const before = (key?: string) =>
      (addedBefore.get(key) ?? []).map((key) => `${JSON.stringify(key)}:${unit && " "}${fresh(wanted[key], margin)}`);
    const kept = nodes.flatMap(({ offset, children: [name, inner] = [] }) => {
      const key = String(name?.value);
      if (!inner || !Object.hasOwn(wanted, key)) return [];
      return [...before(key), text.slice(offset, inner.offset) + write(inner, getIn(old, [key]), wanted[key], margin)];
    });
    return [...kept, ...before()];
  }

  if (!root) return `${writeJson(value, 2)}\n`;
  const body = write(root, readJson(source(root)), value, text.includes("\r\n") ? "\r\n" : "\n");
  return text.slice(0, root.offset) + body + text.slice(end(root));
}

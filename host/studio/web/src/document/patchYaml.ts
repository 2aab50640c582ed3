import { parseDocument, stringify, visit } from "yaml";
import type { Document, Node, YAMLMap } from "yaml";
import { attempt } from "../attempt";
import { isEqual } from "../json";
import { spliceYaml } from "./spliceYaml";
import { DIALECT, fromMaps, keepDigits, parseYaml } from "./yaml";
import { create, keyOf, styleOf, update } from "./yamlTree";

/** `text`, changed to mean `value`, in the gentlest of the ways that reads back as `value`. */
export function patchYaml(text: string, value: unknown): string {
  if (text.includes("\r\n")) return patchYaml(text.replace(/\r+\n/g, "\n"), value).replaceAll("\n", "\r\n");
  for (const way of [spliceYaml, reprinted, expanded]) {
    const patched = attempt(() => way(text, value));
    if (
      patched !== undefined &&
      isEqual(
        attempt(() => parseYaml(patched)),
        value,
      )
    )
      return patched;
  }
  return stringify(value, keepDigits, { ...DIALECT, aliasDuplicateObjects: false });
}

function reprinted(text: string, value: unknown, document: Document = parseDocument(text, DIALECT)): string {
  document.contents = update(document, document.contents, parseYaml(text), value);
  return document.toString(styleOf(text));
}

/** For an edit within an anchor, which must not reach its aliases, or one that removes a merged key. */
function expanded(text: string, value: unknown): string {
  const document: Document = parseDocument(text, DIALECT);
  const plain = (node: Node) => create(document, fromMaps(node.toJS(document, { mapAsMap: true })));
  const copies = new Map<unknown, Node>();
  const merges = (map: YAMLMap) => map.items.some(({ key }) => keyOf(key) === "<<");
  visit(document, {
    Alias: (_, alias) => void copies.set(alias, plain(alias)),
    Map: (_, map) => void (merges(map) && copies.set(map, plain(map))),
  });
  visit(document, (_, node) => copies.get(node));
  return reprinted(text, value, document);
}

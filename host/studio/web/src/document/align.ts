import { fieldsOf, type Fields } from "../json";
import { writeJson } from "../jsonText";

/**
 * For each element of `next`, the place of the element of `old` that it continues, if any. Elements are the
 * same if they have one `id` or one value, or if one took the other's place and the length did not change.
 */
export function align(old: readonly unknown[], next: readonly unknown[]): (number | undefined)[] {
  const identity = (item: unknown) => writeJson(fieldsOf(item).id === undefined ? [item] : fieldsOf(item).id);
  const places = Map.groupBy(old.keys(), (place) => identity(old[place]));
  const found = next.map((item) => places.get(identity(item))?.shift());
  const used = new Set(found);
  return found.map((place, index) => place ?? (old.length === next.length && !used.has(index) ? index : undefined));
}

/** The old key that a new one goes before, so that a renamed key keeps its place. Others go last. */
export function successorOf(key: string, old: Fields, next: Fields): string | undefined {
  const keys = Object.keys(next);
  return keys.slice(keys.indexOf(key) + 1).find((later) => Object.hasOwn(old, later));
}

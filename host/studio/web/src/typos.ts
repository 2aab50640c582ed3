/**
 * Text in a JSON field that cannot be read yet. It is kept in the value itself, beside what the field last meant, so
 * it lasts and is undone as any edit is. Nothing that holds one is saved or sent.
 */
import { orderedFields } from "./jsonText";
import { fieldsOf, getIn, isFields, isList, withField, type Fields, type Path } from "./json";

const KEY = "(not valid JSON)";

export const withTypo = (value: unknown, text: string): Fields => withField(fieldsOf(value), KEY, text);

/** The text that was typed in place of this very value. */
export function typoOf(value: unknown): string | undefined {
  const text = getIn(value, [KEY]);
  return typeof text === "string" ? text : undefined;
}

export const isTypo = (value: unknown): boolean => typoOf(value) !== undefined;

/** Where the first one is, at any depth. */
export function findTypo(value: unknown): Path | undefined {
  if (isTypo(value)) return [];
  for (const [key, part] of isList(value) ? value.entries() : Object.entries(fieldsOf(value))) {
    const path = findTypo(part);
    if (path) return [key, ...path];
  }
  return undefined;
}

export function withoutTypos(value: unknown): unknown {
  if (isList(value)) return value.map(withoutTypos);
  if (!isFields(value)) return value;
  return orderedFields(
    Object.entries(value).flatMap(([key, part]) => (key === KEY ? [] : [[key, withoutTypos(part)]])),
  );
}

/** Throws if `value` holds one. `outcome` says what has therefore not happened. */
export function refuseTypos(value: unknown, outcome: string): void {
  const path = findTypo(value);
  if (!path) return;
  throw new Error(
    `${outcome}: ${path.length > 0 ? `\`${path.join(".")}\`` : "this"} is not valid JSON; correct it first`,
  );
}

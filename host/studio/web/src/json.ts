/** Reading and changing JSON values of any shape. Nothing here changes its arguments. */
import { attempt } from "./attempt";
import { orderedFields, readJson, writeJson } from "./jsonText";
import { ExactNumber } from "./numbers";

export type Fields = Record<string, unknown>;
export type Path = readonly (string | number)[];

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

export const isList = (value: unknown): value is unknown[] => Array.isArray(value);
export const fieldsOf = (value: unknown): Fields => (isFields(value) ? value : {});
export const listOf = (value: unknown): unknown[] => (isList(value) ? value : []);

/** Text as it is, nothing as blank, and anything else as JSON. */
export function textOf(value: unknown, indent?: number): string {
  if (value === undefined || value === null) return "";
  return typeof value === "string" ? value : writeJson(value, indent);
}

/** `undefined` if the text is not JSON. */
export const parseJson = (text: string): unknown => attempt(() => readJson(text));

export function getIn(value: unknown, path: Path): unknown {
  const step = (inner: unknown, key: string | number) =>
    typeof inner === "object" && inner !== null && Object.hasOwn(inner, key) ? (inner as Fields)[key] : undefined;
  return path.reduce(step, value);
}

/** `undefined` removes a field or an element. */
export function setIn(value: unknown, path: Path, next: unknown): unknown {
  const [key, ...rest] = path;
  if (key === undefined) return next;
  if (next === undefined && getIn(value, path) === undefined) return value;
  const inner = setIn(getIn(value, [key]), rest, next);
  if (typeof key === "string") return withField(fieldsOf(value), key, inner);
  return inner === undefined ? listOf(value).toSpliced(key, 1) : listOf(value).toSpliced(key, 1, inner);
}

export function withField(fields: Fields, key: string, value: unknown): Fields {
  const entries = Object.entries(fields);
  return orderedFields(value === undefined ? entries.filter(([name]) => name !== key) : [...entries, [key, value]]);
}

/** The field keeps its place. */
export function renameField(fields: Fields, from: string, to: string): Fields {
  return orderedFields(Object.entries(fields).map(([key, value]) => [key === from ? to : key, value]));
}

export function isEqual(a: unknown, b: unknown): boolean {
  if (a === b || Object.is(a, b)) return true;
  if (a instanceof ExactNumber && b instanceof ExactNumber) return a.digits === b.digits;
  if (isList(a) && isList(b)) return a.length === b.length && a.every((item, index) => isEqual(item, b[index]));
  if (!isFields(a) || !isFields(b)) return false;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => Object.hasOwn(b, key) && isEqual(a[key], b[key]));
}

/** `undefined` for an empty object or list, so that its field is left out of the file. */
export function unlessEmpty<T extends object>(value: T): T | undefined {
  return Object.keys(value).length > 0 ? value : undefined;
}

/** `stem`, or the first of `stem_2`, `stem_3`… that is free. */
export function freeName(stem: string, taken: ReadonlySet<string>): string {
  let name = stem;
  for (let number = 2; taken.has(name); number++) name = `${stem}_${number}`;
  return name;
}

/** Reading and writing JSON so that numbers keep their digits, and keys their order. */
import { ExactNumber, numberOf } from "./numbers";

/** A number that may need its digits kept, or a key that an object would move. */
const MAY_CHANGE = /\d[.eE][-+\d]+\s*(?:[,\]}]|$)|(?<![\d.])(?:\d{17}|9\d{15})|-0(?!\d)|"\d+"\s*:/;
const TEXT_OR_NUMBER = /"\d+"(?=\s*(:))|"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
/** Both pass through `JSON` as a text that begins with this, which no author can know. */
const MARK = `exact${crypto.getRandomValues(new Uint32Array(4)).join("x")}:`;
const MARKED = new RegExp(`"${MARK}([^"]+)"`, "g");

/**
 * As `Object.fromEntries`, but keys such as `2` and `1` stay in the order given, where a plain object would sort
 * them. Spreading the result loses that.
 */
export function orderedFields(entries: readonly (readonly [string, unknown])[]): Record<string, unknown> {
  const [fields, keys] = [Object.fromEntries(entries), [...new Set(entries.map(([key]) => key))]];
  const isInOrder = Object.keys(fields).every((key, index) => key === keys[index]);
  return isInOrder ? fields : new Proxy(fields, { ownKeys: () => keys });
}

/** As `JSON.parse`. */
export function readJson(text: string): unknown {
  const plain: unknown = JSON.parse(text);
  if (!MAY_CHANGE.test(text)) return plain;
  const marked = text.replace(TEXT_OR_NUMBER, (token, colon?: string) => {
    if (colon) return `"${MARK}${token.slice(1)}`;
    return token.startsWith('"') || typeof numberOf(token) === "number" ? token : `"${MARK}${token}"`;
  });
  return marked.length === text.length ? plain : unmarked(JSON.parse(marked));
}

/** Changes `value` in place, which is several times as fast as a reviver. */
function unmarked(value: unknown): unknown {
  if (typeof value === "string") return value.startsWith(MARK) ? new ExactNumber(value.slice(MARK.length)) : value;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(unmarked);
  const [fields, keys] = [value as Record<string, unknown>, Object.keys(value)];
  for (const key of keys) fields[key] = unmarked(fields[key]);
  const hasMarks = keys.some((key) => key.startsWith(MARK));
  return hasMarks ? orderedFields(keys.map((key) => [key.replace(MARK, ""), fields[key]])) : fields;
}

/** As `JSON.stringify`, with blank for `undefined`. */
export function writeJson(value: unknown, indent?: number | string): string {
  const mark = (_: string, part: unknown) => (part instanceof ExactNumber ? MARK + part.digits : part);
  return (JSON.stringify(value, mark, indent) ?? "").replace(MARKED, "$1");
}

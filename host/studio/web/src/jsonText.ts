/** Reading and writing JSON so that numbers keep their digits, and keys their order. */
import { ExactNumber, numberOf } from "./numbers";

/** A key that an object would move, or a number that may need its digits kept. Either may be within a text. */
const MAY_CHANGE =
  /"\d+"(?=\s*:)|(?<![\w.+-])(?=-?(?:\d+[.eE]|\d{17}|9\d{15})|-0)-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?(?=\s*(?:[,\]}]|$))/g;
const TEXT = /"[^"\\]*(?:\\.[^"\\]*)*"/y;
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
  const isInText = textFinder(text);
  const marked = text.replace(MAY_CHANGE, (token, offset: number) => {
    const isKey = token.startsWith('"');
    if ((!isKey && typeof numberOf(token) === "number") || isInText(offset)) return token;
    return isKey ? `"${MARK}${token.slice(1)}` : `"${MARK}${token}"`;
  });
  return marked.length === text.length ? JSON.parse(text) : unmarked(JSON.parse(marked));
}

/** Tells whether an offset is past the opening quote of a text. Offsets must be asked for in order. */
function textFinder(json: string): (offset: number) => boolean {
  let [end, quote] = [0, json.indexOf('"')];
  return (offset) => {
    while (quote >= 0 && quote < offset) {
      TEXT.lastIndex = quote;
      end = TEXT.test(json) ? TEXT.lastIndex : json.length;
      quote = json.indexOf('"', end);
    }
    return offset < end;
  };
}

/** Changes `value` in place, which is several times as fast as a reviver. */
function unmarked(value: unknown): unknown {
  if (typeof value === "string") return value.startsWith(MARK) ? new ExactNumber(value.slice(MARK.length)) : value;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(unmarked);
  const fields = value as Record<string, unknown>;
  let hasMarks = false;
  for (const key in fields) {
    const part = unmarked(fields[key]);
    if (part !== fields[key]) fields[key] = part;
    hasMarks ||= key.startsWith(MARK);
  }
  return hasMarks ? orderedFields(Object.entries(fields).map(([key, part]) => [key.replace(MARK, ""), part])) : fields;
}

/** As `JSON.stringify`, with blank for `undefined`. */
export function writeJson(value: unknown, indent?: number | string): string {
  const mark = (_: string, part: unknown) => (part instanceof ExactNumber ? MARK + part.digits : part);
  return (JSON.stringify(value, mark, indent) ?? "").replace(MARKED, "$1");
}

/** JSON with the server's numbers. Its integers have 64 bits, so those that a double would round are `bigint`. */

const MAY_BE_LONG = /(?<![\d.])(?:\d{17}|9\d{15})/;
const TEXT_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
/** A long integer passes through `JSON` as a text that begins with this, which no author can know. */
const MARK = `long${crypto.getRandomValues(new Uint32Array(4)).join("x")}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");

/** `undefined` unless this is an integer that fits 64 bits. */
export function integerOf(digits: string): number | bigint | undefined {
  if (!/^-?\d{1,20}$/.test(digits)) return undefined;
  if (Number.isSafeInteger(Number(digits))) return Number(digits);
  const integer = BigInt(digits);
  return integer >= -(2n ** 63n) && integer < 2n ** 64n ? integer : undefined;
}

/** As `JSON.parse`. */
export function readJson(text: string): unknown {
  const rounded: unknown = JSON.parse(text);
  if (!MAY_BE_LONG.test(text)) return rounded;
  const marked = text.replace(TEXT_OR_NUMBER, (token) =>
    typeof integerOf(token) === "bigint" ? `"${MARK}${token}"` : token,
  );
  if (marked.length === text.length) return rounded;
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
  );
}

/** As `JSON.stringify`, with blank for `undefined`. */
export function writeJson(value: unknown, indent?: number | string): string {
  const mark = (_: string, part: unknown) => (typeof part === "bigint" ? `${MARK}${part}` : part);
  return (JSON.stringify(value, mark, indent) ?? "").replace(MARKED, "$1");
}

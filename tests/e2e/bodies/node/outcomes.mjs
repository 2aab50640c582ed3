// What the cases share. Each case runs both in Node.js and in a body.

/** What each function gives, with bytes as hex, or the code or the name of its error. */
export async function outcomes(cases) {
  const plain = (value) => {
    if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return `${value.constructor.name} ${Buffer.from(value).toString("hex")}`;
    if (typeof value === "bigint") return `${value}n`;
    if (Array.isArray(value)) return value.map(plain);
    return value?.constructor === Object ? Object.fromEntries(Object.entries(value).map(([key, it]) => [key, plain(it)])) : (value ?? null);
  };
  const results = {};
  for (const [name, work] of Object.entries(cases)) {
    try {
      results[name] = plain(await work());
    } catch (error) {
      // A case that fails in both places must say that it should.
      if (!name.startsWith("refuses")) throw new Error(`${name}: ${error.message}`, { cause: error });
      results[name] = `throws ${name.endsWith("somehow") ? "" : typeof error.code === "string" ? error.code : error.name}`;
    }
  }
  return results;
}

/** Bytes that compress a little. */
export function sample(length) {
  const block = Buffer.from(Array.from({ length: 4099 }, (_, index) => (index * index + (index >> 3)) % 251));
  return Buffer.concat(Array(Math.ceil(length / block.length)).fill(block), length);
}

export async function collect(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return Buffer.concat(chunks);
}

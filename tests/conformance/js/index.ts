import * as fs from "node:fs";
import { context, files, host, InvalidInput, kv, node, plugin, state, tool, type HostError } from "tenon-sdk";

const text = { type: "string" } as const;
const object = <const P extends object>(properties: P) =>
  ({ type: "object", properties, required: Object.keys(properties) as (keyof P)[] }) as const;

let calls = 0;
// A library may do this as it loads, and calls must not share what follows.
Math.random();

const tools = {
  echo: tool({
    description: "Returns its input.",
    input_schema: { type: "object", properties: { value: {}, times: { type: "integer", default: 3 } }, required: ["value"] },
    idempotent: true,
    run: ({ value, times }) => ({ value, times }),
  }),
  fail: tool({
    description: "Fails.",
    input_schema: object({ how: text }),
    run({ how }) {
      if (how === "input") throw new InvalidInput("not that one");
      if (how === "error") throw new Error("it broke");
      const recurse = (): number => recurse() + 1;
      return recurse();
    },
  }),
  count: tool({ description: "Counts the calls of this instance.", run: () => ++calls }),
  guarded: tool({ description: "Waits for approval.", require_approval: true, run: () => "approved" }),
  about: tool({
    description: "Logs, sleeps, and says where it is.",
    async run() {
      console.warn("careful");
      const before = Date.now();
      await new Promise((resolve) => setTimeout(resolve, 20));
      return { run_id: context.run_id, key: context.idempotency_key, before, after: Date.now(), random: Math.random() };
    },
  }),
  post: tool({
    description: "Sends a request.",
    input_schema: object({ url: text, body: text }),
    async run({ url, body }) {
      const response = await fetch(url, { method: "POST", headers: { "x-question": "why" }, body });
      return { status: response.status, answer: response.headers.get("x-answer"), body: await response.text() };
    },
  }),
  gather: tool({
    description: "Overlaps requests, and gives each body or the kind of its error.",
    input_schema: object({ urls: { type: "array", items: text } }),
    run: ({ urls }) => Promise.all(urls.map((url) => fetch(url).then((got) => got.text(), (error: HostError) => error.kind))),
  }),
  remember: tool({
    description: "Uses each key-value operation.",
    run() {
      const visits = kv.get("visits", 0) + 1;
      kv.set("visits", visits);
      const swaps = [kv.swap("a/1", undefined, "x"), kv.swap("a/1", "y", "z"), kv.swap("a/2", undefined, "y")];
      const keys = kv.keys("a/");
      kv.delete("a/1");
      kv.swap("a/2", "y", undefined);
      return { visits, swaps, keys, left: kv.keys() };
    },
  }),
  consult: tool({
    description: "Asks a tool, a model and a person, and signs.",
    run: async () => [
      await host.tool("double", { n: 21 }),
      await host.model({ prompt: "ping" }),
      await host.ask("Go on?"),
      Array.from(host.sign("key", Uint8Array.of(0, 255)), (byte) => byte.toString(16).padStart(2, "0")).join(""),
    ],
  }),
  reverse: tool({
    description: "Reverses a file, by way of a folder.",
    input_schema: object({ file: { type: "object", format: "file" } }),
    async run({ file }) {
      const content = new Uint8Array(await (await files.read(file)).arrayBuffer());
      fs.writeFileSync("out/kept", content.reverse());
      return new File([new Uint8Array(fs.readFileSync("out/kept"))], `reversed-${file.name}`);
    },
  }),
};

const copy = node({
  description: "Copies state.",
  label: "Copy state",
  icon: "copy",
  category: "data",
  handles: ["found", "missing"],
  toolable: true,
  tool_exposure: { slug: "copy_state" },
  config_schema: object({ source: text, output_key: text }),
  run({ source, output_key }) {
    const value = state.get(source);
    state.set(output_key, value ?? null);
    if (value === "poison") throw new Error("it broke");
    return value === undefined ? "missing" : "found";
  },
});

const gate = node({ description: "Waits for approval.", require_approval: true, run() {} });

const spread = node({
  description: "Lists the results of two branches as they end.",
  handles: ["item", "default"],
  async run() {
    const results: unknown[] = [];
    await Promise.all([1, 2].map(async (n) => results.push(await host.branch("item", { n }))));
    state.set("out", results);
  },
});

export default plugin({ name: "conformance", tools, nodes: { copy, gate, spread }, needs: { model: true, tools: ["double"] } });

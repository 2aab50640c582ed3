// The engine's exports, which load a body or a plugin and run it as a tool or a node.

import { bundle, evaluateBundle, placeInBundle } from "./bundle.js";
import { inspect } from "./console.js";
import { define, installHooks, toText } from "./core.js";
import { results, state } from "./host.js";
import { parse, toJson } from "./json.js";
import { progress, settle } from "./loop.js";

const evaluate = eval;
const sourceOf = Function.prototype.call.bind(Function.prototype.toString);
/** Comments, strings, and the text of templates. */
const PROSE = /\/\/.*|\/\*[^]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\$]|\$(?!\{))*`|`[^`\n]*?\$\{/g;
const BALLAST_BYTES = 1 << 20;
/** Hints for the commonest mistakes, such as using the APIs of Node.js. */
const REMEDIES = new Map([
  ["ReferenceError: process is not defined", "a guest has no environment: to send a key, put it in the `headers` of its `http` grant in tenon.toml"],
  ["ReferenceError: require is not defined", "use `fetch` for HTTP, and for packages write a plugin that imports them"],
  ["ReferenceError: Buffer is not defined", "use `btoa`, `atob`, `TextEncoder` or `Uint8Array`"],
  ["TypeError: cannot convert BigInt to number", "an integer past 2^53 is a BigInt: compute with others, as in `id + 1n`, or round it with `Number(id)`"],
]);

let body;
let bodyLines;
let manifest;
/** The line map of a translated body: each line and column at which the author's line changes, and that line. */
let lines;

function authorsLine(line, column) {
  if (!lines.length) return Math.max(1, Math.min(line, bodyLines));
  return (lines.findLast(([from, start]) => from < line || (from === line && start <= column)) ?? lines[0])[2];
}

/** The message, and the innermost line of the body that was running. */
function explain(thrown) {
  const isError = thrown instanceof Error;
  const said = !isError ? inspect(thrown) : thrown.name === "Error" || thrown.kind ? thrown.message : String(thrown);
  const message = REMEDIES.has(said) ? `${said}; ${REMEDIES.get(said)}` : said;
  if (/^Error resolving module/.test(thrown?.message)) return "a body cannot import modules; put the code in the body";
  const frames = isError ? String(thrown.stack).split("\n") : [];
  if (bundle.places) {
    // Input that does not fit is the caller's mistake, and a line of the plugin would not help them.
    const place = thrown?.kind !== "invalid_input" && placeInBundle(frames);
    return toText(place ? `${place}: ${message}` : message);
  }
  // JSON.parse reports a place in its own text under the same file name, as a frame without a function.
  const inBody = frames.filter((frame) => /<input>:\d+/.test(frame) && (!body || frame.includes("(")));
  const [, line, column = Infinity] = inBody[0]?.match(/<input>:(\d+)(?::(\d+))?/) ?? [];
  return toText(line ? `${message}\n    at line ${authorsLine(line - 1, column)}` : message);
}

function run(finish) {
  try {
    const returned = body();
    const isPending = results.arePromises || progress.effects || progress.hasRejected || returned instanceof Promise;
    return finish(isPending ? settle(returned) : returned);
  } catch (thrown) {
    const isOutOfMemory = thrown instanceof Error && /^(out of memory|(invalid )?string (too long|length))$/.test(thrown.message);
    const kind = isOutOfMemory ? "memory" : typeof thrown?.kind === "string" ? toText(thrown.kind) : "guest_error";
    throw { kind, message: explain(thrown) };
  }
}

function handleOf(returned) {
  if (typeof returned !== "object" || returned === null) return toText(returned ?? "default");
  throw new TypeError("a node returns the name of a handle; write results with state.set(path, value)");
}

/** Postpones the first garbage collection, which would touch every page of the snapshot. */
function raiseCollectionThreshold() {
  const ballast = [new ArrayBuffer(BALLAST_BYTES)];
  ballast.push({});
}

/** Creates the built-in functions before the snapshot. The engine would create them lazily, in every call. */
function makeBuiltIns() {
  const found = new Set([globalThis, ...[Uint8Array, [].values(), new Map().keys()].map(Object.getPrototypeOf)]);
  for (const object of found) {
    for (const { value } of Reflect.ownKeys(object).map((key) => Object.getOwnPropertyDescriptor(object, key))) {
      if (Object(value) === value) found.add(value);
    }
  }
}

installHooks();
makeBuiltIns();

export function load(source, about) {
  ({ manifest, lines } = JSON.parse(about));
  bodyLines = source.trimEnd().split("\n").length;
  // An async function costs a promise and a turn of the loop, which most bodies do not need.
  const text = `${/\bawait\b/.test(source) ? "async " : ""}function () {\n${source.replace(/^#!/, "//")}\n}`;
  results.arePromises = /\b(?:await|async|Promise)\b|\.(?:then|catch)\s*\(/.test(source.replace(PROSE, ""));
  try {
    const compiled = evaluate(`(${text})`);
    if (typeof compiled !== "function" || sourceOf(compiled) !== text) {
      throw new SyntaxError("the body has a `}` that closes its own function");
    }
    body = compiled;
  } catch (thrown) {
    // An error past the body's last line is in the wrapper that was put around the body.
    if (Number(String(thrown?.stack).match(/<input>:(\d+)/)?.[1]) > source.split("\n").length + 1) {
      thrown.message = "the body ends before a bracket, a string or a statement does";
    }
    throw explain(thrown);
  }
  // As globals, these names can be declared again in the body.
  define(manifest.nodes.length ? { data: undefined, state } : { input: undefined });
  raiseCollectionThreshold();
}

export function loadPlugin(source, placesJson) {
  try {
    manifest = evaluateBundle(source, JSON.parse(placesJson));
  } catch (thrown) {
    throw explain(thrown);
  }
  raiseCollectionThreshold();
}

export async function idle() {}

export const guest = {
  describe: () => manifest,

  callTool(name, input) {
    if (bundle.plugin) body = () => bundle.plugin.tools[name].run(parse(input));
    else globalThis.input = parse(input);
    return run(toJson);
  },

  runNode(name, data) {
    if (bundle.plugin) body = () => bundle.plugin.nodes[name].run(parse(data));
    else globalThis.data = parse(data);
    return run(handleOf);
  },
};

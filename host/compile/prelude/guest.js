// The engine's exports, which load a body or a plugin and run it as a tool or a node.

import { afterModules, compileBody } from "./body.js";
import { bundle, evaluateBundle } from "./bundle.js";
import { define, installHooks, toText } from "./core.js";
import { bodyText, explain } from "./explain.js";
import { results, state } from "./host.js";
import { parse, toJson } from "./json.js";
import { progress, settle } from "./loop.js";
import { defineModules, exposeLoader, loadPackage } from "./modules.js";

/** Comments, strings, and the text of templates. */
const PROSE = /\/\/.*|\/\*[^]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\$]|\$(?!\{))*`|`[^`\n]*?\$\{/g;
const BALLAST_BYTES = 1 << 20;

let body;
let manifest;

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

function loadBody(source, about) {
  manifest = about.manifest;
  results.arePromises = /\b(?:await|async|Promise)\b|\.(?:then|catch)\s*\(/.test(source.replace(PROSE, ""));
  // An async function costs a promise and a turn of the loop, which most bodies do not need.
  body = compileBody(source, about, /\bawait\b/.test(source));
  // As globals, these names can be declared again in the body.
  define(manifest.nodes.length ? { data: undefined, state } : { input: undefined });
}

function loadPlugin(source, places) {
  exposeLoader([]);
  manifest = evaluateBundle(afterModules(source), places);
  bodyText.isCompiled = true;
}

/** Runs one step of building a snapshot. */
export function step(text, nameAndAbout) {
  const [name, about] = JSON.parse(nameAndAbout);
  try {
    ({ loadModules: defineModules, loadPackage, loadBody, loadPlugin })[name](text, about);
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

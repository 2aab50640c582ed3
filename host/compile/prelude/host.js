// What Tenon adds to the language: `state`, `context`, `kv` and `host`.

import hostCalls from "tenon:plugin/host@0.1.0";
import hostFiles from "tenon:plugin/files@0.1.0";
import hostKv from "tenon:plugin/kv@0.1.0";
import hostState from "tenon:plugin/state@0.1.0";
import { define, fallible, toText } from "./core.js";
import { parse, toJson } from "./json.js";
import { HostPromise, branches, noteFailure, onCompletion, progress } from "./loop.js";
import { hostContext } from "./random.js";
import { bytesOf, encodeText } from "./text.js";

export { hostFiles };

const KEYS_A_PAGE = 1000;

function parsed(json, fallback) {
  return json === null ? fallback : parse(json);
}

function optionalJson(value) {
  return value === undefined ? null : toJson(value, "the value for `kv`");
}

function refuseProperty(name) {
  throw new TypeError(`\`state\` has no property \`${String(name)}\`; use state.get(path) and state.set(path, value)`);
}

/** Refuses to treat `state` as a plain object, which would read as empty and drop writes. */
const onlyMethods = new Proxy({}, {
  get: (plain, name) => (name in plain || name === "then" || typeof name === "symbol" ? plain[name] : refuseProperty(name)),
  set: (_, name) => refuseProperty(name),
});

export const state = {
  __proto__: onlyMethods,
  get: (path = "", fallback) => parsed(fallible(() => hostState.get(toText(path))), fallback),
  has: (path) => state.get(path) !== undefined,
  set(path, value) {
    const json = toJson(value, "the value for the state");
    fallible(() => hostState.set(toText(path), json));
  },
};

let info;
const context = { get: state.get };
for (const name of ["run_id", "node_id", "attempt", "idempotency_key"]) {
  Object.defineProperty(context, name, { enumerable: true, get: () => (info ??= parse(hostContext.info()))[name] });
}

function writeKv(write, key, ...values) {
  const texts = values.map(optionalJson);
  progress.effects++;
  return fallible(() => write(toText(key), ...texts));
}

const kv = {
  get: (key, fallback) => parsed(fallible(() => hostKv.get(toText(key))), fallback),
  set: (key, value) => void writeKv(hostKv.set, key, value),
  delete: (key) => kv.set(key, undefined),
  swap: (key, expected, value) => writeKv(hostKv.swap, key, expected, value),
  keys(prefix = "") {
    const keys = [];
    for (let page; !page || page.length === KEYS_A_PAGE; keys.push(...page)) {
      page = fallible(() => hostKv.keys(toText(prefix), keys.at(-1) ?? null));
    }
    return keys;
  },
};

/** A body that uses no promises gets each result synchronously. */
export const results = { arePromises: true };

function resultOf(task) {
  // The error is created now, so that its stack shows the author's line.
  const failure = new Error();
  const finish = () => parse(fallible(() => hostCalls.finish(task), failure));
  if (!results.arePromises) {
    progress.effects++;
    return finish();
  }
  return new HostPromise((resolve, reject) => {
    onCompletion(task, () => {
      try {
        resolve(finish());
      } catch (error) {
        reject(noteFailure(error));
      }
    });
  });
}

const host = {
  ask: (prompt) => resultOf(hostCalls.ask(toText(prompt))),
  model: (request) => resultOf(hostCalls.model(toJson(request, "the model's request"))),
  tool: (name, input = {}) => resultOf(hostCalls.tool(toText(name), toJson(input, "the tool's input"))),
  branch(handle, over = {}) {
    const task = hostCalls.branch(toText(handle), toJson(over, "the branch's state"));
    branches.push(task);
    return resultOf(task);
  },
  sign(connection, data) {
    const bytes = typeof data === "string" ? encodeText(data) : bytesOf(data);
    progress.effects++;
    return fallible(() => hostCalls.sign(toText(connection), bytes));
  },
};

define({ context, kv, host });

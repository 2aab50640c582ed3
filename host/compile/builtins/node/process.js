// A bare `process`, with no environment. It has no `versions.node` and no tag, since by those a package decides to use
// sockets and files in place of `fetch`.

import { define } from "tenon:prelude";

let ticks = [];

function runTicks() {
  let next = 0;
  try {
    while (next < ticks.length) {
      const tick = ticks[next];
      ticks[next++] = undefined;
      tick();
    }
  } finally {
    ticks = ticks.slice(next);
    if (ticks.length) Promise.resolve().then(runTicks);
  }
}

/** A callback that throws leaves an unhandled rejection, which fails the call. */
export function nextTick(callback, ...values) {
  if (typeof callback !== "function") throw new TypeError("nextTick needs a function to call");
  if (ticks.push(() => callback(...values)) === 1) Promise.resolve().then(runTicks);
}

function hrtime([seconds, nanoseconds] = [0, 0]) {
  const elapsed = Math.round(performance.now() * 1e6) - seconds * 1e9 - nanoseconds;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}

hrtime.bigint = () => BigInt(Math.round(performance.now() * 1e6));

/** No signal or other event ever reaches a guest, so listeners are dropped. */
function withoutEvents(object) {
  for (const name of ["addListener", "off", "on", "once", "prependListener", "removeAllListeners", "removeListener", "setMaxListeners"]) {
    object[name] = () => object;
  }
  return Object.assign(object, { emit: () => false, listenerCount: () => 0, listeners: () => [] });
}

function output(fd, level) {
  return withoutEvents({
    fd,
    isTTY: false,
    writable: true,
    write(chunk, ...rest) {
      console[level]((typeof chunk === "string" ? chunk : new TextDecoder().decode(chunk)).replace(/\n$/, ""));
      if (typeof rest.at(-1) === "function") nextTick(rest.at(-1));
      return true;
    },
  });
}

const process = withoutEvents({
  arch: "wasm32",
  argv: [],
  cwd: () => "/",
  emitWarning(warning, type) {
    if ((type?.type ?? type ?? warning?.name) !== "DeprecationWarning") console.warn(warning);
  },
  env: {},
  execArgv: [],
  exit(code) {
    throw new Error(`process.exit(${code ?? ""}) cannot end a call; return a result, or throw an error`);
  },
  hrtime,
  nextTick,
  pid: 1,
  platform: "linux",
  stderr: output(2, "warn"),
  stdout: output(1, "log"),
  title: "tenon",
  uptime: () => performance.now() / 1000,
  // Packages compare this to learn which of Node's APIs they may use.
  version: "v22.0.0",
  versions: {},
});

define({ process });

export default process;

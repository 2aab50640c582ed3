// Runs the debug binary in a project of its own.

import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

const target = resolve(import.meta.dirname, "../..", process.env.CARGO_TARGET_DIR ?? "target");

/** Gives a function that runs a command with `--json`. Its `write` adds files, and its `log` is the last stderr. */
export function project(files) {
  const folder = mkdtempSync(join(tmpdir(), "tenon-intl-"));
  process.on("exit", () => rmSync(folder, { recursive: true }));
  // The machine's locale and time zone must change nothing.
  const env = { ...process.env, TENON_CACHE_DIR: join(target, "test-cache"), LC_ALL: "tr_TR.UTF-8", TZ: "Asia/Kathmandu" };
  const tenon = (...args) => {
    const { stdout, stderr } = spawnSync(join(target, "debug/tenon"), [...args, "--json"], { cwd: folder, env, encoding: "utf8", maxBuffer: 1 << 26 });
    tenon.log = stderr;
    return stdout ? JSON.parse(stdout) : { error: { message: stderr } };
  };
  tenon.write = (more) => {
    for (const [file, text] of Object.entries(more)) {
      mkdirSync(dirname(join(folder, file)), { recursive: true });
      writeFileSync(join(folder, file), text);
    }
    return tenon;
  };
  return tenon.write(files);
}

/** The result of a JS body. */
export function run(body, files = {}) {
  const limits = "[limits]\ntimeout_ms = 120000\noutput_kb = 32768\nmemory_mb = 256\n";
  const called = project({ "tenon.toml": limits, "tools/t.yaml": "source: t.js", "tools/t.js": body, ...files })("tool", "call", "t");
  if (called.error) throw new Error(called.error.message);
  return called.result;
}

/** The JSON of each expression's value with its keys in order, or else the class of the error that it throws. */
export function evaluate(expressions) {
  const sorted = (_, value) => (value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : typeof value === "bigint" ? `${value}n` : value);
  return expressions.map((expression) => {
    try {
      return JSON.stringify((0, eval)(expression), sorted) ?? "undefined";
    } catch (error) {
      return error.name;
    }
  });
}

/** Evaluates the expressions here and in a body, and lists those whose values differ. */
export function differences(expressions) {
  const actual = run(`return (${evaluate})(${JSON.stringify(expressions)})`);
  const expected = evaluate(expressions);
  return expressions.map((code, at) => ({ code, node: expected[at], tenon: actual[at] })).filter(({ node, tenon }) => node !== tenon);
}

// Runs PHP's own tests on the real binary, each in a fresh instance, and prints their scores.
//
// `--verbose` also lists each test that is left out, and prints the output of each failure. `--every N` takes
// every Nth test, as a sample.

import { spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { unmetNeed } from "./needs.mjs";
import { firstDifference, iniOf, isExpected, readTest } from "./phpt.mjs";

const REQUIRED_SHARE = 0.97;
const SUITES = [
  "Zend/tests",
  ..."lang classes basic func strings output".split(" ").map((name) => `tests/${name}`),
  ..."json pcre mbstring hash date bcmath ctype filter spl reflection random tokenizer standard".split(" ").map((name) => `ext/${name}`),
];
// What run-tests.php sets, where that differs from the engine's settings.
const DEFAULT_INI = `error_reporting=E_ALL\ndisplay_errors=1\nmemory_limit=128M\nzend.assertions=1\nzend.exception_ignore_args=0\ndocref_ext=.html`;
// The API's answer to a direct call has no more lines than this.
const MAX_LOG_LINES = 1000;
const PROJECT = {
  "tenon.toml": "[limits]\ntimeout_ms = 20000\nmemory_mb = 512\noutput_kb = 65536\n",
  "tools/phpt.yaml": "source: phpt.php\n",
  "tools/extensions.yaml": "language: php\nbody: return array_map('strtolower', get_loaded_extensions());\n",
  "workflows/phpt.yaml": `nodes:
    - {id: start, type: start, next: test}
    - {id: test, type: tool, next: stop, data: {tool_ref: phpt, parameters: {script: $script, files: $files, ini: $ini}}}
    - {id: stop, type: stop}\n`,
};

const [here, root] = [import.meta.dirname, process.env.PHP_SOURCE];
const binary = process.env.TENON_BINARY ?? join(process.env.CARGO_TARGET_DIR ?? join(here, "../../target"), "debug/tenon");
const { values: options, positionals: wanted } = parseArgs({
  options: { verbose: { type: "boolean" }, every: { type: "string", default: "1" } },
  allowPositionals: true,
});

const [project, token] = [mkdtempSync(join(tmpdir(), "tenon-phpt-")), randomUUID()];
for (const [file, text] of Object.entries(PROJECT)) {
  mkdirSync(dirname(join(project, file)), { recursive: true });
  writeFileSync(join(project, file), text);
}
copyFileSync(join(here, "body.php"), join(project, "tools/phpt.php"));
process.on("exit", () => rmSync(project, { recursive: true, maxRetries: 5 }));
if (spawnSync(binary, ["-C", project, "check"], { stdio: "inherit" }).status !== 0) throw new Error(`${binary} cannot run PHP`);

const env = { ...process.env, TENON_TOKEN: token };
const server = spawn(binary, ["-C", project, "--json", "serve", "--listen", "0"], { env, stdio: ["ignore", "pipe", "ignore"] });
process.prependListener("exit", () => server.kill("SIGKILL"));
process.on("SIGINT", () => process.exit(130));
const { url } = JSON.parse((await once(createInterface(server.stdout), "line"))[0]);

async function callTool(name, input) {
  const request = { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify({ input }) };
  const response = await fetch(new URL(`/api/tools/${name}/call`, url), request);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function wholeLog(input) {
  const piped = { input: JSON.stringify(input), maxBuffer: 1 << 30, encoding: "utf8" };
  const { stdout } = spawnSync(binary, ["-C", project, "run", "phpt", "--state", "@-", "--events"], piped);
  return stdout.split("\n").filter(Boolean).map((line) => JSON.parse(line)).filter((event) => event.event === "log");
}

async function runSection({ path, sections, files }, section) {
  const base64 = (text) => Buffer.from(text, "latin1").toString("base64");
  const script = `/project/${path.replace(/\.phpt$/, section === "FILE" ? ".php" : ".skip.php")}`;
  const texts = [...Object.entries(files).map(([file, { text }]) => [`/project/${file}`, text]), [script, sections[section]]];
  const ini = base64(iniOf(`${DEFAULT_INI}\n${sections.INI ?? ""}`.replaceAll("{PWD}", dirname(script))));
  const input = { script, files: Object.fromEntries(texts.map(([file, text]) => [file, base64(text)])), ini };
  const { result, error, logs } = await callTool("phpt", input);
  // An error is Tenon's own account of how the call ended, and the other levels are stdout and stderr.
  const printed = (logs.length < MAX_LOG_LINES ? logs : wholeLog(input)).filter((line) => line.level !== "error");
  return { result, error, output: Buffer.from(printed.map((line) => line.message).join("\n")).toString("latin1") };
}

/** Gives `{need}` for a test that is left out, `{failure}` for one that fails, and `{}` for one that passes. */
async function runTest(test, extensions) {
  const need = unmetNeed(test, extensions);
  if (need) return { need };
  if (test.sections.XFAIL !== undefined) return { need: "a fix in PHP itself (XFAIL)" };
  const said = test.sections.SKIPIF === undefined ? "" : (await runSection(test, "SKIPIF")).output.trim();
  if (/^(skip|xfail)/i.test(said)) return { need: "what its SKIPIF asks for", detail: said.split("\n")[0] };
  const { result, error, output } = await runSection(test, "FILE");
  if (result === "a start-up setting") return { need: result };
  // A fatal error or `exit` ends the call with one of these kinds, and a test may well expect one.
  if ((!error || ["guest_error", "memory"].includes(error.kind)) && isExpected(test, output)) return {};
  return { failure: `${firstDifference(test, output)}${error ? `; ${JSON.stringify(error.message.slice(0, 200))}` : ""}`, output };
}

function testsOf(suite) {
  const paths = readdirSync(join(root, suite), { recursive: true }).filter((file) => file.endsWith(".phpt")).map((file) => join(suite, file));
  return paths.filter((path) => !wanted.length || wanted.some((word) => path.includes(word))).sort().filter((_, at) => at % options.every === 0);
}

const extensions = (await callTool("extensions", {})).result;
const [all, needs] = [{ passed: 0, ran: 0, found: 0 }, {}];
const score = ({ passed, ran, found }) => `${passed} of ${ran} pass (${((100 * passed) / (ran || 1)).toFixed(1)}%), and ${found - ran} are left out`;

for (const suite of SUITES) {
  const paths = testsOf(suite);
  const counts = { passed: 0, ran: 0, found: paths.length };
  for (const path of paths) {
    const { need, detail = "", failure, output } = await runTest(readTest(root, path), extensions).catch((error) => ({ failure: `${error}`.slice(0, 200) }));
    if (need) needs[need] = (needs[need] ?? 0) + 1;
    else counts.ran++;
    if (failure) console.log(`  FAIL ${path}: ${failure}`);
    else if (!need) counts.passed++;
    if (options.verbose && need) console.log(`  LEFT OUT ${path}: ${need} ${detail}`);
    if (options.verbose && output) console.log(Buffer.from(output.slice(0, 4000), "latin1").toString().replace(/^/gm, "    | "));
  }
  if (counts.found) console.log(`${suite}: ${score(counts)}`);
  for (const key in all) all[key] += counts[key];
}
for (const [need, count] of Object.entries(needs).sort()) console.log(`Left out for needing ${need}: ${count}`);
console.log(`In all: ${score(all)}`);
process.exit(all.ran && all.passed / all.ran >= REQUIRED_SHARE ? 0 : 1);

// Runs the suites in `suites/` on the real binary, and prints their scores. `--verbose` lists each failure.
//
// A suite names its `source` package and its `paths`. `skip` pairs a pattern with the reason that what it matches does
// not apply. The pattern is tried on a file's path, and on `PATH: TEST` for each test.

import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bodyOf } from "./body.mjs";

const REQUIRED_SHARE = 0.95;
const ALWAYS_SKIPPED = [[/tentative/, "They test proposals that are not in a standard"], [/shadowrealm/, "They need ShadowRealm"]];

const here = import.meta.dirname;
const binary = process.env.TENON_BINARY ?? join(process.env.CARGO_TARGET_DIR ?? join(here, "../../target"), "debug/tenon");
const isVerbose = process.argv.includes("--verbose");
const wanted = process.argv.slice(2).filter((argument) => argument !== "--verbose");
const suiteNames = readdirSync(join(here, "suites")).map((file) => file.replace(".mjs", ""));

const scratch = mkdtempSync(join(tmpdir(), "tenon-wpt-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));
const project = join(scratch, "project");
mkdirSync(join(project, "tools"), { recursive: true });
writeFileSync(join(project, "tenon.toml"), "[limits]\ntimeout_ms = 600000\nmemory_mb = 512\noutput_kb = 65536\n");
writeFileSync(join(project, "tools/test.yaml"), "source: test.js\n");

/** The results of a file's tests. It throws if the body gives none. */
function runFile(root, path, scripts) {
  const { body, input } = bodyOf(root, path, scripts);
  writeFileSync(join(project, "tools/test.js"), body);
  // Each test's image would otherwise stay in the user's cache.
  const env = { TENON_CACHE_DIR: join(scratch, "cache"), ...process.env };
  const ran = spawnSync(binary, ["-C", project, "--json", "tool", "call", "test", "@-"], { input: JSON.stringify(input), env, maxBuffer: 1 << 28 });
  if (ran.status !== 0) throw ran.error ?? new Error(`${ran.stdout}${ran.stderr}`.slice(0, 600));
  return JSON.parse(JSON.parse(ran.stdout).result);
}

function filesOf(root, paths) {
  const within = (folder) => readdirSync(join(root, folder), { recursive: true }).map((file) => join(folder, file));
  return paths.flatMap((path) => (path.endsWith(".js") ? path : within(path).filter((file) => file.endsWith(".any.js")))).sort();
}

/** Prints a suite's score, and returns whether it is high enough. */
function runSuite(name, { source = "nodejs", paths, skip = [], scripts, isRequired = true }) {
  const root = join(process.env.WPT, source);
  const isWanted = (path) => !wanted.length || wanted.some((word) => (suiteNames.includes(word) ? word === name : path.includes(word)));
  const files = filesOf(root, paths).filter(isWanted);
  if (!files.length) return true;

  const skipped = new Map();
  const isSkipped = (text, unit) => {
    const [, reason] = [...ALWAYS_SKIPPED, ...skip].find(([pattern]) => pattern.test(text)) ?? [];
    if (reason) skipped.set(reason, { files: 0, tests: 0, ...skipped.get(reason) }).get(reason)[unit]++;
    return Boolean(reason);
  };
  let [passed, total, broken] = [0, 0, 0];
  for (const path of files.filter((file) => !isSkipped(file, "files"))) {
    try {
      const results = runFile(root, path, scripts).filter((test) => !isSkipped(`${path}: ${test.name}`, "tests"));
      const failures = results.filter((test) => !test.passed);
      total += results.length;
      passed += results.length - failures.length;
      if (failures.length) console.log(`  ${path}: ${failures.length} of ${results.length} fail`);
      for (const test of isVerbose ? failures : []) console.log(`    ${JSON.stringify(`${test.name}: ${test.message}`.slice(0, 300))}`);
    } catch (error) {
      broken++;
      console.log(`  ${path} gave no results: ${error.message}`);
    }
  }
  for (const [reason, count] of skipped) console.log(`  Left out, ${count.files} files and ${count.tests} tests: ${reason}`);
  console.log(`${name}: ${passed} of ${total} pass (${((100 * passed) / total).toFixed(1)}%)\n`);
  return !broken && (!isRequired || passed / total >= REQUIRED_SHARE);
}

for (const name of suiteNames) {
  const { default: suite } = await import(`./suites/${name}.mjs`);
  if (!runSuite(name, suite)) process.exitCode = 1;
}

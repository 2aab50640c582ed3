// Every `auth` scenario of the official suite, with Tenon as the MCP client.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import test from "node:test";
import { promisify } from "node:util";

/** This extension exchanges an ID token from a company's single sign-on, and Tenon has no such sign-on. */
const NOT_OFFERED = "auth/cross-app-access-complete-flow";
/** The scenarios whose call does not succeed after one sign-in. */
const OUTCOMES = {
  "auth/client-credentials-basic": { signIns: 0, result: "test" },
  "auth/client-credentials-jwt": { signIns: 0, result: "test" },
  "auth/scope-step-up": { signIns: 2, result: "test" },
  "auth/scope-retry-limit": /"signIns":1,.*mcp:admin.*has already asked for that/,
  "auth/resource-mismatch": /evil.example.com\/mcp, which is another server/,
};

const here = import.meta.dirname;
const suite = (...args) =>
  promisify(execFile)(process.execPath, ["node_modules/.bin/conformance", ...args], { cwd: here });
const scenarios = (await suite("list", "--client")).stdout.match(/auth\/\S+/g);

test("each auth scenario passes", { concurrency: 2 }, async (t) => {
  assert.deepEqual([scenarios.length, scenarios.includes(NOT_OFFERED)], [22, true]);
  const check = (scenario) => async (t) => {
    const results = fs.mkdtempSync(path.join(os.tmpdir(), "tenon-auth-results-"));
    t.after(() => fs.rmSync(results, { recursive: true }));
    // The suite exits with 1 after a failed check or a warning.
    const command = `"${process.execPath}" auth-operator.mjs`;
    await suite("client", "--scenario", scenario, "--command", command, "--timeout", "100000", "-o", results);
    const [folder] = fs.readdirSync(path.join(results, "auth"));
    const read = (file) => fs.readFileSync(path.join(results, "auth", folder, file), "utf8");
    const statuses = new Set(JSON.parse(read("checks.json")).map(({ status }) => status));
    assert.deepEqual([...statuses].filter((status) => status !== "INFO"), ["SUCCESS"]);

    const expected = OUTCOMES[scenario] ?? { signIns: 1, result: "test" };
    if (expected instanceof RegExp) assert.match(read("stdout.txt") + read("stderr.txt"), expected);
    else assert.deepEqual(JSON.parse(read("stdout.txt")), expected);
  };
  await Promise.all(scenarios.filter((name) => name !== NOT_OFFERED).map((name) => t.test(name, check(name))));
});

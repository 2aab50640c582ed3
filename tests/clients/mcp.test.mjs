// `tenon mcp` and `/mcp`, through both major versions of the official TypeScript client.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import test from "node:test";

import * as second from "@modelcontextprotocol/client";
import { StdioClientTransport as SecondStdio } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { OPERATOR, Project, TENON, bearer } from "./support.mjs";

const ME = { name: "test", version: "1" };
const EXPOSED = `[mcp_server]
expose = ["add", "tool:broken", "refund", "probe/echo", "agent:clerk", "workflow:greet", "workflow:pay", "workflow:slow"]`;
const FIRST = { client: () => new Client(ME), Stdio: StdioClientTransport, Http: StreamableHTTPClientTransport };
const SECOND = {
  client: () => new second.Client(ME, { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
  Stdio: SecondStdio,
  Http: second.StreamableHTTPClientTransport,
};

async function connect(t, sdk, transport) {
  const client = sdk.client();
  await client.connect(transport);
  t.after(() => client.close());
  return {
    client,
    call: (name, args = {}) => client.callTool({ name, arguments: args }),
    names: async () => (await client.listTools()).tools.map((tool) => tool.name),
  };
}

function onStdio(t, project, sdk = FIRST, refs = []) {
  const command = { command: TENON, args: ["mcp", ...refs], cwd: project.dir, env: project.env, stderr: "ignore" };
  return connect(t, sdk, new sdk.Stdio(command));
}

function onHttp(t, project, sdk = FIRST, token = OPERATOR) {
  return connect(t, sdk, new sdk.Http(new URL("/mcp", project.url), { requestInit: { headers: bearer(token) } }));
}

const textOf = (result) => result.content.map((block) => block.text).join("\n");

async function expectError(calling, pattern) {
  const result = await calling;
  assert.equal(result.isError, true);
  assert.match(textOf(result), pattern);
  return result.structuredContent;
}

function post(project, body, headers = {}) {
  const usual = { ...bearer(OPERATOR), Accept: "application/json, text/event-stream", "Content-Type": "application/json" };
  return fetch(`${project.url}/mcp`, { method: "POST", body, headers: { ...usual, ...headers } });
}

for (const [version, sdk] of Object.entries({ "2025-11-25": FIRST, "2026-07-28": SECOND })) {
  for (const open of [onStdio, onHttp]) {
    test(`tools, plugins, agents, workflows and approvals: ${version}, ${open.name}`, async (t) => {
      const project = new Project(t, EXPOSED);
      const { client, call, names } = await open(t, open === onHttp ? await project.serve() : project, sdk);
      const workflows = ["workflow_greet", "workflow_pay", "workflow_slow"];
      assert.deepEqual(await names(), ["add", "broken", "refund", "probe_echo", "agent_clerk", ...workflows, "tenon_resume"]);
      const [add] = (await client.listTools()).tools;
      assert.deepEqual([add.description, add.inputSchema.required], ["Adds two numbers", ["a", "b"]]);

      const sum = await call("add", { a: 1, b: 2 });
      assert.deepEqual([sum.structuredContent, textOf(sum)], [{ sum: 3 }, '{"sum":3}']);
      assert.match(textOf(await call("probe_echo", { text: "hi" })), /hi/);
      assert.equal(textOf(await call("agent_clerk", { input: "add them" })), 'Result: {"sum":5}');
      assert.equal((await expectError(call("add", { a: "x" }), /the input of `add`/)).error.kind, "invalid_input");
      await expectError(call("broken"), /out of order/);
      await expectError(call("workflow_pay", { amount: 1, __studio_now: "x" }), /engine's own/);
      for (const hidden of ["workflow_fails", "workflow:fails", "probe_spin"]) {
        await assert.rejects(call(hidden), { code: -32602 });
      }

      const { run_id: asking } = await expectError(call("workflow_greet"), /asks the user: Who\?/);
      await expectError(call("tenon_resume", { run_id: asking, answer: "Ann" }), /Where\?/);
      assert.equal(textOf(await call("tenon_resume", { run_id: asking, answer: "Bath" })), "Hello Ann of Bath");

      // Over HTTP this token could approve through the API, and still its model cannot.
      const { run_id, pauses } = await expectError(call("refund", { amount: 5, approved: true }), /cannot approve/);
      assert.equal(pauses[0].pending_tools[0].arguments.amount, 5);
      await expectError(call("tenon_resume", { run_id, answer: "yes" }), /only a person approves/);
      await expectError(call("tenon_resume", { run_id, approve: true }), /unknown field `approve`/);
      await expectError(call("tenon_resume", { run_id, wait_seconds: 0 }), /is paused/);
      const waiting = call("tenon_resume", { run_id });
      project.json(0, "resume", run_id, "--approve");
      assert.equal(textOf(await waiting), "paid 5, 5 in all");
    });
  }
}

test("the gate holds within an agent, within a workflow, and around a workflow", async (t) => {
  const project = new Project(t, `require_approval = ["workflow:slow"]\n${EXPOSED}`);
  const { call } = await onStdio(t, project);
  const calls = { agent_clerk: { input: "refund it" }, workflow_pay: { amount: 1 }, workflow_slow: {} };
  for (const [name, input] of Object.entries(calls)) {
    const { run_id } = await expectError(call(name, input), /cannot approve/);
    project.json(name === "agent_clerk" ? 0 : 1, "resume", run_id, "--reject");
    assert.match(textOf(await call("tenon_resume", { run_id })), /rejected/);
  }
  const { run_id } = await expectError(call("refund", { amount: 2 }), /cannot approve/);
  project.json(0, "resume", run_id, "--approve");
  assert.equal(textOf(await call("tenon_resume", { run_id })), "paid 2, 2 in all");
});

test("nothing is exposed until the operator chooses, and the choice is live", async (t) => {
  const project = await new Project(t).serve();
  const other = project.json(3, "run", "greet").run_id;
  for (const { call, names } of [await onStdio(t, project), await onHttp(t, project)]) {
    project.settings("");
    assert.deepEqual(await names(), []);
    await assert.rejects(call("add", { a: 1, b: 2 }), { code: -32602 });

    project.settings("[mcp_server]\nexpose = ['workflow:*', 'plugin:probe', 'toolkit:calculator', 'missing']");
    const listed = await names();
    for (const name of ["workflow_fails", "probe_spin", "toolkit_calculator_sum"]) assert.ok(listed.includes(name), name);
    assert.ok(!listed.includes("add") && !listed.includes("missing"));
    await expectError(call("tenon_resume", { run_id: other, answer: "Eve" }), /no call of these tools/);

    project.settings("[mcp_server");
    await assert.rejects(names(), /tenon\.toml/);
  }
  project.settings("[mcp_server]\nexpose = ['add', 'agent:clark']");
  const [problem] = project.json(2, "check").problems.filter(({ severity }) => severity === "error");
  assert.deepEqual([problem.file, problem.line], ["tenon.toml", 2]);
  assert.match(problem.help, /clerk/);
});

test("refs on the command line replace the settings, and a broken edit leaves the last good version", async (t) => {
  const project = new Project(t, EXPOSED);
  const flow = (reply) => `nodes: [{id: a, type: start, next: b}, {id: b, type: stop, data: {reply: ${reply}}}]`;
  project.write("workflows/say.yaml", flow("one"));
  const { call, names } = await onStdio(t, project, FIRST, ["workflow:say"]);
  assert.deepEqual(await names(), ["workflow_say", "tenon_resume"]);
  for (const [text, reply] of [[flow("two"), "two"], ["nodes: [", "two"], [flow("three"), "three"]]) {
    project.write("workflows/say.yaml", text);
    assert.equal(textOf(await call("workflow_say")), reply);
  }
  assert.match(project.json(2, "mcp", "ad").error.message, /no tool `ad`/);
});

test("a long call reports progress, hands back its run, and outlives its server", async (t) => {
  const project = await new Project(t, EXPOSED).serve();
  const { client, call } = await onHttp(t, project);
  const notes = [];
  const onprogress = ({ message }) => notes.push(message);
  const result = await client.callTool({ name: "workflow_slow" }, undefined, { onprogress });
  assert.equal(textOf(result), "After the wait");
  assert.deepEqual(notes, ["workflow:slow", "first", "aside", "wait"]);

  project.settings(`${EXPOSED}\nwait_ms = 1`);
  const { run_id } = await expectError(call("workflow_slow"), /is running/);
  await project.kill();
  project.settings(EXPOSED);
  const later = await onStdio(t, project);
  assert.equal(textOf(await later.call("tenon_resume", { run_id })), "After the wait");
});

test("each request stands on its own token, and a tenant sees only its own", async (t) => {
  const terms = "[tenants.a]\nshared = ['workflow:greet']\nexpose = ['workflow:greet', 'refund']\n[tenants.b]";
  const project = await new Project(t, `${EXPOSED}\n${terms}`).serve();
  const list = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
  const runner = await onHttp(t, project, FIRST, project.token("run"));
  assert.equal(runner.client.transport.sessionId, undefined);
  const { run_id } = await expectError(runner.call("workflow_greet"), /Who/);
  project.json(0, "token", "remove", "run");
  await assert.rejects(runner.names(), { code: 401 });
  assert.equal((await post(project, list, bearer(project.token("author,approve")))).status, 403);
  assert.equal((await post(project, list, { Origin: "https://example.org" })).status, 403);

  const a = await onHttp(t, project, FIRST, project.token("run", "--tenant", "a"));
  const b = await onHttp(t, project, FIRST, project.token("run,author", "--tenant", "b"));
  assert.deepEqual([await a.names(), await b.names()], [["workflow_greet", "tenon_resume"], []]);
  await assert.rejects(a.call("refund", { amount: 1 }), { code: -32602 });
  await expectError(a.call("tenon_resume", { run_id, answer: "Eve" }), /no call of these tools/);
  await expectError(a.call("workflow_greet"), /Who/);
});

test("bad messages are refused, and the server goes on", async (t) => {
  const project = await new Project(t, EXPOSED).serve();
  const calling = (a) => `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"add","arguments":{"b":1,"a":${a}}}}`;
  const bad = ["{", "[]", calling("[".repeat(10_000) + "]".repeat(10_000)), calling(`"${"x".repeat(5 << 20)}"`)];
  const statuses = [];
  for (const body of bad) statuses.push((await post(project, body)).status);
  assert.deepEqual(statuses, [400, 400, 400, 413]);
  const refused = await post(project, calling(1), { Accept: "text/html" });
  assert.deepEqual([refused.status, (await refused.json()).error.kind], [406, "invalid_input"]);

  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: ME };
  const hello = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params });
  const input = `${[hello, ...bad, calling(1)].join("\n")}\n`;
  const ran = spawnSync(TENON, ["mcp"], { cwd: project.dir, env: project.env, input, encoding: "utf8" });
  assert.equal(ran.status, 0, ran.stderr);
  const answers = ran.stdout.trimEnd().split("\n").map((line) => JSON.parse(line));
  assert.deepEqual(answers.at(-1).result.structuredContent, { sum: 2 });
  assert.ok(answers.length > 2 && answers.slice(1, -1).every((answer) => answer.error));
});

test("on stdio, a request that is too long, too deep or too full is told so", async (t) => {
  const { client, call } = await onStdio(t, new Project(t, EXPOSED));
  const deep = JSON.parse("[".repeat(200) + "]".repeat(200));
  for (const [note, message] of [["x".repeat(5 << 20), /larger than 4 MB/], [deep, /recursion limit/], [Array(1e6).fill(0), /too many values/]]) {
    const calling = client.callTool({ name: "add", arguments: { a: 1, b: 2, note } }, undefined, { timeout: 20_000 });
    await assert.rejects(calling, { code: -32600, message });
  }
  assert.equal(textOf(await call("add", { a: 1, b: 2, note: "x".repeat(3 << 20) })), '{"sum":3}');
});

test("stdout has only the protocol, whatever a guest prints and however long a line is", (t) => {
  const project = new Project(t);
  project.write("tools/noisy.yaml", "body: console.log('noise'); await kv.set('k', 1); console.error('noise'); return 'done'");
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: ME };
  const request = (id, method, params) => JSON.stringify({ jsonrpc: "2.0", id, method, params });
  const lines = [request(1, "initialize", params), "x".repeat(40 << 20), "", request(2, "tools/call", { name: "noisy" })];
  const options = { cwd: project.dir, env: project.env, input: `${lines.join("\r\n")}\n`, encoding: "utf8" };
  const [, refused, ...rest] = spawnSync(TENON, ["mcp", "noisy"], options).stdout.trimEnd().split("\n").map((line) => JSON.parse(line));
  assert.match(refused.error.message, /larger than 4 MB/);
  assert.deepEqual(rest.map(({ id, result }) => [id, textOf(result)]), [[2, "done"]]);
});

test("an answer that names its question is not taken for the next, and approves nothing", async (t) => {
  const { call } = await onStdio(t, new Project(t, EXPOSED));
  const { run_id } = await expectError(call("workflow_greet"), /`p1` as `pause`/);
  const first = { run_id, pause: "p1", answer: "Ann" };
  for (const input of [first, first]) await expectError(call("tenon_resume", input), /Where\?/);
  assert.equal(textOf(await call("tenon_resume", { run_id, pause: "p2", answer: "Bath" })), "Hello Ann of Bath");
  const gated = await expectError(call("refund", { amount: 1 }), /cannot approve/);
  await expectError(call("tenon_resume", { run_id: gated.run_id, pause: "p1", answer: "yes" }), /only a person approves/);
});

test("a name means what the latest list says, also when a new tool takes it", async (t) => {
  const project = new Project(t, "[mcp_server]\nexpose = ['tool:*', 'agent:clerk']");
  const { call, names } = await onStdio(t, project);
  assert.equal(textOf(await call("agent_clerk", { input: "the agent" })), "the agent");
  project.write("tools/agent_clerk.yaml", "body: return 'the tool'");
  const renamed = (await names()).find((name) => name.startsWith("agent_clerk_"));
  assert.equal(textOf(await call("agent_clerk", { input: "the agent" })), "the tool");
  assert.equal(textOf(await call(renamed, { input: "the agent" })), "the agent");
});

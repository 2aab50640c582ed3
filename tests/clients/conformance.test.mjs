// Every server scenario of the official suite. docs/mcp-server.md says why those that do not pass do not apply.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import test from "node:test";

import { Project, bearer } from "./support.mjs";

const PASSING = [
  "dns-rebinding-protection",
  "json-schema-2020-12",
  "ping",
  "server-initialize",
  "tools-call-audio",
  "tools-call-embedded-resource",
  "tools-call-error",
  "tools-call-image",
  "tools-call-mixed-content",
  "tools-call-simple-text",
  "tools-call-with-progress",
  "tools-list",
];
const NOT_OFFERED = /^(resources|prompts|completion|logging|elicitation|server-sse)-|-(with-logging|sampling|elicitation)$/;

const image = { type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" };
const resource = { type: "resource", resource: { uri: "test://note", mimeType: "text/plain", text: "A note" } };
const giving = (...content) => ({ body: `return ${JSON.stringify({ content })}` });

// The suite calls tools by these names. They are ordinary builder tools.
const TOOLS = {
  test_simple_text: { body: "return 'Some text'" },
  test_error_handling: { body: "throw new Error('As asked')" },
  test_image_content: giving(image),
  test_audio_content: giving({ type: "audio", mimeType: "audio/wav", data: "UklGRg==" }),
  test_embedded_resource: giving(resource),
  test_multiple_content_types: giving({ type: "text", text: "Three kinds" }, image, resource),
  test_tool_with_progress: { body: "return await host.tool('workflow:slow', {})" },
  json_schema_2020_12_tool: {
    body: "return input",
    input_schema: {
      $schema: "https://json-schema.org/draft/2020-12/schema",
      type: "object",
      $defs: { address: { type: "object", properties: { city: { type: "string" } } } },
      properties: { name: { type: "string" }, address: { $ref: "#/$defs/address" } },
      additionalProperties: false,
    },
  },
};

/** The suite cannot send a token. This adds one, and leaves all else, `Host` too, as it is. */
async function withToken(t, url, token) {
  const proxy = http.createServer((request, response) => {
    const options = { method: request.method, headers: { ...request.headers, ...bearer(token) } };
    const onward = http.request(`${url}/mcp`, options, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    request.pipe(onward.on("error", () => response.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}/mcp`;
}

test("each scenario passes, or is of a feature that Tenon does not offer", async (t) => {
  const grant = "[grants.test_tool_with_progress]\ntools = ['workflow:slow']";
  const project = new Project(t, `[mcp_server]\nexpose = ${JSON.stringify(Object.keys(TOOLS))}\n${grant}`);
  for (const [name, tool] of Object.entries(TOOLS)) {
    project.write(`tools/${name}.json`, JSON.stringify({ description: "For the suite", ...tool }));
  }
  const url = await withToken(t, (await project.serve()).url, project.token("run"));
  const suite = path.join(import.meta.dirname, "node_modules/.bin/conformance");
  const results = path.join(project.dir, "results");
  const args = [suite, "server", "--url", url, "--suite", "all", "--output-dir", results];
  await once(spawn(process.execPath, args, { cwd: project.dir, stdio: "ignore" }), "exit");

  const scenarios = fs.readdirSync(results).map((folder) => ({
    name: folder.match(/^server-(.*)-\d{4}-\d\d-\d\dT/)[1],
    checks: JSON.parse(fs.readFileSync(path.join(results, folder, "checks.json"), "utf8")),
  }));
  const applying = scenarios.filter(({ name }) => !NOT_OFFERED.test(name));
  assert.deepEqual([scenarios.length, applying.map(({ name }) => name).sort()], [32, PASSING]);
  for (const { name, checks } of applying) {
    assert.ok(checks.length > 0 && checks.every(({ status }) => status === "SUCCESS"), `${name}: ${JSON.stringify(checks)}`);
  }
});

// A server of the official SDK that speaks only 2026-07-28: `node modern.mjs stdio|json|sse`.
// It appends what happens to `events.log` in its working folder.
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { McpServer, createMcpHandler, fromJsonSchema, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const mode = process.argv[2];
const record = (event) => appendFileSync("events.log", `${event}\n`);
const text = (text) => ({ content: [{ type: "text", text }] });

const tools = {
  echo: (given) => ({ content: [], structuredContent: given }),
  ask() {
    const requestedSchema = { type: "object", properties: { sure: { type: "boolean" } } };
    return inputRequired({ inputRequests: { sure: inputRequired.elicit({ message: "Sure?", requestedSchema }) } });
  },
  later(_, { mcpReq }) {
    const state = mcpReq.requestState() ?? "";
    return state.length < 2 ? inputRequired({ requestState: `${state}x` }) : text(state);
  },
  hang: (_, { mcpReq }) => new Promise(() => mcpReq.signal.addEventListener("abort", () => record("cancelled"))),
};

function build() {
  const server = new McpServer({ name: "modern", version: "1" });
  // Over HTTP, the SDK refuses a call unless this argument is also in a header.
  const properties = { region: { type: "string", "x-mcp-header": "Region" } };
  const inputSchema = fromJsonSchema({ type: "object", properties });
  for (const [name, tool] of Object.entries(tools)) server.registerTool(name, { inputSchema }, tool);
  return server;
}

// The path `/proxy` drops the headers that repeat arguments.
async function serve(handler, request, response) {
  const { method, url, headers } = request;
  if (url === "/proxy") delete headers["mcp-param-region"];
  const closed = new AbortController();
  response.on("close", () => closed.abort());
  const body = method === "POST" ? Buffer.concat(await request.toArray()) : undefined;
  const answer = await handler.fetch(new Request(`http://127.0.0.1${url}`, { method, headers, body, signal: closed.signal }));
  response.writeHead(answer.status, Object.fromEntries(answer.headers));
  Readable.from(answer.body ?? []).pipe(response);
}

record("start");
if (mode === "stdio") {
  serveStdio(build, { legacy: "reject" });
} else {
  const handler = createMcpHandler(build, { legacy: "reject", responseMode: mode });
  const server = createServer((request, response) => serve(handler, request, response));
  server.listen(0, "127.0.0.1", () => console.log(server.address().port));
}

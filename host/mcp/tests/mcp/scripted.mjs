// A small MCP server that fails on request: `node scripted.mjs MODE`. It speaks stdio unless MODE
// is `http`, and appends what happens to `events.log` in its working folder.
import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";

const mode = process.argv[2];
const record = (event) => appendFileSync("events.log", `${event}\n`);
const text = (...texts) => ({ content: texts.map((text) => ({ type: "text", text })) });
const never = () => new Promise(() => {});
const sessions = new Set();
const meeting = [];

const tools = {
  pid: () => text(String(process.pid)),
  reply: ({ result }) => result,
  arguments: (given) => ({ content: [], structuredContent: given }),
  // Answers only when `count` calls are waiting at once.
  meet: ({ count }) =>
    new Promise((resolve) => {
      if (meeting.push(resolve) === count) meeting.splice(0).forEach((answer) => answer(text("met")));
    }),
  hang: never,
  freeze() {
    for (;;) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  },
  crash() {
    console.error(`${"noise\n".repeat(1000)}\x1b[31mfatal: bad key ${process.env.KEY}`);
    process.exit(3);
  },
  raise() {
    throw new Error(`no access with ${process.env.KEY}`);
  },
  flood: () => text("x".repeat(17 << 20)),
  forget: () => (sessions.clear(), text("forgotten")),
  headers: (_, headers) => ({ content: [], structuredContent: headers }),
};

async function result({ method, params }, headers) {
  if (method === "initialize") {
    const serverInfo = { name: "scripted", version: "1" };
    return { protocolVersion: "2024-11-05", capabilities: { tools: {} }, serverInfo };
  }
  if (method === "tools/list") {
    const names = Object.keys(tools);
    const start = mode === "endless" ? 0 : Number(params?.cursor ?? 0);
    const properties = { clearable: { type: ["string", "null"] }, plain: { type: "string" } };
    const inputSchema = { type: "object", properties, required: ["needed"] };
    const page = names.slice(start, start + 4).map((name) => ({ name, inputSchema }));
    return { tools: page, nextCursor: start + 4 < names.length ? String(start + 4) : undefined };
  }
  record(`call ${params.name}`);
  return tools[params.name](params.arguments, headers);
}

// The argument `raw` is put into the answer as it stands, and with `quote` the answer is the request's text.
async function answer(line, headers) {
  const message = JSON.parse(line);
  if (message.id === undefined) return void record(message.method);
  if (message.method === "server/discover") record(message.method);
  // The mode `refusing` answers `initialize` with the given error, and only some errors make it a newer server.
  if (mode === "refusing") {
    const error = JSON.parse(process.argv[3]);
    const reply = (body) => JSON.stringify({ jsonrpc: "2.0", id: message.id, ...body });
    if (message.method === "initialize" || error.data) return reply({ error });
    if (error.code === -32603) return;
    const discovered = { resultType: "complete", supportedVersions: ["2026-07-28"], capabilities: { tools: {} } };
    if (message.method === "server/discover") return reply({ result: { ...discovered, ttlMs: 0, cacheScope: "private" } });
  }
  const { raw, quote } = message.params?.arguments ?? {};
  if (raw) return `{${raw},"jsonrpc":"2.0","id":${message.id}}`;
  if (quote) message.params.arguments.result = text(line);
  const body = await result(message, headers).then(
    (result) => ({ result }),
    (error) => ({ error: { code: -32603, message: error.message } }),
  );
  return JSON.stringify({ jsonrpc: "2.0", id: message.id, ...body });
}

// `/status/N` answers with that status, and a redirect points at `/elsewhere`. `/events` answers
// in a stream that stays open.
async function serve(request, response) {
  record(`${request.method} ${request.url}`);
  const [, route, status] = request.url.split("/");
  if (route === "status") return response.writeHead(Number(status), { location: "/elsewhere" }).end();
  if (route === "page") return response.writeHead(200, { "content-type": "text/html" }).end("<p>Hello");
  if (request.method !== "POST") return response.writeHead(405).end();
  const line = String(Buffer.concat(await request.toArray()));
  const message = JSON.parse(line);
  let session = request.headers["mcp-session-id"];
  if (message.method === "initialize") sessions.add((session = crypto.randomUUID()));
  if (!sessions.has(session)) return response.writeHead(404).end();
  const body = await answer(line, request.headers);
  if (body && route === "events") {
    return response.writeHead(200, { "content-type": "text/event-stream", "mcp-session-id": session }).write(`data: ${body}\n\n`);
  }
  response.writeHead(body ? 200 : 202, { "content-type": "application/json", "mcp-session-id": session });
  response.end(body);
}

record(`start ${process.pid}`);
if (mode === "http") {
  const server = createServer(serve).listen(0, "127.0.0.1", () => console.log(server.address().port));
} else if (mode === "broken") {
  tools.crash();
} else if (mode === "mute") {
  process.stdin.resume();
} else {
  if (mode === "stubborn") {
    process.on("SIGTERM", () => record("SIGTERM"));
    record(`start ${spawn("sleep", ["60"]).pid}`);
    setTimeout(() => process.exit(), 60_000);
  }
  console.log("a banner, which is not JSON");
  const lines = createInterface({ input: process.stdin }).on("close", () => record("end of input"));
  lines.on("line", (line) => answer(line).then((body) => body && console.log(body)));
}

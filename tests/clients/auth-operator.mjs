// The "client" of the conformance suite's `auth` scenarios. It does only what an operator would: it writes
// tenon.toml, calls the server's tool, and opens the link of `tenon connect` whenever an error says to run that.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { text } from "node:stream/consumers";

import { TENON } from "./support.mjs";

/** The suite allows three, so the limit that it sees is Tenon's. */
const MOST_SIGN_INS = 5;

const url = process.argv.at(-1);
const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const dir = fs.mkdtempSync(path.join(os.tmpdir(), "tenon-auth-"));
process.on("exit", () => fs.rmSync(dir, { recursive: true }));

/** An operator knows where a client was registered. The suite does not say, so this asks the server. */
async function issuer() {
  const metadata = await fetch(new URL("/.well-known/oauth-protected-resource/mcp", url));
  return (await metadata.json()).authorization_servers[0];
}

function tenon(...args) {
  const env = { HOME: dir, SECRET: given.client_secret ?? given.private_key_pem };
  return spawn(TENON, args, { cwd: dir, env, timeout: 100_000 });
}

async function signIn() {
  const command = tenon("connect", "suite", "--no-open");
  const ended = once(command, "exit");
  for await (const line of readline.createInterface(command.stderr)) {
    if (line.trim().startsWith("http://localhost:")) await fetch(line.trim());
    else console.error(line);
  }
  assert.deepEqual(await ended, [0, null]);
}

const connection = {
  type: "oauth2",
  grant: scenario.includes("client-credentials") ? "client_credentials" : "authorization_code",
  discover: url,
  issuer: given.client_id && (await issuer()),
  client_id: given.client_id,
  client_secret: given.client_secret && "{{env.SECRET}}",
  key: given.private_key_pem && "{{env.SECRET}}",
  algorithm: given.signing_algorithm,
  // This scenario expects this id, and neither side requests it.
  client_metadata_url: scenario.endsWith("cimd") && "https://conformance-test.local/client-metadata.json",
};
const lines = Object.entries(connection).flatMap(([key, value]) => (value ? [`${key} = "${value}"`] : []));
const settings = [`mcp.suite = { url = "${url}", auth = "suite" }`, "[connections.suite]", ...lines];
fs.writeFileSync(path.join(dir, "tenon.toml"), settings.join("\n"));

for (let signIns = 0; ; signIns++) {
  const { result, error } = JSON.parse(await text(tenon("tool", "call", "mcp:suite:test-tool", "--json").stdout));
  if (error?.message.includes("run `tenon connect suite`") && signIns < MOST_SIGN_INS) {
    await signIn();
  } else {
    console.log(JSON.stringify({ signIns, result, error: error?.message }));
    break;
  }
}

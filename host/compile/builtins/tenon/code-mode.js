// Runs a model's program. The program is compiled in the instance that runs it, so nothing of it is cached.

import { aliasModule, compileBody, define, results } from "tenon:prelude";

const { tool } = globalThis.host;

/** The host knows the tools, and names the nearest one if a name is wrong. */
const tools = new Proxy({}, {
  get: (_, name) => (typeof name === "symbol" || name === "then" || name === "toJSON" ? undefined : (input) => tool(name, input)),
});

/** `links` gives, for each of the program's requests, the runner's own request for the same module. */
function runModelCode({ script, links, attachments }) {
  for (const [key, ownKey] of links) aliasModule(key, ownKey);
  globalThis.attachments = attachments;
  globalThis.input = undefined;
  results.arePromises = true;
  return compileBody(script.code, script, true)();
}

define({ attachments: [], runModelCode, tools });

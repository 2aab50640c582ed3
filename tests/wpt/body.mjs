// Turns a file of the web-platform tests into the body of a tool, which returns the result of each test in it.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** The paths that the tests' own server rewrites. */
const REWRITTEN = { "/resources/WebIDLParser.js": "/resources/webidl2/lib/webidl2.js" };
/** The original gets a SharedArrayBuffer from WebAssembly, which a body lacks. */
const SHARED_BUFFERS = "const createBuffer = (type, length, options) => new globalThis[type](length, options);";

/** Stands in for the page: its address, its files, and a watchdog for tests that never end. */
const BEFORE = `
globalThis.location = { href: "https://web-platform.test/", origin: "https://web-platform.test", pathname: "/", search: "" };
globalThis.GLOBAL = { isWindow: () => false, isWorker: () => false, isShadowRealm: () => false };
globalThis.gc = () => {};
{
  const { fetch, Request } = globalThis;
  const resolved = (url) => (typeof url === "string" ? (URL.parse(url, location.href)?.href ?? url) : url);
  globalThis.Request = new Proxy(Request, { construct: (_, [url, init]) => new Request(resolved(url), init) });
  globalThis.fetch = async (url, ...rest) => (url in input.files ? new Response(input.files[url]) : fetch(url, ...rest));
}`;

const REPORTER = `
const wptResults = new Promise((resolve) => {
  let isIdle = false;
  add_result_callback(() => (isIdle = false));
  setInterval(() => (isIdle ? timeout() : (isIdle = true)), 2500);
  add_completion_callback((tests, harness) => {
    const results = tests.map((test) => ({ name: String(test.name), passed: test.status === 0, message: test.message ?? test.format_status() }));
    if (harness.status === 1) results.push({ name: "(the file as a whole)", passed: false, message: String(harness.message) });
    resolve(JSON.stringify(results));
  });
});
setup({ explicit_done: true, explicit_timeout: true });`;

/** The data that a file may fetch, by the address at which it does so. */
function filesOf(root, path, code) {
  const resources = join(root, dirname(path), "resources");
  const names = existsSync(resources) ? readdirSync(resources).filter((name) => name.endsWith(".json") && code.includes(name)) : [];
  const files = names.map((name) => [`resources/${name}`, join(resources, name)]);
  if (path.includes("idlharness")) {
    files.push(...readdirSync(join(root, "interfaces")).map((name) => [`/interfaces/${name}`, join(root, "interfaces", name)]));
  }
  return Object.fromEntries(files.map(([address, file]) => [address, readFileSync(file, "utf8")]));
}

/** `scripts` holds the text to use for some of the scripts that tests include, by their paths. */
export function bodyOf(root, path, scripts = {}) {
  const read = (name) => readFileSync(join(root, name), "utf8");
  const include = (name) => {
    if (name === "/common/sab.js") return SHARED_BUFFERS;
    // A script's functions are globals in a page, and this one relies on that.
    if (name === "/resources/idlharness.js") return `${read(name)}\nglobalThis.fetch_spec = fetch_spec;`;
    return scripts[name] ?? read(name.startsWith("/") ? (REWRITTEN[name] ?? name) : join(dirname(path), name));
  };
  const text = read(path);
  const code = [...Array.from(text.matchAll(/^\/\/ ?META: ?script=(\S+)/gm), ([, name]) => include(name)), text].join("\n;\n");
  const files = filesOf(root, path, code);
  // A body gets a global only if it mentions the name, and these tests read the names from files.
  const names = Object.values(files).flatMap((file) => file.match(/(?<=^interface )\w+/gm) ?? []);
  const test = `(function (module, exports, define) {\n${code}\n}).call(globalThis);`;
  const parts = [`// ${names.join(" ")}`, BEFORE, read("resources/testharness.js"), REPORTER, test, "done();", "return await wptResults;"];
  return { body: parts.join("\n"), input: { files } };
}

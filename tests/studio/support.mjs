// A project in a temporary folder, the real `tenon studio` on it, and a page in the Chromium or Firefox on PATH.
import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { text as textOf } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
// From 1.65 on, Playwright sends a command that Firefox ESR does not know.
import { firefox } from "playwright-bidi";
import { chromium } from "playwright-core";

export const REPOSITORY = fileURLToPath(new URL("../..", import.meta.url));
export const TARGET = resolve(REPOSITORY, process.env.CARGO_TARGET_DIR ?? "target");
export const TENON = process.env.TENON ?? join(TARGET, "debug/tenon");
export const SCRIPTED = '[model]\nprovider = "scripted"\n';
const PATIENCE_MS = Number(process.env.TENON_TEST_PATIENCE_MS ?? 20_000);

function installed(program) {
  const candidates = process.env.PATH.split(delimiter).map((folder) => join(folder, program));
  return candidates.find(existsSync) ?? assert.fail(`install \`${program}\`, as scripts/test-studio does`);
}

const LAUNCHERS = {
  chromium: () => chromium.launch({ executablePath: installed("chromium"), args: ["--disable-gpu", "--disable-quic"] }),
  // This channel drives an unpatched Firefox, by WebDriver BiDi.
  firefox: () => firefox.launch({ executablePath: installed("firefox-esr"), channel: "moz-firefox" }),
};
const launched = {};

export async function closeBrowser() {
  for (const browser of Object.values(launched)) await (await browser).close();
}

/** Tries `check` until it no longer throws. */
export async function eventually(check) {
  for (const end = Date.now() + PATIENCE_MS; ; await sleep(40)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > end) throw error;
    }
  }
}

/** Waits until a field has this text. */
export const holds = (locator, text) => eventually(async () => assert.equal(await locator.inputValue(), text));

/** A server on loopback that answers `ok`, and notes each request. */
export async function openShop(test) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ body: await textOf(request), authorization: request.headers.authorization });
    response.end("ok");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  test.after(() => server.close());
  return { url: `http://127.0.0.1:${server.address().port}`, requests, bodies: () => requests.map(({ body }) => body) };
}

/** The addresses that the page posts to from now on, of those that match. */
export function postsTo(page, pattern) {
  const posts = [];
  page.on("request", (request) => request.method() === "POST" && pattern.test(request.url()) && posts.push(request.url()));
  return posts;
}

export class Project {
  scratch = mkdtempSync(join(tmpdir(), "tenon-studio-"));
  root = join(this.scratch, "workshop");
  env = { ...process.env, TENON_CACHE_DIR: join(TARGET, "test-cache"), XDG_CONFIG_HOME: this.scratch, XDG_DATA_HOME: this.scratch };

  constructor(files = {}) {
    mkdirSync(this.root);
    delete this.env.TENON_TOKEN;
    Object.entries(files).forEach(([file, text]) => this.write(file, text));
  }

  write(file, text) {
    mkdirSync(dirname(join(this.root, file)), { recursive: true });
    writeFileSync(join(this.root, file), text);
  }

  read = (file) => readFileSync(join(this.root, file), "utf8");
  files = () => readdirSync(this.root, { recursive: true }).filter((file) => /^\w.*\./.test(file));
  has = (file) => existsSync(join(this.root, file));
  remove = (file) => rmSync(join(this.root, file));

  /** What a command prints with `--json`, whatever its exit status. */
  tenon(...args) {
    const options = { env: this.env, stdio: ["ignore", "pipe", "pipe"], maxBuffer: 1 << 28 };
    try {
      return JSON.parse(execFileSync(TENON, ["-C", this.root, "--json", ...args], options));
    } catch (error) {
      return JSON.parse(error.stdout);
    }
  }

  /** As `tenon`, for a command that calls a server in this process. */
  tenonAsync(...args) {
    const command = ["-C", this.root, "--json", ...args];
    return new Promise((resolve) => execFile(TENON, command, { env: this.env }, (_, output) => resolve(output))).then(JSON.parse);
  }

  /** Starts the studio, at the port that it had before if it had one. */
  async serve(args = ["--no-open"], env = {}) {
    const listen = this.url ? new URL(this.url).port : "0";
    const command = ["-C", this.root, "--json", "studio", "--listen", listen, "--grace", "0", ...args];
    this.server = spawn(TENON, command, { env: { ...this.env, ...env }, stdio: ["pipe", "pipe", "pipe"] });
    let complaints = "";
    this.server.stderr.on("data", (text) => (complaints += text));
    this.lines = createInterface(this.server.stdout)[Symbol.asyncIterator]();
    const { value = assert.fail(complaints) } = await this.lines.next();
    return Object.assign(this, JSON.parse(value));
  }

  /** A request of the operator's to the API. */
  async api(method, path, body) {
    const headers = { authorization: `Bearer ${this.token}`, "content-type": "application/json" };
    const response = await fetch(`${this.url}/api/${path}`, { method, headers, body: JSON.stringify(body) });
    return { status: response.status, text: await response.text() };
  }

  async newLink() {
    this.server.stdin.write("\n");
    return JSON.parse((await this.lines.next()).value).link;
  }

  async stop() {
    if (this.server?.exitCode === null && this.server.kill("SIGKILL")) await once(this.server, "exit");
    this.server = undefined;
  }

  async close() {
    await this.stop();
    rmSync(this.scratch, { recursive: true, force: true });
  }
}

/** A laptop's browser, with an empty profile. `faults` gathers what no page may ever do. */
export async function newPage(project, { browser = "chromium", ...options } = {}) {
  const context = await (await (launched[browser] ??= LAUNCHERS[browser]())).newContext({ viewport: { width: 1366, height: 768 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const [page, faults] = [await context.newPage(), []];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => /Content.Security.Policy|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => request.url().replace(/^blob:/, "").startsWith(project.url) || faults.push(request.url()));
  if (process.env.TENON_STUDIO_BUNDLE) await serveBundle(context, process.env.TENON_STUDIO_BUNDLE);
  return { page, faults };
}

/** Puts the files of `node bundle.js FOLDER` in place of the binary's, which saves building that again. */
function serveBundle(context, folder) {
  return context.route(/:\d+\/(assets\/.*)?$/, async (route) => {
    const name = basename(new URL(route.request().url()).pathname);
    const response = name ? undefined : await route.fetch();
    await route.fulfill({ response, path: join(folder, name || "index.html") });
  });
}

/** Opens the studio on these files, signed in. The test fails if the page throws, breaks its policy or calls out. */
export async function open(test, files, path = "", options = {}) {
  const project = files instanceof Project ? files : new Project(files);
  test.after(() => project.close());
  await project.serve();
  const { page, faults } = await newPage(project, options);
  test.after(async () => {
    // In Firefox, taking a picture tries an inline style.
    const found = [...faults];
    if (process.env.TENON_STUDIO_SHOTS) await page.screenshot({ path: join(process.env.TENON_STUDIO_SHOTS, `${test.name.slice(0, 40)}.png`) });
    await page.context().close();
    assert.deepEqual(found, []);
  });
  await page.goto(project.link);
  await page.getByRole("navigation").waitFor();
  const visit = (to) => page.evaluate((hash) => (location.hash = hash), `#/${to}`);
  await visit(path);
  return { project, page, visit, ...parts(page) };
}

export function parts(page) {
  const button = (name, within = page) => within.getByRole("button", { name, exact: true });
  const node = (id) => page.getByTestId(`rf__node-${id}`);
  const middle = async (locator) => {
    const { x, y, width, height } = await locator.boundingBox();
    return [x + width / 2, y + height / 2];
  };
  return {
    button,
    node,
    tab: (name, within = page) => within.getByRole("tab", { name }).first().click(),
    field: (name, within = page.getByRole("main")) => within.getByLabel(name, { exact: true }),
    sees: (text, within = page) => within.getByText(text).first().waitFor(),
    choose: (id) => node(id).locator("header").click(),
    async menu(name) {
      await button("More").click();
      await page.getByRole("menuitem", { name }).click();
    },
    async save() {
      await page.getByText("Unsaved", { exact: true }).waitFor();
      await page.keyboard.press("Control+s");
      await page.getByText("Saved", { exact: true }).waitFor();
    },
    /** Replaces all that a code editor holds. */
    async write(label, text) {
      await page.getByRole("textbox", { name: label, exact: true }).click();
      await page.keyboard.press("Control+a");
      // Typing over a selection makes Chromium itself try an inline style, which the policy refuses.
      await page.keyboard.press("Backspace");
      await page.keyboard.insertText(text);
    },
    async drag(from, to) {
      // The view may still be gliding.
      await sleep(300);
      await from.hover();
      await page.mouse.down();
      await page.mouse.move(...(Array.isArray(to) ? to : await middle(to)), { steps: 4 });
      await page.mouse.up();
    },
    handle: (id, name) => node(id).locator(`[data-handleid="${name}"]`),
  };
}

/** The lines that only `after` has, marked `+`, and those that only `before` has, marked `-`. */
export function changedLines(before, after) {
  const only = (text, other, mark) => {
    const rest = other.split("\n");
    const isShared = (line) => rest.includes(line) && rest.splice(rest.indexOf(line), 1);
    return text.split("\n").filter((line) => !isShared(line)).map((line) => mark + line);
  };
  return [...only(before, after, "-"), ...only(after, before, "+")];
}

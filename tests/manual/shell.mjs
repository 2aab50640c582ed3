// A reader's terminal: one bash, with a home and a folder of its own, and no way off the machine.
import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";

import { REPOSITORY } from "./markdown.mjs";
import { cluster } from "./postgres.mjs";

const TARGET = path.resolve(REPOSITORY, process.env.CARGO_TARGET_DIR ?? "target");
const TOOLS = path.join(process.env.XDG_CACHE_HOME ?? path.join(os.homedir(), ".cache"), "tenon-dev");
const TENON = path.join(TARGET, "debug/tenon");

/** Any other program is not found, so a page cannot install or start something unnoticed. */
const PROGRAMS = `awk bash cat cp curl env grep jq mkdir mv openssl rm sed sh sleep tar timeout
  cc clang createdb ld npm pg_dump pg_restore wasm-ld`;
const BLOCK_TIMEOUT_MS = 240_000;

export function tenon(cwd, ...args) {
  return spawnSync(TENON, args, { cwd, env: { HOME: cwd, TENON_STORE: "local" }, encoding: "utf8" });
}

/** It goes away with the test `t`. */
export function temporaryFolder(t) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "tenon-manual-"));
  t.after(() => fs.rmSync(folder, { recursive: true, maxRetries: 5 }));
  return folder;
}

export async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export class Shell {
  #bash;
  #answers;
  #root;
  #blocks = 0;

  /** With `fetchesPackages`, npm and cargo have the developer's own way to their registries. */
  static async open(t, page, { fetchesPackages, hasPostgres }) {
    const shell = new Shell();
    t.after(() => shell.#close());
    const root = (shell.#root = temporaryFolder(t));
    const [bin, home, cwd] = ["bin", "home", "work"].map((name) => path.join(root, name));
    [bin, home, cwd].forEach((folder) => fs.mkdirSync(folder));
    for (const [name, program] of programs()) fs.symlinkSync(program, path.join(bin, name));
    fs.writeFileSync(path.join(home, ".curlrc"), "silent\nshow-error\nfail-with-body\n");

    const env = {
      ...(fetchesPackages ? toolchains() : await deadEnd(t)),
      ...(hasPostgres ? await cluster(t, await freePort()) : {}),
      PATH: bin,
      HOME: home,
      BROWSER: "sh",
      TENON_STORE: "local",
      TENON_CACHE_DIR: path.join(TARGET, "test-cache"),
      REPOSITORY,
      PAGE: page.file,
      TARGET,
      TOOLS,
      GUESTS: path.join(TARGET, "guests"),
      DEVELOPER_PATH: process.env.PATH,
    };
    // In a process group of its own, which holds all that a page leaves running.
    shell.#bash = spawn("bash", [], { cwd, env, detached: true, stdio: ["pipe", "pipe", "inherit"] });
    shell.#answers = readline.createInterface(shell.#bash.stdout)[Symbol.asyncIterator]();
    await shell.run(fs.readFileSync(path.join(import.meta.dirname, "functions.sh"), "utf8"));
    return shell;
  }

  /** The working folder, as of the last command. */
  cwd;

  /** Gives stdout and stderr together, and fails if a command does. */
  async run(script) {
    const file = path.join(this.#root, `block-${++this.#blocks}`);
    fs.writeFileSync(file, script);
    this.#bash.stdin.write(`set -eo pipefail; source '${file}' </dev/null >>'${file}.out' 2>&1; pwd\n`);
    const timer = setTimeout(() => this.#close(), BLOCK_TIMEOUT_MS);
    const answer = await this.#answers.next();
    clearTimeout(timer);
    const output = fs.readFileSync(`${file}.out`, "utf8");
    assert.ok(!answer.done, `this failed:\n${script}\nwith:\n${output}`);
    this.cwd = answer.value;
    return output;
  }

  #close() {
    try {
      process.kill(-this.#bash.pid, "SIGKILL");
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
  }
}

/** Each name and its file. */
function programs() {
  const found = execFileSync("bash", ["-c", 'type -P "$@"', "bash", ...PROGRAMS.split(/\s+/)], { encoding: "utf8" });
  // A version manager's shim would not work without the rest of the PATH.
  const python = execFileSync("python3", ["-c", "import sys; print(sys.executable, end='')"], { encoding: "utf8" });
  const named = [TENON, process.execPath, ...found.trim().split("\n")].map((file) => [path.basename(file), file]);
  return [...named, ["python3", python]];
}

/** Proxy settings under which every request for another machine fails. */
async function deadEnd(t) {
  const proxy = net.createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  t.after(() => proxy.close());
  const url = `http://127.0.0.1:${proxy.address().port}`;
  return { http_proxy: url, https_proxy: url, no_proxy: "localhost,127.0.0.1" };
}

function toolchains() {
  const home = os.homedir();
  const installed = path.join(TOOLS, "rust-wasm");
  const sysroot = fs.existsSync(installed) ? installed : `${execFileSync("rustc", ["--print", "sysroot"])}`.trim();
  const isKept = ([name]) => /_proxy$|^(ssl_|npm_|cargo_h|node_extra_|componentize_py)/i.test(name);
  return {
    RUSTC: path.join(sysroot, "bin/rustc"),
    CARGO_HOME: path.join(home, ".cargo"),
    npm_config_userconfig: path.join(home, ".npmrc"),
    npm_config_cache: path.join(home, ".npm"),
    ...Object.fromEntries(Object.entries(process.env).filter(isKept)),
  };
}

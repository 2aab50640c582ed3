// A copy of `project/` in a temporary folder, and the real binary serving it.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";

const here = import.meta.dirname;
const target = path.resolve(here, "../..", process.env.CARGO_TARGET_DIR ?? "target");
const SETTINGS = fs.readFileSync(path.join(here, "project/tenon.toml"), "utf8");

export const TENON = path.join(target, "debug/tenon");
export const OPERATOR = "the-operators-own-token";

export function bearer(token) {
  return { Authorization: `Bearer ${token}` };
}

export class Project {
  #server;

  /** It goes away with the test `t`. */
  constructor(t, settings = "") {
    this.dir = fs.mkdtempSync(path.join(os.tmpdir(), "tenon-clients-"));
    this.env = { HOME: this.dir, TENON_CACHE_DIR: path.join(target, "test-cache"), TENON_TOKEN: OPERATOR };
    fs.cpSync(path.join(here, "project"), this.dir, { recursive: true });
    fs.copyFileSync(path.join(target, "guests/probe.wasm"), path.join(this.dir, "probe.wasm"));
    this.settings(settings);
    t.after(async () => {
      await this.kill();
      fs.rmSync(this.dir, { recursive: true, maxRetries: 5 });
    });
  }

  write(file, text) {
    fs.writeFileSync(path.join(this.dir, file), text);
  }

  /** These come before the usual ones. */
  settings(text) {
    this.write("tenon.toml", `${text}\n${SETTINGS}`);
  }

  /** Runs a command with `--json`, and expects this exit status. */
  json(status, ...args) {
    const ran = spawnSync(TENON, [...args, "--json"], { cwd: this.dir, env: this.env, encoding: "utf8" });
    assert.equal(ran.status, status, ran.stdout + ran.stderr);
    return JSON.parse(ran.stdout);
  }

  /** The token is named after its scopes. */
  token(scopes, ...more) {
    return this.json(0, "token", "add", scopes.replace(",", "-"), "--scope", scopes, ...more).token;
  }

  /** After `kill`, it takes the same address again. */
  async serve() {
    const args = ["serve", "--json", "--listen", this.url ? new URL(this.url).host : "0"];
    this.#server = spawn(TENON, args, { cwd: this.dir, env: this.env, stdio: ["ignore", "pipe", "inherit"] });
    const [line] = await once(readline.createInterface(this.#server.stdout), "line");
    this.url = JSON.parse(line).url;
    return this;
  }

  async kill() {
    if (this.#server?.kill("SIGKILL")) await once(this.#server, "exit");
  }

  /** A request by the operator, which is a POST if it has a body. */
  async api(route, body) {
    const sent = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
    const response = await fetch(`${this.url}/api/${route}`, { headers: bearer(OPERATOR), ...sent });
    return { ...(await response.json()), http: response.status };
  }

  /** What the model has been told and has said in a thread, as `ROLE: TEXT`. */
  transcript(thread) {
    const turns = this.json(0, "transcript", thread).flatMap((conversation) => conversation.turns);
    return turns.flatMap((turn) => turn.messages).map(({ role, text }) => `${role}: ${text}`);
  }

  runs() {
    return this.json(0, "runs", "list");
  }
}

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { Project, REPOSITORY, TENON } from "./support.mjs";

test("without Node the crate still builds, and says what to install, but is not packaged", (t) => {
  const crate = join(REPOSITORY, "host/studio");
  const main = 'fn main() { eprintln!("{}", tenon_studio::Page::built().err().unwrap()) }';
  const project = new Project({ "main.rs": main });
  t.after(() => project.close());
  const options = { cwd: project.root, env: { ...process.env, OUT_DIR: project.root }, encoding: "utf8" };
  const rustc = (...args) => execFileSync("rustc", ["--edition=2024", ...args], options);

  rustc(join(crate, "build.rs"));
  const said = execFileSync(join(project.root, "build"), { ...options, cwd: crate, env: { OUT_DIR: project.root, PATH: project.root } });
  assert.match(said, /cargo::warning=.*without its studio/);
  rustc(join(crate, "src/lib.rs"), "--crate-type=lib", "--crate-name=tenon_studio");
  rustc("main.rs", "--extern=tenon_studio=libtenon_studio.rlib");
  const check = (binary) => spawnSync(join(REPOSITORY, "scripts/has-studio"), [binary], options);
  const { status, stderr } = check("./main");
  assert.match(stderr, /install Node\.js 20 or later, with npm, and build Tenon again/);
  assert.deepEqual([status, check(TENON).status], [1, 0]);
});

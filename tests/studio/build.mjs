import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { Project, REPOSITORY } from "./support.mjs";

test("without Node the crate still builds, and says what to install", (t) => {
  const crate = join(REPOSITORY, "host/studio");
  const main = 'fn main() { print!("{}", tenon_studio::Page::built().err().unwrap()) }';
  const project = new Project({ "main.rs": main });
  t.after(() => project.close());
  const options = { cwd: project.root, env: { ...process.env, OUT_DIR: project.root }, encoding: "utf8" };
  const rustc = (...args) => execFileSync("rustc", ["--edition=2024", ...args], options);

  rustc(join(crate, "build.rs"));
  const said = execFileSync(join(project.root, "build"), { ...options, cwd: crate, env: { OUT_DIR: project.root, PATH: project.root } });
  assert.match(said, /cargo::warning=.*without its studio/);
  rustc(join(crate, "src/lib.rs"), "--crate-type=lib", "--crate-name=tenon_studio");
  rustc("main.rs", "--extern=tenon_studio=libtenon_studio.rlib");
  assert.match(execFileSync("./main", options), /install Node\.js 20 or later, with npm, and build Tenon again/);
});

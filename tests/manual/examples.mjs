// Following a page from top to bottom, as its reader would.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import { assertParses } from "./commands.mjs";
import { Shell, freePort, temporaryFolder, tenon } from "./shell.mjs";

const DEFINITION = /^(workflows|agents|tools|nodes|schemas|apis)\//;
/** No proxy stops a database's client, or a server on every interface. */
const LEAVES_THE_MACHINE = /postgres(ql)?:\/\/|0\.0\.0\.0|\[::\]/;
const SERVER = /^(.*\btenon (?:-C \S+ )?(?:serve|studio)\b[^&#\n]*).*$/gm;

/** `terms` is the page's entry in pages.mjs. */
export async function follow(t, page, terms) {
  const { given = "", before = {}, after = "", standIns = {}, notRun = {} } = terms;
  const starting = (table, block) => Object.keys(table).find((start) => block.title.startsWith(start));
  for (const start of Object.keys({ ...before, ...notRun })) {
    assert.ok(page.blocks.some((block) => block.title.startsWith(start)), `no block begins with: ${start}`);
  }
  for (const text of Object.keys(standIns)) {
    assert.ok(page.blocks.some((block) => block.text.includes(text)), `no block holds: ${text}`);
  }

  const shell = await Shell.open(t, page, terms);
  const onFreePorts = await portChanger();
  const withStandIns = (text) => Object.entries(standIns).reduce((all, [from, to]) => all.split(from).join(to), text);
  const run = (script) => shell.run(onFreePorts(executable(script)));
  await run(withStandIns(given));

  const written = new Set();
  let output;
  for (const block of page.blocks) {
    const unrunnable = starting(notRun, block);
    if (unrunnable) {
      assertParses(shell.cwd, block.text);
      await t.test(unrunnable, { skip: notRun[unrunnable] });
      output = undefined;
      continue;
    }
    await run(before[starting(before, block)] ?? "");
    const text = onFreePorts(withStandIns(block.text));
    assert.doesNotMatch(block.language ?? "", /^(bash|console|shell|zsh|yml)$/, "mark it `sh` or `yaml`");
    if (block.language === "json") JSON.parse(text);
    if (block.language === "toml") assertSettingsLoad(t, text);
    if (block.language === "yaml") assert.ok(block.file, `begin this block with its path:\n${text}`);
    if (block.language === "text" && output !== undefined) assertShown(output, text);
    if (block.file) {
      // A file may name one that the page gives later, but is checked before it is replaced.
      if (written.has(block.file)) await assertSound(shell, written);
      const file = path.join(shell.cwd, block.file);
      fs.mkdirSync(path.dirname(file), { recursive: true });
      fs.writeFileSync(file, block.isAppended ? `\n${text}` : text, { flag: block.isAppended ? "a" : "w" });
      if (block.language === "yaml" && !/^(tests|evals)\//.test(block.file)) {
        assert.match(block.file, DEFINITION, "this is no definition");
      }
      if (DEFINITION.test(block.file)) written.add(block.file);
    }
    if (block.language === "sh") await assertSound(shell, written);
    output = block.language === "sh" ? await run(withStandIns(block.text)) : undefined;
  }
  await assertSound(shell, written);
  await run(after);
}

/** A server is given its port, put in the background and waited for. */
function executable(script) {
  assert.doesNotMatch(script, LEAVES_THE_MACHINE, `give this a stand-in, or list it as not run:\n${script}`);
  const serving = (_, command) => {
    const port = command.match(/--listen \S*?(\d+)(\s|$)/)?.[1];
    return `${command} ${port ? "" : "--listen 7410"} & wait_until listening ${port ?? 7410}`;
  };
  return script.replace(/^(.*)# exits with (\d+)$/gm, "exits_with $2 $1").replace(SERVER, serving);
}

async function portChanger() {
  const ports = await Promise.all(Array.from({ length: 10 }, freePort));
  return (text) => text.replace(/\b741(\d)\b/g, (_, last) => ports[last]);
}

async function assertSound(shell, files) {
  if (files.size === 0) return;
  const { problems } = JSON.parse(await shell.run("tenon check --json 2>/dev/null || true"));
  const isUngranted = (problem) => problem.severity === "warning" && problem.help.includes("[grants.");
  const counts = (problem) => problem.severity === "error" || (files.has(problem.file) && !isUngranted(problem));
  assert.deepEqual(problems.filter(counts), []);
  files.clear();
}

/** Looking for a workflow reads the settings, and starts nothing that they name. */
function assertSettingsLoad(t, text) {
  const folder = temporaryFolder(t);
  fs.writeFileSync(path.join(folder, "tenon.toml"), text);
  assert.match(tenon(folder, "run", "absent").stderr, /^error: there is no workflow `absent`/);
}

function assertShown(output, shown) {
  const pattern = (line) => line.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll("…", ".*");
  const lines = shown.trimEnd().split("\n").map((line) => `^${pattern(line)}$`);
  assert.match(output, new RegExp(lines.join("[^]*?"), "m"));
}

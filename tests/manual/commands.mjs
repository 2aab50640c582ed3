// Checking commands against the real parser, without running them.
import assert from "node:assert/strict";

import { parse } from "shell-quote";

import { tenon } from "./shell.mjs";

/** `--help` ends the program once all that stands before it has been parsed. */
export function assertParses(cwd, script) {
  for (const args of commandsIn(script)) {
    const { status, stderr } = tenon(cwd, ...args, "--help");
    // A placeholder such as ADDR is no value, and a sentence may name an option without one.
    const isPlaceholder = /^error: (invalid value '[^a-z]+'|a value is required)/.test(stderr);
    assert.ok(status === 0 || isPlaceholder, `tenon ${args.join(" ")}\n${stderr}`);
  }
}

function commandsIn(script) {
  const lines = script.replaceAll("\\\n", " ").replaceAll(/cargo run( --\w+)* --(?= )/g, "tenon").split("\n");
  const commands = [[]];
  for (const word of lines.flatMap((line) => [...parse(line, () => "VALUE"), { op: "newline" }])) {
    if (typeof word === "string" || word.op === "glob") commands.at(-1).push(word.pattern ?? word);
    else commands.push([]);
  }
  const afterVariables = (words) => words.slice(words.findIndex((word) => !/^\w+=/.test(word)));
  return commands.map(afterVariables).flatMap(([program, ...args]) => (program === "tenon" ? [args] : []));
}

// docs/reference.md lists what the binary takes.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import { REPOSITORY } from "./markdown.mjs";
import { temporaryFolder, tenon } from "./shell.mjs";

/** Tenon sets these for its own child processes and tests. */
const INTERNAL = /^TENON_(IS_|TEST_)/;

const quoted = (text) => [...text.matchAll(/`(.*?)`/g)].map(([, name]) => name);

export function assertSettingsListed(t, page) {
  const folder = temporaryFolder(t);
  const assertKeys = (table, listed) => {
    fs.writeFileSync(path.join(folder, "tenon.toml"), `${table}\nno_such_key_at_all = 1`);
    const [{ help }] = JSON.parse(tenon(folder, "check", "--json").stdout).problems;
    // A long list is cut short.
    const count = quoted(help).length + Number(help.match(/and (\d+) more/)?.[1] ?? 0);
    assert.deepEqual(quoted(help).filter((key) => !listed.has(key)), [], `keys of ${table || "the file"} are missing`);
    assert.equal(listed.size, count, `${table} has ${help}`);
  };

  const [tables, top] = [new Map(), new Set()];
  for (const [names, keys] of page.rows.filter(([names]) => /^`[[a-z]/.test(names))) {
    for (const name of quoted(names)) {
      top.add(name.match(/\w+/)[0]);
      // The keys of a connection depend on its type.
      const table = [name, ...(names.match(/type = "\w+"/) ?? [])].join("\n");
      if (name.startsWith("[")) tables.set(table, new Set([...(tables.get(table) ?? []), ...quoted(keys)]));
    }
  }
  assertKeys("", top);
  // The first has no keys of its own, and the parser offers the second all those of [limits].
  ["[signers]", "[limits.NAME]"].forEach((table) => tables.delete(table));
  tables.forEach((keys, table) => assertKeys(table, keys));
}

export function assertVariablesListed(page) {
  const host = path.join(REPOSITORY, "host");
  const sources = fs.readdirSync(host).flatMap((crate) => {
    const folder = path.join(host, crate, "src");
    const files = fs.readdirSync(folder, { recursive: true }).filter((file) => file.endsWith(".rs"));
    return files.map((file) => fs.readFileSync(path.join(folder, file), "utf8"));
  });
  const read = new Set(sources.join().match(/(?<!env!\(")(?<=")TENON_[A-Z_]+(?=")/g));
  const listed = page.spans.filter((span) => span.startsWith("TENON_"));
  assert.deepEqual(listed.sort(), [...read].filter((name) => !INTERNAL.test(name)).sort());
}

// One process, so that all tests share one browser. The arguments name the files to run, and the default is all.
import { readdirSync } from "node:fs";
import { after } from "node:test";
import { closeBrowser } from "./support.mjs";

const chosen = process.argv.slice(2);
const all = readdirSync(import.meta.dirname).flatMap((file) => /^(.*)\.test\.mjs$/.exec(file)?.[1] ?? []);
for (const name of chosen.length > 0 ? chosen : all) await import(`./${name}.test.mjs`);

after(closeBrowser);

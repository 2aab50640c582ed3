// Turns what a guest has thrown into a message with the author's file and line.

import { bundle } from "./bundle.js";
import { inspect } from "./console.js";
import { toText } from "./core.js";
import { importsOf, modules } from "./modules.js";

/** Hints for the commonest mistakes. */
const REMEDIES = new Map([
  ["ReferenceError: require is not defined", "write the module's name as a literal, as in `require(\"zod\")`"],
  ["TypeError: cannot convert BigInt to number", "an integer past 2^53 is a BigInt: compute with others, as in `id + 1n`, or round it with `Number(id)`"],
]);

/** `lines` is the line map of a translated body: each line and column at which the author's line changes, and that line. */
export const bodyText = { lines: [], source: "", isCompiled: false };

function mapLine(lines, line, column) {
  return (lines.findLast(([from, start]) => from < line || (from === line && start <= column)) ?? lines[0])?.[2] ?? line;
}

/** The frames of an error's stack, innermost first. A frame without `module` is in the body or the plugin. */
function framesOf(thrown) {
  // JSON.parse reports a place in its own text under the same file name, as a frame without a function.
  const isCode = (frame) => frame.includes("(") || (!bodyText.isCompiled && !String(thrown.stack).includes("at parse ("));
  return (thrown instanceof Error ? String(thrown.stack).split("\n").filter(isCode) : []).flatMap((frame) => {
    const [, line, column = Infinity] = frame.match(/<input>:(\d+)(?::(\d+))?/) ?? [];
    if (!line) return [];
    if (line > modules.lineCount) return [{ line: line - modules.lineCount, column }];
    const module = modules.list.findLast(({ start }) => start <= line);
    // A module's first line holds its imports, whose own lines `importsOf` has.
    return module && line > module.start ? [{ module, line: mapLine(module.lines, line - module.start, column) }] : [];
  });
}

function describe(thrown) {
  if (!(thrown instanceof Error)) return inspect(thrown);
  if (/^Error resolving module/.test(thrown.message)) return "a module's name must be a literal, as in `import(\"zod\")`";
  const said = thrown.name === "Error" || thrown.kind ? thrown.message : String(thrown);
  return REMEDIES.has(said) ? `${said}; ${REMEDIES.get(said)}` : said;
}

/** The message, with the innermost place in an imported file of the author's, and the line of the body. */
export function explain(thrown) {
  let message = describe(thrown);
  const [frames, imports] = [framesOf(thrown), importsOf(thrown)];
  if (bundle.places) {
    // Input that does not fit is the caller's mistake, and a line of the plugin would not help them.
    const place = thrown?.kind !== "invalid_input" && frames.map((frame) => !frame.module && bundle.places[frame.line]).find(Boolean);
    return toText(place ? `${place}: ${message}` : message);
  }
  const inPackage = frames.find(({ module }) => module?.package);
  if (inPackage && imports.some(({ target }) => target.package) && thrown.code !== "MODULE_NOT_FOUND") {
    const { module, line } = inPackage;
    message = `the package \`${module.package}\` fails as it is loaded, at ${module.path}:${line}: ${message}`;
  }
  const places = [...frames, ...imports.map(({ importer, request }) => ({ module: importer, line: request.line }))];
  const own = places.find(({ module }) => module?.path && !module.package && !module.isBuiltIn);
  if (own) message = `${own.module.path}:${own.line}: ${message}`;
  const inBody = frames.find(({ module }) => !module);
  const line = imports.find(({ importer }) => !importer.path)?.request.line ??
    (inBody && mapLine(bodyText.lines, Math.max(1, Math.min(inBody.line - 1, bodyText.source.trimEnd().split("\n").length)), inBody.column));
  // After an `await` within a package, the stack has none of the author's frames.
  if (inPackage && !own && !line) message = `${inPackage.module.path}:${inPackage.line}: ${message}`;
  return toText(line ? `${message}\n    at line ${line}` : message);
}

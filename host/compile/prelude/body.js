// Compiles a body's text into a function.

import { bodyText } from "./explain.js";
import { exposeLoader, modules } from "./modules.js";

const evaluate = eval;
const sourceOf = Function.prototype.call.bind(Function.prototype.toString);

/** All evaluated text has one file name, so a frame's line must tell the modules from what follows them. */
export function afterModules(text) {
  return "\n".repeat(modules.lineCount) + text;
}

export function compileBody(source, { header, lines, requests }, isAsync) {
  Object.assign(bodyText, { lines, source, isCompiled: false });
  const text = `${isAsync ? "async " : ""}function () {${header}\n${source.startsWith("#!") ? `//${source}` : source}\n}`;
  let compiled;
  try {
    compiled = evaluate(afterModules(`(${text})`));
  } catch (thrown) {
    // An error past the body's last line is in the wrapper that was put around the body.
    if (String(thrown?.stack).match(/<input>:(\d+)/)?.[1] - modules.lineCount > source.split("\n").length + 1) {
      thrown.message = "the body ends before a bracket, a string or a statement does";
    }
    throw thrown;
  }
  if (typeof compiled !== "function" || sourceOf(compiled) !== text) {
    throw new SyntaxError("the body has a `}` that closes its own function");
  }
  if (requests.length || source.includes("__tenon")) exposeLoader(requests);
  bodyText.isCompiled = true;
  return compiled;
}

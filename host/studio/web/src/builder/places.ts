/** The files and lines that the host's messages name, as places in the editor. */
import { isScalar, parseDocument, Scalar } from "yaml";
import type { Problem } from "../api/types";

const FILE_AND_LINE = /([^\s:`()]+):(\d+)/g;
const LINE_OF_BODY = / \(line (\d+) of the body\)$/;

/** The lines of a definition that its body stands on. Only in a block are they the body's own. */
export function bodyLines(text: string, path: string[]) {
  const body = parseDocument(text).getIn(path, true);
  if (!isScalar(body) || !body.range) return undefined;
  const lineAt = (offset: number) => text.slice(0, offset).split("\n").length;
  const [first, last] = [lineAt(body.range[0]), lineAt(body.range[1] - 1)];
  const indent = /\n( *)\S/.exec(text.slice(body.range[0]))?.[1]?.length ?? 0;
  return { first, last, indent, isBlock: body.type === Scalar.BLOCK_LITERAL };
}

/** The failure of a call, on the editor's line. `file` holds the body, after `linesAbove` other lines. */
export function failureInBody(failure: string, file: string, linesAbove: number | undefined): Problem | undefined {
  const found = failure.startsWith(`${file}:`) && /^(\d+): (.*)$/s.exec(failure.slice(file.length + 1));
  if (!found) return undefined;
  const [, inFile, message = ""] = found;
  const counted = linesAbove === undefined ? 1 : Number(inFile) - linesAbove;
  const line = Math.max(Number(LINE_OF_BODY.exec(message)?.[1] ?? counted), 1);
  return { file, line, column: 0, severity: "error", message: message.replace(LINE_OF_BODY, ""), help: "" };
}

/** A problem with an import, moved to the line that its message names in one of `modules`. */
export function inModule(problem: Problem, modules: readonly string[]): Problem | undefined {
  for (const [, file = "", line] of problem.message.matchAll(FILE_AND_LINE)) {
    if (modules.includes(file)) return { ...problem, file, line: Number(line), column: 0 };
  }
  return undefined;
}

/** The path of the file that would mend an import in `importer`. */
export function missingModule({ message }: Problem, importer: string): string | undefined {
  const python = /cannot import `(\w+)`/.exec(message)?.[1];
  if (python) return `lib/${python}.py`;
  const wanted = /there is no file `([^`]+)` to import/.exec(message)?.[1];
  if (!wanted) return undefined;
  const parts = importer.split("/").slice(0, -1);
  for (const part of wanted.split("/")) {
    if (part === "..") parts.pop();
    else if (part !== ".") parts.push(part);
  }
  return parts.join("/") + (/\.\w+$/.test(wanted) ? "" : ".js");
}

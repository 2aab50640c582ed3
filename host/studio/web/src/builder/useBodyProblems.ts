/** The problems of a tool or a node, with those of its body on the body's own lines. */
import { useMemo } from "react";
import { isScalar, parseDocument, Scalar } from "yaml";
import type { Problem } from "../api/types";
import type { OpenFile } from "../document/OpenFile";
import { useCheck } from "../document/useFile";
import type { Fields } from "../json";
import { bodyPath, languageOf } from "./body";

/** The lines of a definition that its body stands on. Only in a block are they the body's own. */
function bodyLines(text: string, path: string[]) {
  const body = parseDocument(text).getIn(path, true);
  if (!isScalar(body) || !body.range) return undefined;
  const lineAt = (offset: number) => text.slice(0, offset).split("\n").length;
  const [first, last] = [lineAt(body.range[0]), lineAt(body.range[1] - 1)];
  const indent = /\n( *)\S/.exec(text.slice(body.range[0]))?.[1]?.length ?? 0;
  return { first, last, indent, isBlock: body.type === Scalar.BLOCK_LITERAL };
}

function split(problems: Problem[], file: string, text: string, definition: Fields = {}) {
  const lines = bodyLines(text, bodyPath(definition));
  const isInBody = (problem: Problem) =>
    !!lines && problem.file === file && problem.line >= lines.first && problem.line <= lines.last;
  const moved = (problem: Problem) => ({
    ...problem,
    line: Math.max(problem.line - (lines?.first ?? 0), 1),
    column: problem.column - (lines?.indent ?? 0),
  });
  return {
    inBody: problems.filter(isInBody).map(moved),
    others: problems.filter((problem) => !isInBody(problem)),
    isBlock: lines?.isBlock,
  };
}

export function useBodyProblems(file: OpenFile, source: OpenFile | undefined, body: string | undefined) {
  const [{ kind }, path] = [file.address, file.state.get().base.file];
  const checked = useCheck(file.address, path, file.draft);
  const { value } = file.draft;
  const own = useMemo(
    () => split(checked.problems, path, checked.text, value),
    [checked.problems, checked.text, path, value],
  );

  // A body in JSON or in a file of its own is checked in a YAML block, in a definition that is never saved.
  const language = languageOf(value ?? {});
  const isApart = body !== undefined && (!!source || own.isBlock === false);
  const standIn = useMemo(
    () =>
      isApart
        ? { text: `language: ${JSON.stringify(language)}\nbody: |2\n  ${body.replaceAll("\n", "\n  ")}\n` }
        : undefined,
    [isApart, language, body],
  );
  const apart = useCheck({ kind, name: "unsaved_body" }, "unsaved_body.yaml", standIn);
  const inStandIn = useMemo(
    () => split(apart.problems, `${kind}/unsaved_body.yaml`, apart.text).inBody,
    [apart.problems, apart.text, kind],
  );

  const sourceFile = source?.state.get().base.file;
  return {
    all: checked.problems,
    inBody: isApart ? inStandIn : own.inBody,
    others: own.others.filter((problem) => problem.file !== sourceFile),
  };
}

/** The problems of a tool or a node, with those of its body on the body's own lines. */
import { useMemo } from "react";
import type { Problem } from "../api/types";
import type { OpenFile } from "../document/OpenFile";
import { useCheck } from "../document/useFile";
import type { Fields } from "../json";
import { bodyPath, languageOf } from "./body";
import { bodyLines, missingModule } from "./places";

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
  const inSource = checked.problems.filter((problem) => problem.file === sourceFile);
  // The stand-in lies in another folder than the source may, so only the saved source shows which imports are missing.
  const isMissingImport = (problem: Problem) => !!missingModule(problem, "");
  const inEditedSource = [
    ...inStandIn.filter((problem) => !isMissingImport(problem)),
    ...inSource.filter(isMissingImport),
  ];
  return {
    all: checked.problems,
    inBody: source ? (source.isDirty ? inEditedSource : inSource) : isApart ? inStandIn : own.inBody,
    others: own.others.filter((problem) => problem.file !== sourceFile),
  };
}

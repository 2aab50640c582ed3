import type { ReactNode } from "react";
import type { Problem } from "../api/types";
import { link } from "../app/route";
import { Icon } from "./Icon";
import { TONE_ICONS } from "./Notice";
import { asSentence, Prose } from "./text";

export const hasErrors = (problems: readonly Problem[]): boolean =>
  problems.some(({ severity }) => severity === "error");
export const sentenceOf = ({ message, help }: Problem): string => asSentence(help ? `${message}; ${help}` : message);

interface Props {
  problems: readonly Problem[];
  onOpen?: (problem: Problem) => void;
  placeOf?: (problem: Problem) => string;
  /** A way to mend the problem, if there is one. */
  actionOf?: (problem: Problem) => ReactNode;
}

const placeInFile = ({ file, line }: Problem) => (line ? `${file}:${line}` : file);

const lacksPackage = (problem: Problem) => sentenceOf(problem).includes("`tenon install");

export function ProblemList({ problems, onOpen, placeOf = placeInFile, actionOf }: Props) {
  if (problems.length === 0) return null;
  return (
    <ul className="problems" aria-label="Problems">
      {problems.map((problem, index) => (
        <li key={index} data-tone={problem.severity}>
          <button type="button" disabled={!onOpen} onClick={() => onOpen?.(problem)}>
            <Icon name={TONE_ICONS[problem.severity]} />
            <span className="grow">
              <Prose text={sentenceOf(problem)} />
              <small>{placeOf(problem)}</small>
            </span>
          </button>
          {actionOf?.(problem)}
          {lacksPackage(problem) && (
            <a className="button" href={link("settings", "packages")}>
              Install a package
            </a>
          )}
        </li>
      ))}
    </ul>
  );
}

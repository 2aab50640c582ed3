import type { Problem } from "../api/types";
import { capitalized } from "../format";
import { Icon } from "./Icon";
import { TONE_ICONS } from "./Notice";
import { Prose } from "./text";

export const hasErrors = (problems: readonly Problem[]): boolean =>
  problems.some(({ severity }) => severity === "error");
export const sentenceOf = ({ message, help }: Problem): string => capitalized(help ? `${message}; ${help}` : message);

interface Props {
  problems: readonly Problem[];
  onOpen?: (problem: Problem) => void;
  placeOf?: (problem: Problem) => string;
}

const placeInFile = ({ file, line }: Problem) => (line ? `${file}:${line}` : file);

export function ProblemList({ problems, onOpen, placeOf = placeInFile }: Props) {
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
        </li>
      ))}
    </ul>
  );
}

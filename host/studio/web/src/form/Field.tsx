import { useId, type ReactNode } from "react";
import type { Problem } from "../api/types";
import { sentenceOf } from "../ui/ProblemList";
import { Prose } from "../ui/text";

interface Props {
  label: string;
  help?: string;
  isRequired?: boolean;
  /** The control stands beside the label. */
  isInline?: boolean;
  problems?: readonly Problem[];
  /** Gets the id that the control must have. */
  children: (id: string) => ReactNode;
}

export function Field({ label, help, isRequired, isInline, problems = [], children }: Props) {
  const id = useId();
  return (
    <div className="field" data-inline={isInline} data-tone={problems[0]?.severity}>
      <label id={`${id}-label`} htmlFor={id} data-required={isRequired}>
        {label}
      </label>
      {children(id)}
      {help && (
        <small>
          <Prose text={help} />
        </small>
      )}
      {problems.map((problem, index) => (
        <small key={index} className="toned" data-tone={problem.severity}>
          <Prose text={sentenceOf(problem)} />
        </small>
      ))}
    </div>
  );
}

import { link } from "../app/route";
import { ChangedLines } from "../document/ChangedLines";
import { count } from "../format";
import { Notice } from "../ui/Notice";
import { Prose } from "../ui/text";
import type { Plan } from "./api";

const MOST_RUNS = 5;

/** What a refactoring would change, and what it leaves to the person. */
export function PlanView({ plan, isDeletion }: { plan: Plan; isDeletion: boolean }) {
  const { files, mentions, notes, runs } = plan;
  const heading = isDeletion ? "These depend on it" : "These are not changed, so check them";
  return (
    <div className="stack plan" role="region" aria-label="Plan">
      {mentions.length > 0 && (
        <Notice tone="warning">
          <strong>{heading}</strong>
          <ul aria-label={heading}>
            {mentions.map(({ file, line, text, reason }) => (
              <li key={`${file}:${line}`}>
                <code>{`${file}:${line}`}</code> <Prose text={reason} />
                <small className="mono">{text}</small>
              </li>
            ))}
          </ul>
        </Notice>
      )}
      {isDeletion && mentions.length === 0 && <p className="muted">No file of the project refers to it.</p>}
      {runs.length > 0 && (
        <Notice tone={plan.needs_force || isDeletion ? "warning" : "info"}>
          The name is in the definitions of {count(runs.length, "unfinished run")}. A run keeps its own copy of those,
          but looks up grants, limits, data and variables by name.
          <ul aria-label="Unfinished runs">
            {runs.slice(0, MOST_RUNS).map(({ run_id: id, workflow, tenant }, index) => (
              <li key={index}>
                {tenant ? `${id} of ${tenant}` : <a href={link("runs", id)}>{id}</a>} ({workflow})
              </li>
            ))}
          </ul>
        </Notice>
      )}
      {notes.map((note) => (
        <p key={note}>
          <Prose text={note} />
        </p>
      ))}
      {files.map(({ file, moved_to: movedTo, is_deleted: isDeleted, hunks }) => (
        <ChangedLines key={file} label={file} hunks={hunks}>
          {file}
          {movedTo && ` becomes ${movedTo}`}
          {isDeleted && " is deleted"}
        </ChangedLines>
      ))}
    </div>
  );
}

import { runsLink } from "./filters";
import { nameOfActor, spelt, type DetailedRun } from "./words";

/** Who started a run, with what message, and in which thread. */
export function Origin({ run }: { run: Pick<DetailedRun, "started_by" | "message" | "thread_id"> }) {
  const { started_by: by, message, thread_id: thread } = run;
  const facts = [
    ["Started by", by && nameOfActor(by)],
    ["Thread", thread && <a href={runsLink({ thread })}>{spelt(thread)}</a>],
    ["Message", message && <span className="prose">{spelt(message.replace(/\s*\n\s*/g, "\n"))}</span>],
  ] as const;
  if (facts.every(([, value]) => !value)) return null;
  return (
    <dl className="facts">
      {facts.map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

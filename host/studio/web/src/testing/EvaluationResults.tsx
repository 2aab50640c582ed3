import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import { go, useRoute } from "../app/route";
import { Choice } from "../form/controls";
import { Field } from "../form/Field";
import { count, duration } from "../format";
import { Button, IconButton } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Badge, Notice } from "../ui/Notice";
import { Empty, Loaded } from "../ui/states";
import { Prose } from "../ui/text";
import { refreshEvaluations, startEvaluation, type Progress, type Summary } from "./api";
import { Cases } from "./Cases";
import { dollars, labelOfResult, scoreText, timeOf } from "./figures";

/** The server reads each stored result whole, so this is slower than the progress. */
const POLL_RESULTS_MS = 3000;
const NO_BASELINE = "alone";

const referencesOf = ({ id, variants }: Summary) => variants.map(({ name }) => `${id}:${name}`);

export function EvaluationResults({ name, progress }: { name: string; progress?: Progress }) {
  const stored = useQuery({
    queryKey: ["project", "evaluations", name, "results", progress?.id, progress?.running],
    queryFn: () => bodyOf(api.GET("/api/evaluations/{name}/results", { params: { path: { name } } })),
    refetchInterval: progress?.running && POLL_RESULTS_MS,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  return (
    <div className="page results">
      <Loaded query={stored}>
        {({ results, unreadable, total }) => (
          <>
            {results.length > 0 ? (
              <Chosen name={name} results={results} runningId={progress?.running ? progress.id : undefined} />
            ) : (
              <Empty icon="scale" title="No results yet">
                Run the evaluation. It goes on if you close this page.
              </Empty>
            )}
            {total > results.length + unreadable.length && (
              <p className="muted">Only the newest results are offered.</p>
            )}
            {unreadable.map(({ id, message }) => (
              <Notice key={id} tone="warning" action={<DeleteResults name={name} id={id} />}>
                <Prose text={message} />
              </Notice>
            ))}
          </>
        )}
      </Loaded>
    </div>
  );
}

/** The address holds the choice, so that it survives a reload. */
function Chosen({ name, results, runningId }: { name: string; results: Summary[]; runningId?: string }) {
  const [, , , wanted = "", wantedBaseline = ""] = useRoute();
  const all = results.flatMap(referencesOf);
  const [first = "", second] = results[0] ? referencesOf(results[0]) : [];
  // At first, the newest result's second variant is compared with its first, or its only one with the result before.
  const usual = second ? [second, first] : [first, all[1]];
  const [candidate = first, baseline] = all.includes(wanted)
    ? [wanted, all.find((other) => other === wantedBaseline && other !== wanted)]
    : usual;
  const choose = (candidate = first, baseline = NO_BASELINE) => go("evaluations", name, "results", candidate, baseline);
  const summaryOf = (reference = "") => results.filter((summary) => referencesOf(summary).includes(reference));
  const shown = [...new Set([...summaryOf(baseline), ...summaryOf(candidate)])];
  return (
    <>
      <div className="columns">
        <Field label="Baseline">
          {(id) => (
            <Choice
              id={id}
              placeholder="None"
              choices={all.filter((other) => other !== candidate)}
              nameOf={labelOfResult}
              value={baseline}
              onChange={(chosen) => choose(candidate, chosen)}
            />
          )}
        </Field>
        <Field label="Result">
          {(id) => (
            <Choice
              id={id}
              choices={all}
              nameOf={labelOfResult}
              value={candidate}
              onChange={(chosen) => choose(chosen, chosen === baseline ? candidate : baseline)}
            />
          )}
        </Field>
      </div>
      {shown.map((summary) => (
        <SummaryCard key={summary.id} name={name} summary={summary} runningId={runningId} />
      ))}
      <Cases
        key={`${candidate} ${baseline}`}
        name={name}
        candidate={candidate}
        baseline={baseline}
        version={shown.flatMap(({ variants }) =>
          variants.flatMap(({ samples, errors, score }) => [samples, errors, score]),
        )}
      />
    </>
  );
}

function SummaryCard({ name, summary, runningId }: { name: string; summary: Summary; runningId?: string }) {
  const { id, cases, repeats, finished, variants, failures } = summary;
  const [isResuming, setResuming] = useState(false);
  const isRunning = id === runningId;
  const errors = variants.reduce((sum, { errors }) => sum + errors, 0);
  const resume = finished ? "Retry the errors" : "Resume";
  return (
    <article className="card" aria-label={`Evaluation of ${timeOf(id)}`}>
      <header className="row wrap padded">
        <h2>{timeOf(id)}</h2>
        <StateBadge summary={summary} isRunning={isRunning} />
        <small className="grow">
          {count(cases, "case")}, {count(repeats, "run")} of each
        </small>
        {runningId === undefined && (!finished || errors > 0 || failures.some(isUnscored)) && (
          <Button onClick={() => setResuming(true)}>{resume}</Button>
        )}
        {!isRunning && <DeleteResults name={name} id={id} />}
      </header>
      <div className="figures" tabIndex={0} role="group" aria-label="Variants">
        <table>
          <thead>
            <tr>
              {["Variant", "Score", "Errors", "Time a run", "Tokens a run", "Cost", "Judging"].map((title) => (
                <th key={title}>{title}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {variants.map((variant) => (
              <tr key={variant.name}>
                <td>{variant.name}</td>
                <td>
                  <strong>{scoreText(variant.score)}</strong>
                </td>
                <td>{variant.errors}</td>
                <td>{variant.duration_ms === null ? "–" : duration(variant.duration_ms)}</td>
                <td>{variant.tokens?.toFixed(0) ?? "–"}</td>
                <td>{dollars(variant.cost)}</td>
                <td>{dollars(variant.scoring_cost)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {!isRunning &&
        failures.map((failure) => (
          <Notice key={failure} tone="warning" isBanner>
            <Prose text={failure} />
          </Notice>
        ))}
      {isResuming && (
        <FormDialog
          title={`${resume}?`}
          action="Start"
          onSubmit={() => startEvaluation(name, { resume: id })}
          onClose={() => setResuming(false)}
        >
          <p>This runs the cases that are missing or had errors, with the project’s real models.</p>
        </FormDialog>
      )}
    </article>
  );
}

const isUnscored = (failure: string) => failure.startsWith("a scorer gave no score");

function StateBadge({ summary, isRunning }: { summary: Summary; isRunning: boolean }) {
  if (isRunning) return <Badge tone="info">Running</Badge>;
  if (!summary.finished) return <Badge tone="warning">Unfinished</Badge>;
  return summary.failures.length > 0 ? <Badge tone="error">Does not pass</Badge> : <Badge>Finished</Badge>;
}

function DeleteResults({ name, id }: { name: string; id: string }) {
  const [isAsking, setAsking] = useState(false);
  const remove = async () => {
    await api.DELETE("/api/evaluations/{name}/results/{id}", { params: { path: { name, id } } });
    await refreshEvaluations();
  };
  return (
    <>
      <IconButton icon="trash" label="Delete these results" onClick={() => setAsking(true)} />
      {isAsking && (
        <FormDialog
          title="Delete these results?"
          action="Delete"
          isDangerous
          onSubmit={remove}
          onClose={() => setAsking(false)}
        >
          <p>This deletes the scores and outputs of {timeOf(id)}, and cannot be undone.</p>
        </FormDialog>
      )}
    </>
  );
}

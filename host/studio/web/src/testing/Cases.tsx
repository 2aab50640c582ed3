/** One result case by case, alone or beside a baseline. */
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import { count, duration } from "../format";
import { Button } from "../ui/Button";
import { Badge, ErrorNotice, Notice, type Tone } from "../ui/Notice";
import { Loading } from "../ui/states";
import { Prose, Value } from "../ui/text";
import type { CaseSide, Comparison, EvaluationCase, ScoreChange } from "./api";
import { dollars, labelOfResult, scoreText, signed } from "./figures";

/** As the server gives them. */
const CASES_A_PAGE = 50;

const VERDICTS: Record<ScoreChange["verdict"], [text: string, tone?: Tone]> = {
  better: ["Better", "success"],
  worse: ["Worse", "error"],
  within_noise: ["Within noise"],
  too_few_cases: ["Too few cases to tell"],
};

interface Props {
  name: string;
  candidate: string;
  baseline?: string;
  /** The cases are read again when this changes. */
  version: unknown;
}

export function Cases({ name, candidate, baseline, version }: Props) {
  const [offset, setOffset] = useState(0);
  const params = { path: { name }, query: { candidate, baseline, offset } };
  const { data, error } = useQuery({
    queryKey: ["evaluation cases", params, version],
    queryFn: () => bodyOf(api.GET("/api/evaluations/{name}/cases", { params })),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  if (!data) return error ? <ErrorNotice error={error} /> : <Loading />;
  const { comparison, cases, total } = data;
  return (
    <>
      {comparison && <Verdicts comparison={comparison} />}
      {baseline && !comparison && <Notice tone="warning">The two share no unchanged case and scorer yet.</Notice>}
      {cases.map((row) => (
        <CaseCard key={row.case} row={row} candidate={candidate} baseline={baseline} />
      ))}
      {total > CASES_A_PAGE && (
        <div className="row end">
          <small>
            Cases {offset + 1} to {Math.min(offset + CASES_A_PAGE, total)} of {total.toLocaleString("en")}
          </small>
          <Button disabled={offset === 0} onClick={() => setOffset(offset - CASES_A_PAGE)}>
            Previous
          </Button>
          <Button disabled={offset + CASES_A_PAGE >= total} onClick={() => setOffset(offset + CASES_A_PAGE)}>
            Next
          </Button>
        </div>
      )}
    </>
  );
}

function Verdicts({ comparison }: { comparison: Comparison }) {
  const { overall, scorers, changed_cases: changed, skipped_cases: cases, skipped_scorers: others } = comparison;
  const single = Object.entries(scorers);
  const changes: [string, ScoreChange][] = [["All scorers", overall], ...(single.length > 1 ? single : [])];
  const worse = changed.filter(({ baseline, candidate }) => candidate < baseline).length;
  const skipped = [...(cases > 0 ? [count(cases, "case")] : []), ...others.map((name) => `the scorer ${name}`)];
  return (
    <section className="card" aria-label="Comparison">
      <header className="row wrap padded">
        <h2>Comparison</h2>
        <small>
          Of {count(overall.cases, "case")}, {worse} got worse and {changed.length - worse} got better.
          {skipped.length > 0 && ` Not compared, since changed or on one side only: ${skipped.join(", ")}.`}
        </small>
      </header>
      <div className="figures" tabIndex={0} role="group" aria-label="Scorers">
        <table>
          <thead>
            <tr>
              {["Scorer", "Verdict", "Change", "95% interval", "Baseline", "Result"].map((title) => (
                <th key={title}>{title}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {changes.map(([scorer, { baseline, candidate, difference, interval, verdict }], index) => (
              <tr key={index}>
                <td>{scorer}</td>
                <td>
                  <Badge tone={VERDICTS[verdict][1]}>{VERDICTS[verdict][0]}</Badge>
                </td>
                <td>{signed(difference)}</td>
                <td>{interval?.map(signed).join(" to ") ?? "–"}</td>
                <td>{scoreText(baseline)}</td>
                <td>{scoreText(candidate)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}

function CaseCard({ row, candidate, baseline }: { row: EvaluationCase; candidate: string; baseline?: string }) {
  return (
    <article className="card padded stack case" aria-label={row.label}>
      <header className="row wrap">
        <strong className="grow prose">{row.label}</strong>
        <small className="mono prose">{row.case}</small>
        {baseline && <ChangeBadge difference={row.difference} />}
      </header>
      <div className={baseline ? "columns" : undefined}>
        {baseline && <Side title="Baseline" reference={baseline} side={row.baseline} />}
        <Side title="Result" reference={candidate} side={row.candidate} />
      </div>
    </article>
  );
}

function ChangeBadge({ difference }: { difference: number | null }) {
  if (difference === null) return <Badge tone="warning">Not compared</Badge>;
  if (Number(difference) === 0) return <Badge>Same score</Badge>;
  return <Badge tone={difference < 0 ? "error" : "success"}>{signed(difference)}</Badge>;
}

function Side({ title, reference, side }: { title: string; reference: string; side: CaseSide | null }) {
  return (
    <div className="stack" role="group" aria-label={title}>
      <div className="row">
        <small className="grow clip">{labelOfResult(reference)}</small>
        <strong>{side ? scoreText(side.score) : "Not run"}</strong>
      </div>
      {side?.samples.map(({ repeat, output, scores, error, scorer_error: unscored, duration_ms: took, cost }) => (
        <div key={repeat} className="sample">
          {(!error || !!output) && <Value value={output} />}
          {(error ?? unscored) && (
            <p className="toned" data-tone="error">
              <Prose text={error ?? unscored ?? ""} />
            </p>
          )}
          {!error &&
            Object.entries(scores).map(([scorer, { score, reason }]) => (
              <p key={scorer} className="prose">
                <Badge tone={score < 1 ? "warning" : "success"}>
                  {scorer} {scoreText(score)}
                </Badge>{" "}
                <small>
                  <Prose text={reason ?? ""} />
                </small>
              </p>
            ))}
          <small>
            {side.samples.length > 1 && `Repeat ${repeat} · `}
            {duration(took)} · {cost === null ? "unknown cost" : dollars(cost)}
          </small>
        </div>
      ))}
    </div>
  );
}

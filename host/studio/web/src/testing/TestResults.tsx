import { duration } from "../format";
import { Button } from "../ui/Button";
import { Icon } from "../ui/Icon";
import { Notice } from "../ui/Notice";
import { Prose } from "../ui/text";
import type { CaseResult, TestReport } from "./api";

export function Totals({ report: { passed, failed, duration_ms: took } }: { report: TestReport }) {
  return (
    <Notice tone={failed > 0 ? "error" : "success"}>
      {passed} passed, {failed} failed, in {duration(took)}
    </Notice>
  );
}

export function PassedCase({ result }: { result: CaseResult }) {
  return (
    <div className="row verdict" data-tone="success">
      <Icon name="circle-check" />
      <span className="grow prose">{result.name}</span>
      <small>Passed</small>
    </div>
  );
}

export function FailedCase({ result, onOpen }: { result: CaseResult; onOpen: (line: number) => void }) {
  return (
    <article className="card padded stack" aria-label={result.name}>
      <header className="row verdict" data-tone="error">
        <Icon name="circle-x" />
        <strong className="grow prose">{result.name}</strong>
        <small>Failed</small>
      </header>
      {result.failures.map(({ line, message, diff }, index) => (
        <div key={index} className="stack">
          <div className="row wrap">
            <p className="grow failure">
              <Prose text={message} />
            </p>
            <Button look="quiet" title={result.file} onClick={() => onOpen(line || 1)}>
              {result.file.split("/").at(-1)}:{line || 1}
            </Button>
          </div>
          {diff && <Difference diff={diff} />}
        </div>
      ))}
    </article>
  );
}

function Difference({ diff }: { diff: string }) {
  return (
    <figure className="value difference" aria-label="Difference">
      <figcaption>
        <span data-mark="-">- expected</span> <span data-mark="+">+ found</span>
      </figcaption>
      <pre>
        {diff.split("\n").map((line, index) => (
          <span key={index} data-mark={line.charAt(0)}>
            {line}
          </span>
        ))}
      </pre>
    </figure>
  );
}

import { link } from "../app/route";
import { duration, moment } from "../format";
import { StatusBadge } from "./StatusBadge";
import { spelt, type DetailedRun } from "./words";

export function RunTable({ runs }: { runs: DetailedRun[] }) {
  return (
    <table className="card runs">
      <thead>
        <tr>
          <th>Workflow</th>
          <th className="w-s">Status</th>
          <th className="asking">Message</th>
          <th className="w-m">Started</th>
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <Row key={run.run_id} run={run} />
        ))}
      </tbody>
    </table>
  );
}

function Row({ run }: { run: DetailedRun }) {
  const { run_id: id, status, started_ms: started, updated_ms: updated, thread_id: thread, error } = run;
  return (
    <tr>
      <td>
        <a className="cover" href={link("runs", id)}>
          {run.workflow}
        </a>
        <small className="clip mono">{id}</small>
      </td>
      <td>
        <StatusBadge status={status} />
      </td>
      <td className="asking">
        <span className="clip">{spelt(run.message)}</span>
        {thread && <small className="clip">Thread {spelt(thread)}</small>}
        {error && (
          <small className="clip toned" data-tone="error">
            {error.message}
          </small>
        )}
      </td>
      <td className="muted">
        {moment(started)}
        {status !== "running" && (
          <small className="clip">took {updated > started ? duration(updated - started) : "< 1 ms"}</small>
        )}
      </td>
    </tr>
  );
}

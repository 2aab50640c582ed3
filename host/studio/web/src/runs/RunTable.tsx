import type { RunSummary } from "../api/types";
import { link } from "../app/route";
import { duration, moment } from "../format";
import { StatusBadge } from "./StatusBadge";

export function RunTable({ runs }: { runs: RunSummary[] }) {
  return (
    <table className="card">
      <thead>
        <tr>
          <th>Workflow</th>
          <th className="w-s">Status</th>
          <th className="w-m">Started</th>
          <th className="w-s">Took</th>
          <th>Run</th>
        </tr>
      </thead>
      <tbody>
        {runs.map(({ run_id: id, workflow, status, started_ms: started, updated_ms: updated }) => (
          <tr key={id}>
            <td>
              <a className="cover" href={link("runs", id)}>
                {workflow}
              </a>
            </td>
            <td>
              <StatusBadge status={status} />
            </td>
            <td className="muted">{moment(started)}</td>
            <td className="muted">
              {status !== "running" && (updated > started ? duration(updated - started) : "< 1 ms")}
            </td>
            <td className="muted mono">{id}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

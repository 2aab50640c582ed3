import { INBOX_LIMIT, useInbox } from "../api/queries";
import { link } from "../app/route";
import { moment } from "../format";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { resumeRun } from "./LiveRun";
import { PauseCard } from "./PauseCard";

export function Inbox() {
  const inbox = useInbox();
  return (
    <Page title="Inbox" about="Questions and approvals that wait for a person.">
      <Loaded query={inbox}>
        {(runs) => (
          <div className="inbox">
            {runs.map(({ run_id: id, workflow, updated_ms: updated, pauses, unreadable }) => (
              <article key={id} className="card padded stack">
                <header className="row">
                  <h2 className="clip">{workflow}</h2>
                  <small className="grow">{moment(updated)}</small>
                  <a href={link("runs", id)}>Open the trace</a>
                </header>
                {unreadable && <Notice tone="warning">This run cannot be read: {unreadable}</Notice>}
                {pauses.map((pause) => (
                  <PauseCard key={pause.id} runId={id} pause={pause} onAnswer={(answer) => resumeRun(id, answer)} />
                ))}
              </article>
            ))}
            {runs.length === INBOX_LIMIT && <p className="muted">Older ones appear as these are answered.</p>}
          </div>
        )}
      </Loaded>
      {inbox.data?.length === 0 && (
        <Empty icon="inbox" title="Nothing is waiting">
          A run comes here at an “Ask a person” node, or when it calls a tool that needs approval.
        </Empty>
      )}
    </Page>
  );
}

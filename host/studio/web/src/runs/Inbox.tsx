import { INBOX_LIMIT, useInbox } from "../api/queries";
import type { Pause, Waiting } from "../api/types";
import { link } from "../app/route";
import { moment } from "../format";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { resumeRun } from "./LiveRun";
import { keyOf, PauseCard } from "./PauseCard";
import { usePlaces } from "./Pauses";

/** A card for each pause, so that one which a run adds does not push the others down. */
function cardsOf(run: Waiting): { key: string; run: Waiting; pause?: Pause }[] {
  if (run.pauses.length === 0) return run.unreadable ? [{ key: run.run_id, run }] : [];
  return run.pauses.map((pause) => ({ key: keyOf(run.run_id, pause), run, pause }));
}

export function Inbox() {
  const inbox = useInbox("always");
  // What an earlier visit read may have been answered since, and would keep its place.
  const runs = inbox.isFetchedAfterMount ? inbox.data : undefined;
  const cards = usePlaces((runs ?? []).flatMap(cardsOf));
  return (
    <Page title="Inbox" about="Questions and approvals that wait for a person.">
      <Loaded query={{ data: runs, error: inbox.error }}>
        {({ length }) => (
          <div className="inbox">
            {cards.map(({ key, run: { run_id: id, workflow, updated_ms: updated, unreadable }, pause, isListed }) => (
              <article key={key} className="card padded stack">
                <header className="row">
                  <h2 className="clip">{workflow}</h2>
                  <small className="grow">{moment(updated)}</small>
                  <a href={link("runs", id)}>Open the trace</a>
                </header>
                {unreadable && <Notice tone="warning">This run cannot be read: {unreadable}</Notice>}
                {pause && (
                  <PauseCard
                    runId={id}
                    pause={pause}
                    isListed={isListed}
                    onAnswer={(answer) => resumeRun(id, answer)}
                  />
                )}
              </article>
            ))}
            {length === INBOX_LIMIT && <p className="muted">Older ones appear as these are answered.</p>}
          </div>
        )}
      </Loaded>
      {runs?.length === 0 && (
        <Empty icon="inbox" title="Nothing is waiting">
          A run comes here at an “Ask a person” node, or when it calls a tool that needs approval.
        </Empty>
      )}
    </Page>
  );
}

import { useRef } from "react";
import { INBOX_LIMIT, useInbox } from "../api/queries";
import type { Pause, Waiting } from "../api/types";
import { link } from "../app/route";
import { moment } from "../format";
import { useShortcut } from "../ui/keys";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { resumeRun } from "./LiveRun";
import { Origin } from "./Origin";
import { keyOf, PauseCard } from "./PauseCard";
import { usePlaces } from "./Pauses";

/** A card for each pause, so that one which a run adds does not push the others down. */
function cardsOf(run: Waiting): { key: string; run: Waiting; pause?: Pause }[] {
  if (run.pauses.length === 0) return run.unreadable ? [{ key: run.run_id, run }] : [];
  return run.pauses.map((pause) => ({ key: keyOf(run.run_id, pause), run, pause }));
}

const deadlineOf = ({ pause }: { pause?: Pause }) => pause?.deadline_ms ?? Number.MAX_SAFE_INTEGER;

/** Focuses the nearest card that still waits, after or before the one that has the focus. */
function focusNext(list: HTMLElement | null, isBackwards: boolean): void {
  const cards = [...(list?.querySelectorAll<HTMLElement>(".pause") ?? [])];
  if (isBackwards) cards.reverse();
  const at = cards.findIndex((card) => card.closest("article")?.contains(document.activeElement));
  const next = cards.slice(at + 1).find((card) => card.dataset.ended === "false");
  next?.focus({ preventScroll: true });
  next?.closest("article")?.scrollIntoView({ block: "nearest" });
}

export function Inbox() {
  const inbox = useInbox("always");
  // What an earlier visit read may have been answered since, and would keep its place.
  const runs = inbox.isFetchedAfterMount ? inbox.data : undefined;
  const cards = usePlaces((runs ?? []).flatMap(cardsOf).sort((a, b) => deadlineOf(a) - deadlineOf(b)));
  const list = useRef<HTMLDivElement>(null);
  useShortcut("j", () => focusNext(list.current, false), { whileTyping: false });
  useShortcut("k", () => focusNext(list.current, true), { whileTyping: false });
  return (
    <Page title="Inbox" about="Questions and approvals that wait for a person. `J` and `K` go from card to card.">
      <Loaded query={{ data: runs, error: inbox.error }}>
        {({ length }) => (
          <div className="inbox" ref={list}>
            {cards.map(({ key, run, pause, isListed }) => (
              <article key={key} className="card padded stack">
                <header className="row wrap">
                  <h2 className="clip">{run.workflow}</h2>
                  <small className="spread">{moment(run.updated_ms)}</small>
                  <a href={link("runs", run.run_id)}>Open the trace</a>
                </header>
                <Origin run={run} />
                {run.unreadable && <Notice tone="warning">This run cannot be read: {run.unreadable}</Notice>}
                {pause && (
                  <PauseCard
                    runId={run.run_id}
                    pause={pause}
                    isListed={isListed}
                    onAnswer={(answer) => resumeRun(run.run_id, answer)}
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

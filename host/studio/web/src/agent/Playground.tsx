import { useEffect, useState } from "react";
import { useSession } from "../api/queries";
import type { Attachment } from "../api/types";
import { attempt } from "../attempt";
import type { OpenFile } from "../document/OpenFile";
import { Choice, JsonInput } from "../form/controls";
import { fieldsOf, getIn, textOf, type Fields } from "../json";
import { useMarkdown } from "../runs/Answer";
import { Attachments } from "../runs/Attachments";
import { LiveRun } from "../runs/LiveRun";
import { nameOfThread, unfinishedTurn, useThreadNames, type LiveTurn } from "../runs/threads";
import { Button, IconButton } from "../ui/Button";
import { useStickyEnd } from "../ui/hooks";
import { ErrorNotice } from "../ui/Notice";
import { useRemembered } from "../ui/remembered";
import { Empty } from "../ui/states";
import { useAction } from "../ui/useAction";
import { Transcript, TurnView } from "./Transcript";

interface Thread {
  id: string;
  /** When it was opened, if it had begun before. */
  reopenedAt?: number;
  turns: LiveTurn[];
}

const reopened = (id?: string | null): Thread | undefined =>
  id ? { id, reopenedAt: Date.now(), turns: [] } : undefined;

function sharedHistory(file: unknown): string {
  const agent = getIn(file, ["definition"]) ?? file;
  return textOf(getIn(agent, ["memory_config", "shared_history"]) ?? getIn(agent, ["shared_history"]));
}

/** The thread that this tab has open for an agent. A reload opens it again. */
function useOpenThread(agent: string) {
  const key = `tenon:thread ${useSession().data?.project} ${agent}`;
  const remembered = useRemembered(`agents/${agent} thread`, reopened(attempt(() => sessionStorage.getItem(key))));
  const id = remembered[0]?.id;
  useEffect(() => void attempt(() => sessionStorage.setItem(key, id ?? "")), [key, id]);
  return remembered;
}

export function Playground({ file }: { file: OpenFile }) {
  const agent = file.address.name;
  const [thread, setThread, latest] = useOpenThread(agent);
  const chatter = { agent, speaker: sharedHistory(file.draft.value) || agent };
  const names = useThreadNames(chatter);
  useMarkdown();
  const open = (id?: string) => setThread(reopened(id));
  /** A turn joins its thread only when it ends, so a second message would be answered without the first. */
  const checkLastTurnEnded = async ({ id, turns }: Thread) => {
    const unfinished = await unfinishedTurn(agent, id);
    if (!unfinished) return;
    if (latest()?.id === id && !turns.some(({ run }) => run.id === unfinished.run_id)) open(id);
    const remedy = unfinished.status === "paused" ? "answer it" : "wait for it";
    throw new Error(`the last turn has not ended, so this message was not sent; ${remedy}, or cancel its run`);
  };
  const send = async (message: string, attachments: Attachment[], state?: Fields) => {
    const before = latest();
    if (!(await file.save())) return false;
    if (before) await checkLastTurnEnded(before);
    const to = before ?? { id: `studio-${Date.now()}`, turns: [] };
    if (!latest()) setThread(to);
    const run = await LiveRun.ofChat({ agent, message, attachments, state, thread: to.id });
    // Another thread may have been opened meanwhile.
    const shown = latest();
    if (shown?.id === to.id) setThread({ ...shown, turns: [...shown.turns, { message, attachments, run }] });
    return true;
  };
  return (
    <aside className="side half" aria-label="Playground">
      <header className="toolbar">
        <h2 className="grow">Playground</h2>
        <Choice
          label="Thread"
          placeholder="New thread"
          choices={[...names.keys()]}
          nameOf={(id) => names.get(id) ?? nameOfThread(id)}
          value={thread?.id}
          onChange={open}
        />
        <IconButton icon="square-pen" label="New thread" disabled={!thread} onClick={() => open()} />
      </header>
      <div className="scroll" ref={useStickyEnd()}>
        <div className="section stack">
          {!thread && (
            <Empty icon="messages-square" title="Try this agent">
              Send it a message. Your edits are saved first, and each tool call shows here.
            </Empty>
          )}
          {thread?.reopenedAt && (
            <Transcript chatter={chatter} thread={thread.id} asOf={thread.reopenedAt} later={thread.turns} />
          )}
          {thread?.turns.map((turn) => (
            <TurnView key={turn.run.id} turn={turn} />
          ))}
        </div>
      </div>
      <Composer name={`agents/${agent}`} onSend={send} />
    </aside>
  );
}

function Composer({
  name,
  onSend,
}: {
  name: string;
  onSend: (message: string, attachments: Attachment[], state?: Fields) => Promise<boolean>;
}) {
  const [message, setMessage, typed] = useRemembered(`${name} message`, "");
  const [attachments, setAttachments] = useRemembered<Attachment[]>(`${name} files`, []);
  const [state, setState] = useRemembered<unknown>(`${name} state`, undefined);
  const [showsState, setShowsState] = useState(state !== undefined);
  const isEmpty = !message.trim() && attachments.length === 0;
  const sending = useAction({
    mutationFn: async () => {
      if (!(await onSend(message, attachments, fieldsOf(state)))) return;
      // The next message may have been begun meanwhile.
      if (typed().startsWith(message)) setMessage(typed().slice(message.length));
      setAttachments([]);
    },
  });
  const send = () => isEmpty || sending.mutate();
  return (
    <div className="composer stack">
      <ErrorNotice error={sending.error} />
      {showsState && (
        <JsonInput
          label="State"
          placeholder="The state that tools may read, as JSON"
          value={state}
          onChange={setState}
        />
      )}
      <textarea
        aria-label="Message"
        placeholder="Message. Enter sends it, and Shift Enter begins a line"
        value={message}
        onChange={(event) => setMessage(event.target.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
          event.preventDefault();
          send();
        }}
      />
      <div className="row">
        <IconButton
          icon="braces"
          label="State for tools"
          aria-pressed={showsState}
          onClick={() => setShowsState(!showsState)}
        />
        <Attachments value={attachments} onChange={setAttachments} />
        <Button icon="send-horizontal" look="primary" disabled={isEmpty} isBusy={sending.isPending} onClick={send}>
          Send
        </Button>
      </div>
    </div>
  );
}

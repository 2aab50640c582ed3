import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import type { Attachment } from "../api/types";
import type { OpenFile } from "../document/OpenFile";
import { Choice, JsonInput } from "../form/controls";
import { moment } from "../format";
import { fieldsOf, getIn, textOf, type Fields } from "../json";
import { Attachments } from "../runs/Attachments";
import { LiveRun, useProgress } from "../runs/LiveRun";
import { RunView } from "../runs/RunView";
import { Button, IconButton } from "../ui/Button";
import { useStickyEnd } from "../ui/hooks";
import { ErrorNotice } from "../ui/Notice";
import { useRemembered } from "../ui/remembered";
import { Empty } from "../ui/states";
import { useAction } from "../ui/useAction";
import { Asked, Transcript } from "./Transcript";

const MOST_THREADS = 1000;

interface Turn {
  message: string;
  attachments: Attachment[];
  run: LiveRun;
}

interface Thread {
  id: string;
  /** When it was opened, if it had begun before. */
  reopenedAt?: number;
  turns: Turn[];
}

const threadOf = (id?: string): Thread =>
  id === undefined ? { id: `studio-${Date.now()}`, turns: [] } : { id, reopenedAt: Date.now(), turns: [] };
const nameOf = (thread: string) => (/^studio-\d{13}$/.test(thread) ? moment(Number(thread.slice(7))) : thread);

function sharedHistory(file: unknown): string {
  const agent = getIn(file, ["definition"]) ?? file;
  return textOf(getIn(agent, ["memory_config", "shared_history"]) ?? getIn(agent, ["shared_history"]));
}

export function Playground({ file }: { file: OpenFile }) {
  const agent = file.address.name;
  const [thread, setThread, latest] = useRemembered<Thread | undefined>(`agents/${agent} thread`, undefined);
  const speaker = (name: string) => name === (sharedHistory(file.draft.value) || agent);
  const threads = useQuery({
    queryKey: ["runs", "threads"],
    queryFn: () => bodyOf(api.GET("/api/threads", { params: { query: { limit: MOST_THREADS } } })),
    refetchInterval: false,
  });
  const stored = (threads.data ?? []).filter(({ agents }) => agents.some(speaker)).map(({ thread_id: id }) => id);
  const open = (id?: string) => setThread(id === undefined ? undefined : threadOf(id));
  const send = async (message: string, attachments: Attachment[], state?: Fields) => {
    if (!(await file.save())) return false;
    const to = latest() ?? threadOf();
    const run = await LiveRun.ofChat({ agent, message, attachments, state, thread: to.id });
    setThread({ ...to, turns: [...to.turns, { message, attachments, run }] });
    return true;
  };
  return (
    <aside className="side half" aria-label="Playground">
      <header className="toolbar">
        <h2 className="grow">Playground</h2>
        <Choice
          label="Thread"
          placeholder="New thread"
          choices={stored.toReversed()}
          nameOf={nameOf}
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
          {thread?.reopenedAt && <Transcript thread={thread.id} asOf={thread.reopenedAt} speaker={speaker} />}
          {thread?.turns.map((turn, index) => (
            <TurnView key={index} turn={turn} />
          ))}
        </div>
      </div>
      <Composer name={`agents/${agent}`} onSend={send} />
    </aside>
  );
}

function TurnView({ turn: { message, attachments, run } }: { turn: Turn }) {
  useProgress(run);
  return (
    <>
      <Asked text={message} files={attachments} />
      <RunView run={run} isChat />
    </>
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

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
import { Empty } from "../ui/states";
import { Asked, Transcript } from "./Transcript";

const MOST_THREADS = 1000;

interface Turn {
  message: string;
  attachments: Attachment[];
  run: LiveRun;
}

const newThread = () => ({ id: `studio-${Date.now()}`, isStored: false });
const nameOf = (thread: string) => (/^studio-\d{13}$/.test(thread) ? moment(Number(thread.slice(7))) : thread);

function sharedHistory(file: unknown): string {
  const agent = getIn(file, ["definition"]) ?? file;
  return textOf(getIn(agent, ["memory_config", "shared_history"]) ?? getIn(agent, ["shared_history"]));
}

export function Playground({ file }: { file: OpenFile }) {
  const agent = file.address.name;
  const [thread, setThread] = useState(newThread);
  const [turns, setTurns] = useState<Turn[]>([]);
  const speaker = (name: string) => name === (sharedHistory(file.draft.value) || agent);
  const threads = useQuery({
    queryKey: ["runs", "threads"],
    queryFn: () => bodyOf(api.GET("/api/threads", { params: { query: { limit: MOST_THREADS } } })),
    refetchInterval: false,
  });
  const stored = (threads.data ?? []).filter(({ agents }) => agents.some(speaker)).map(({ thread_id: id }) => id);
  const open = (id?: string) => {
    setThread(id === undefined ? newThread() : { id, isStored: true });
    setTurns([]);
  };
  const send = async (message: string, attachments: Attachment[], state?: Fields) => {
    if (!(await file.save())) return false;
    const run = LiveRun.ofChat({ agent, message, attachments, state, thread: thread.id });
    setTurns((earlier) => [...earlier, { message, attachments, run }]);
    return true;
  };
  const isBegun = thread.isStored || turns.length > 0;
  return (
    <aside className="side half" aria-label="Playground">
      <header className="toolbar">
        <h2 className="grow">Playground</h2>
        <Choice
          label="Thread"
          placeholder="New thread"
          choices={stored.toReversed()}
          nameOf={nameOf}
          value={isBegun ? thread.id : undefined}
          onChange={open}
        />
        <IconButton icon="square-pen" label="New thread" disabled={!isBegun} onClick={() => open()} />
      </header>
      <div className="scroll" ref={useStickyEnd()}>
        <div className="section stack">
          {!isBegun && (
            <Empty icon="messages-square" title="Try this agent">
              Send it a message. Your edits are saved first, and each tool call shows here.
            </Empty>
          )}
          {thread.isStored && <Transcript key={thread.id} thread={thread.id} speaker={speaker} />}
          {turns.map((turn, index) => (
            <TurnView key={index} turn={turn} />
          ))}
        </div>
      </div>
      <Composer onSend={send} />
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
  onSend,
}: {
  onSend: (message: string, attachments: Attachment[], state?: Fields) => Promise<boolean>;
}) {
  const [message, setMessage] = useState("");
  const [attachments, setAttachments] = useState<Attachment[]>([]);
  const [state, setState] = useState<unknown>();
  const [showsState, setShowsState] = useState(false);
  const isEmpty = !message.trim() && attachments.length === 0;
  const send = async () => {
    if (isEmpty || !(await onSend(message, attachments, fieldsOf(state)))) return;
    setMessage("");
    setAttachments([]);
  };
  return (
    <div className="composer stack">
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
          void send();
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
        <Button icon="send-horizontal" look="primary" disabled={isEmpty} onClick={() => void send()}>
          Send
        </Button>
      </div>
    </div>
  );
}

import { useQuery } from "@tanstack/react-query";
import { link } from "../app/route";
import { fieldsOf, listOf, parseJson, textOf, type Fields } from "../json";
import { Said } from "../runs/Answer";
import { codeOf } from "../runs/calls";
import { Files } from "../runs/Files";
import { useProgress } from "../runs/LiveRun";
import { EarlierCalls } from "../runs/Program";
import { RunView } from "../runs/RunView";
import { readTurns, type Chatter, type LiveTurn, type StoredTurn } from "../runs/threads";
import { ToolCall } from "../runs/ToolCall";
import { ErrorNotice } from "../ui/Notice";

interface Props {
  chatter: Chatter;
  thread: string;
  asOf: number;
  /** The turns that this page has added since. */
  later: LiveTurn[];
}

/** What had been said in a thread when it was opened. Later turns are shown after it, so it is read only once. */
export function Transcript({ chatter, thread, asOf, later }: Props) {
  const { data = [], error } = useQuery({
    queryKey: ["transcript", thread, asOf],
    queryFn: () => readTurns(chatter, thread),
    staleTime: "static",
    gcTime: Infinity,
  });
  if (error) return <ErrorNotice error={error} />;
  return data.map((turn, index) => {
    const id = "run" in turn ? turn.run.id : turn.run_id;
    if (later.some(({ run }) => run.id === id)) return null;
    return "run" in turn ? <TurnView key={index} turn={turn} /> : <StoredTurnView key={index} turn={turn} />;
  });
}

export function TurnView({ turn: { message, attachments, run } }: { turn: LiveTurn }) {
  useProgress(run);
  return (
    <>
      <Asked text={message} files={attachments} />
      <RunView run={run} isChat />
    </>
  );
}

function Asked({ text, files }: { text: string; files: unknown }) {
  return (
    <div className="asked">
      {text}
      <Files value={files} />
    </div>
  );
}

/** A thread names a file's key `digest`. */
const filesOf = (message: Fields) =>
  listOf(message.attachments).map((file) => ({ ...fieldsOf(file), storage_key: fieldsOf(file).digest }));

function StoredTurnView({ turn: { messages, run_id: runId } }: { turn: StoredTurn }) {
  return (
    <>
      {messages.map((message, index) => (
        <Message key={index} message={message} later={messages.slice(index)} runId={runId} />
      ))}
      <Files value={messages.filter(({ role }) => role === "tool").flatMap(filesOf)} />
      {runId && (
        <footer className="row end">
          <a href={link("runs", runId)}>Open the trace</a>
        </footer>
      )}
    </>
  );
}

function Message({ message, later, runId }: { message: Fields; later: Fields[]; runId?: string }) {
  const text = textOf(message.text);
  if (message.role === "user") return <Asked text={text} files={filesOf(message)} />;
  if (message.role !== "assistant") return null;
  const calls = listOf(message.tool_calls)
    .map(fieldsOf)
    .map(({ id, name, arguments: written }) => {
      const answer = later.find((other) => other.call_id === id);
      const outcome = answer && { result: answer.text, isError: answer.is_error === true };
      return { name: textOf(name), inputs: parseJson(textOf(written)) ?? written, outcome };
    });
  return (
    <>
      {text && <Said text={text} />}
      {calls.map((call, index) => (
        <ToolCall key={index} call={call}>
          {runId && codeOf(call) !== undefined && <EarlierCalls runId={runId} inputs={call.inputs} />}
        </ToolCall>
      ))}
    </>
  );
}

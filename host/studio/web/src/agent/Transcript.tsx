import { useQuery } from "@tanstack/react-query";
import { api, bodyOf } from "../api/client";
import { fieldsOf, listOf, parseJson, textOf, type Fields } from "../json";
import { ToolCall } from "../runs/ToolCall";
import { Badge, ErrorNotice } from "../ui/Notice";

export function Asked({ text, files }: { text: string; files: unknown[] }) {
  return (
    <div className="asked">
      {text}
      {files.map((file, index) => (
        <Badge key={index} icon="paperclip">
          {textOf(fieldsOf(file).name)}
        </Badge>
      ))}
    </div>
  );
}

interface Props {
  thread: string;
  asOf: number;
  speaker: (name: string) => boolean;
}

/** What had been said in a thread when it was opened. Later turns are shown after it, so it is read only once. */
export function Transcript({ thread, asOf, speaker }: Props) {
  const { data, error } = useQuery({
    queryKey: ["transcript", thread, asOf],
    queryFn: () => bodyOf(api.GET("/api/threads/{id}", { params: { path: { id: thread } } })),
    staleTime: "static",
    gcTime: Infinity,
  });
  if (error) return <ErrorNotice error={error} />;
  const turns = data?.find(({ agent }) => speaker(agent))?.turns ?? [];
  return turns.flatMap(({ number, messages }) =>
    messages.map((message, index) => (
      <Message key={`${number} ${index}`} message={message} later={messages.slice(index)} />
    )),
  );
}

function Message({ message, later }: { message: Fields; later: Fields[] }) {
  const text = textOf(message.text);
  if (message.role === "user") return <Asked text={text} files={listOf(message.attachments)} />;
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
      {text && <p className="said">{text}</p>}
      {calls.map((call, index) => (
        <ToolCall key={index} call={call} />
      ))}
    </>
  );
}

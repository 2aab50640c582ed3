import { GrantOffer } from "../access/GrantOffer";
import type { Span, Usage } from "../api/types";
import { count, duration, labelOf, moment, usage } from "../format";
import { fieldsOf, isFields, listOf, textOf } from "../json";
import { Tile } from "../ui/Icon";
import { Disclosure, Value } from "../ui/text";
import { callOf, codeOf } from "./calls";
import { Files } from "./Files";
import { field, iconOf, tokensOf } from "./spans";
import { ProgramCalls } from "./ToolCall";
import { nameOfActor, spelt } from "./words";

const FACTS = [
  "step",
  "node_type",
  "handle",
  "attempt",
  "level",
  "error_kind",
  "pause",
  "checkpoint_hit",
  "reused",
  "cancelled",
];
const VALUES = { changes: "State changes", request: "Request", result: "Result", error: "Error", output: "Output" };

export function SpanDetail({ span, runId }: { span: Span; runId: string }) {
  const isModel = field(span, "effect") === "model";
  const isMessage = span.kind === "log" || span.kind === "failure";
  const [used, tokens] = [field(span, "usage") as Usage | undefined, tokensOf(span)];
  const cached = Number(used?.cache_read_tokens ?? (isModel && field(span, "result", "usage", "cache_read_tokens")));
  const facts: [string, unknown][] = [
    ["Took", !isMessage && (span.duration_us === null ? "It has not ended" : duration(span.duration_us / 1000))],
    ...FACTS.map((key): [string, unknown] => [labelOf(key), field(span, key)]),
    [
      "Model",
      isModel && [field(span, "result", "provider"), field(span, "result", "model")].filter(Boolean).join(" / "),
    ],
    [
      "Answered by",
      span.answers?.map(({ by, time_us: time }) => `${nameOfActor(by)}, ${moment(time / 1000)}`).join("; "),
    ],
    ["Used", used ? usage(used) : tokens > 0 && count(tokens, "token")],
    ["From the cache", cached > 0 && count(cached, "token")],
  ];
  const call = callOf(span);
  const code = call && codeOf(call);
  const values = Object.entries(VALUES).map(
    ([key, label]) => field(span, key) !== undefined && <Value key={key} label={label} value={field(span, key)} />,
  );
  return (
    <>
      <header className="row">
        <Tile icon={iconOf(span)} />
        <h2 className="grow clip">{isMessage ? labelOf(span.kind) : span.name}</h2>
      </header>
      <dl className="facts">
        {facts.map(
          ([name, value]) =>
            !!value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{textOf(value)}</dd>
              </div>
            ),
        )}
      </dl>
      {isMessage && <Value label="Message" value={span.name} />}
      <GrantOffer runId={runId} failure={field(span, "error")} />
      {isModel && <Exchange span={span} />}
      {code !== undefined && <Value label="Code" value={spelt(code)} />}
      {call && <ProgramCalls program={call} />}
      <Files value={[field(span, "request"), field(span, "result"), field(span, "changes")]} />
      {isModel ? (
        <Disclosure summary="As recorded" isOpen={!isFields(field(span, "result"))}>
          {values}
        </Disclosure>
      ) : (
        values
      )}
    </>
  );
}

/** A journal holds only what is new in each prompt. */
function Exchange({ span }: { span: Span }) {
  const { system, new_messages: messages } = fieldsOf(field(span, "request"));
  const { text, reasoning, citations, tool_calls: calls } = fieldsOf(field(span, "result"));
  return (
    <>
      {!!system && <Value label="System prompt" value={system} />}
      {listOf(messages).map((message, index) => (
        <Value key={index} label="Prompt" value={fieldsOf(message).text} />
      ))}
      {listOf(messages).length === 0 && (
        <p className="muted">The prompt was the one before, with the results of the tools.</p>
      )}
      {!!reasoning && <Value label="Reasoning" value={reasoning} />}
      {!!text && <Value label="Answer" value={text} />}
      {listOf(citations).map((citation, index) => {
        const { title, url, quote } = fieldsOf(citation);
        return <Value key={index} label="Source" value={[title, url, quote].filter(Boolean).map(textOf).join("\n")} />;
      })}
      {listOf(calls).map((call, index) => (
        <Value key={index} label={`Calls ${textOf(fieldsOf(call).name)}`} value={fieldsOf(call).arguments} />
      ))}
    </>
  );
}

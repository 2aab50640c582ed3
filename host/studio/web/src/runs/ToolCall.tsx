import type { ReactNode } from "react";
import { count } from "../format";
import { textOf } from "../json";
import { Icon } from "../ui/Icon";
import { Badge } from "../ui/Notice";
import { Disclosure, Value } from "../ui/text";
import { codeOf, wasRejected, type Call } from "./calls";
import { Files } from "./Files";
import { spelt } from "./words";

interface Props {
  call: Call;
  /** Whether it was made in an attempt that failed. */
  isEarlier?: boolean;
  /** Shown while the call is open. */
  children?: ReactNode;
}

export function ToolCall({ call, isEarlier, children }: Props) {
  const { name, inputs, outcome } = call;
  const code = codeOf(call);
  const summary = (
    <>
      <Icon name={code === undefined ? "wrench" : "code"} />
      <strong className="clip">{code === undefined ? spelt(name) : "Program"}</strong>
      <small className="grow clip">{(code ?? textOf(inputs)).slice(0, 200)}</small>
      {isEarlier && <Badge>Earlier attempt</Badge>}
      {outcome?.isError &&
        (wasRejected(call) ? <Badge icon="ban">Rejected</Badge> : <Badge tone="error">Failed</Badge>)}
    </>
  );
  return (
    <div className="call">
      <Disclosure summary={summary}>
        {code === undefined ? (
          <Value label="Arguments" value={spelt(inputs)} />
        ) : (
          <Value label="Code" value={spelt(code)} />
        )}
        {children}
        {outcome && <Value label="Result" value={outcome.result} />}
        <Files value={[inputs, outcome?.result]} />
      </Disclosure>
      <ProgramCalls program={call} />
    </div>
  );
}

export function ProgramCalls({ program: { calls = [], callCount = 0 } }: { program: Call }) {
  if (callCount === 0) return null;
  return (
    <div className="story" role="group" aria-label="The program's calls">
      {calls.map((call, index) => (
        <ToolCall key={index} call={call} />
      ))}
      {callCount > calls.length && <small>The trace has {count(callCount - calls.length, "more call")}.</small>}
    </div>
  );
}

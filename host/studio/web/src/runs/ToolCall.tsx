import { textOf } from "../json";
import { Icon } from "../ui/Icon";
import { Badge } from "../ui/Notice";
import { Disclosure, Value } from "../ui/text";
import type { Call } from "./progress";

export function ToolCall({ call: { name, inputs, outcome } }: { call: Call }) {
  const summary = (
    <>
      <Icon name="wrench" />
      <strong className="clip">{name}</strong>
      <small className="grow clip">{textOf(inputs).slice(0, 200)}</small>
      {outcome?.isError && <Badge tone="error">Failed</Badge>}
    </>
  );
  return (
    <div className="call">
      <Disclosure summary={summary}>
        <Value label="Arguments" value={inputs} />
        {outcome && <Value label="Result" value={outcome.result} />}
      </Disclosure>
    </div>
  );
}

import { useState } from "react";
import { GrantOffer } from "../access/GrantOffer";
import type { Trial } from "../api/types";
import { link } from "../app/route";
import { JsonInput } from "../form/controls";
import { Field } from "../form/Field";
import { asJsonSchema } from "../form/schema";
import { SchemaForm } from "../form/SchemaForm";
import { duration } from "../format";
import { fileControls } from "../runs/Attachments";
import { Files } from "../runs/Files";
import { LogLine } from "../runs/RunView";
import { isTypo } from "../typos";
import { Button } from "../ui/Button";
import { Badge, ErrorNotice, Notice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Tabs } from "../ui/Tabs";
import { Prose, Value } from "../ui/text";
import type { TrialForm } from "./useTrial";

const MOST_LOGS = 500;

export function TestCall({ schema, trial }: { schema: unknown; trial: TrialForm }) {
  const { name, isNode, input, setInput, state, setState, call } = trial;
  const [chosen, setView] = useState<"Form" | "JSON">(isTypo(input) ? "JSON" : "Form");
  // A form cannot show text that is not JSON.
  const view = isTypo(input) ? "JSON" : chosen;
  const [title, fields] = [isNode ? "Data" : "Input", asJsonSchema(schema)];
  const views = !!fields.properties && (
    <Tabs label={title} isSwitch tabs={["Form", "JSON"] as const} value={view} onChange={setView} />
  );
  return (
    <div className="scroll">
      <Section title={title} action={views}>
        {views && view === "Form" ? (
          <SchemaForm schema={fields} value={input} onChange={setInput} controls={fileControls(fields)} />
        ) : (
          <JsonInput label={title} value={input} onChange={setInput} />
        )}
        {isNode && <Field label="State">{(id) => <JsonInput id={id} value={state} onChange={setState} />}</Field>}
        <div className="row end">
          <Button icon="play" look="primary" shortcut="mod+enter" isBusy={call.isPending} onClick={() => call.mutate()}>
            Save and call
          </Button>
        </div>
      </Section>
      <Section title="Outcome">
        <ErrorNotice error={call.error} />
        {call.data && <Outcome trial={call.data} guest={name} />}
        {call.isIdle && (
          <p className="muted">
            The call is real, in the sandbox and with its grants. Its result, logs and time appear here.
          </p>
        )}
      </Section>
    </div>
  );
}

function Outcome({
  trial: { ok, result, error, logs, denials, duration_ms: took, run_id: run, status },
  guest,
}: {
  trial: Trial;
  guest: string;
}) {
  const isPaused = status === "paused";
  return (
    <>
      <div className="row">
        <Badge tone={ok ? "success" : isPaused ? "warning" : "error"}>
          {ok ? "Returned" : isPaused ? "Waits for a person" : (error?.kind ?? "Failed")}
        </Badge>
        <small className="grow">{duration(took)}</small>
        {run && <a href={link("runs", run)}>{isPaused ? "Answer it" : "Open the trace"}</a>}
      </div>
      {ok && <Value label="Result" value={result ?? null} />}
      <Files value={result} />
      {error && !isPaused && !denials.some((denial) => error.message.includes(denial)) && (
        <ErrorNotice error={error.message} />
      )}
      {denials.map((denial, index) => (
        <Notice key={index} tone="warning">
          <strong>Denied: </strong>
          <Prose text={denial} />
          <GrantOffer runId={run} failure={{ kind: "denied", message: denial }} guest={guest} />
        </Notice>
      ))}
      {logs.length > 0 && (
        <figure className="value" aria-label="Logs">
          <figcaption>{logs.length > MOST_LOGS ? `The last ${MOST_LOGS} of ${logs.length} logs` : "Logs"}</figcaption>
          {logs.slice(-MOST_LOGS).map(({ level, message }, index) => (
            <LogLine key={index} level={level} text={message} />
          ))}
        </figure>
      )}
    </>
  );
}

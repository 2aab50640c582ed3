import type { Attachment } from "../api/types";
import { Attachments, fileControls } from "../runs/Attachments";
import { JsonInput, TextInput } from "../form/controls";
import { Field } from "../form/Field";
import { asJsonSchema } from "../form/schema";
import { SchemaForm } from "../form/SchemaForm";
import { fieldsOf, unlessEmpty, type Fields } from "../json";
import type { LiveRun } from "../runs/LiveRun";
import { RunView } from "../runs/RunView";
import { isTypo } from "../typos";
import { Button } from "../ui/Button";
import { useStickyEnd } from "../ui/hooks";
import { ErrorNotice } from "../ui/Notice";
import { Disclosure } from "../ui/text";

export interface RunInput {
  message?: string;
  state?: Fields;
  attachments?: Attachment[];
}

interface Props {
  schema: unknown;
  input: RunInput;
  onChange: (input: RunInput) => void;
  onRun: () => void;
  isBusy: boolean;
  /** Why the last run could not be started. */
  error: unknown;
  run?: LiveRun;
}

export function RunPanel({ schema, input, onChange, onRun, isBusy, error, run }: Props) {
  const stateSchema = asJsonSchema(schema);
  const setState = (state: unknown) => onChange({ ...input, state: unlessEmpty(fieldsOf(state)) });
  return (
    <div className="scroll" ref={useStickyEnd()}>
      <div>
        <div className="section stack">
          <Field label="Message">
            {(id) => (
              <TextInput
                id={id}
                rows={2}
                value={input.message}
                onChange={(message) => onChange({ ...input, message })}
              />
            )}
          </Field>
          {stateSchema.properties && !isTypo(input.state) ? (
            <SchemaForm
              schema={stateSchema}
              value={input.state}
              onChange={setState}
              controls={fileControls(stateSchema)}
            />
          ) : (
            <Disclosure summary="Initial state" isOpen={!!input.state}>
              <JsonInput label="Initial state" value={input.state} onChange={setState} />
            </Disclosure>
          )}
          <div className="row">
            <Attachments
              value={input.attachments ?? []}
              onChange={(attachments) => onChange({ ...input, attachments })}
            />
            <Button icon="play" look="primary" shortcut="mod+enter" isBusy={isBusy} onClick={onRun}>
              {run ? "Run again" : "Start the run"}
            </Button>
          </div>
          <ErrorNotice error={error} />
        </div>
        <div className="section">
          {run ? (
            <RunView run={run} />
          ) : (
            <p className="muted">
              Steps light up on the canvas as they run. Questions and approvals appear here, and so do the tokens of
              nodes that have Stream on.
            </p>
          )}
        </div>
      </div>
    </div>
  );
}

import { useMutation } from "@tanstack/react-query";
import type { Attachment, Pause, ResumeRun } from "../api/types";
import { TextInput } from "../form/controls";
import { isEqual, isFields, parseJson, textOf, unlessEmpty, type Fields } from "../json";
import { Button } from "../ui/Button";
import { Icon } from "../ui/Icon";
import { ErrorNotice } from "../ui/Notice";
import { useRemembered } from "../ui/remembered";
import { Value } from "../ui/text";
import { Attachments } from "./Attachments";

const TITLES = { input: "A question", approval: "Approval needed", unknown_outcome: "Did this request arrive?" };

/** Marks that reorder or hide text are spelt out, so that a model cannot disguise what it asks for. */
function shown(value: unknown): string {
  const spell = (mark: string) =>
    mark.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return textOf(value, 2).replace(/\p{Cf}/gu, spell);
}

interface FormProps {
  pause: Pause;
  /** Under which a half-made answer is remembered. */
  name: string;
  isBusy: boolean;
  send: (answer: ResumeRun) => void;
}

interface Props {
  runId: string;
  pause: Pause;
  onAnswer: (answer: ResumeRun) => Promise<unknown>;
}

/** A pause, with the means to answer it. */
export function PauseCard({ runId, pause, onAnswer }: Props) {
  const answer = useMutation({ mutationFn: (given: ResumeRun) => onAnswer({ ...given, pause: pause.id }) });
  const Form = { input: Question, approval: Approval, unknown_outcome: UnknownOutcome }[pause.kind];
  return (
    <section className="pause stack" aria-label={TITLES[pause.kind]}>
      <header className="row">
        <Icon name={pause.kind === "approval" ? "shield-check" : "hand"} />
        <strong className="grow">{TITLES[pause.kind]}</strong>
        <code className="clip">{pause.node_id}</code>
      </header>
      <Form
        name={textOf([runId, pause.id, pause.pending_tools])}
        pause={pause}
        isBusy={answer.isPending || answer.isSuccess}
        send={answer.mutate}
      />
      <ErrorNotice error={answer.error} />
    </section>
  );
}

const useText = (name: string) => useRemembered<string | undefined>(name, undefined);

function Question({ pause, name, isBusy, send }: FormProps) {
  const [message = "", setMessage] = useText(name);
  const [attachments, setAttachments] = useRemembered<Attachment[]>(`${name} files`, []);
  return (
    <>
      <p className="prose">{pause.prompt}</p>
      <TextInput label="Your answer" placeholder="Your answer" value={message} onChange={setMessage} />
      <div className="row">
        <Attachments value={attachments} onChange={setAttachments} />
        <Button look="primary" disabled={isBusy} onClick={() => send({ message, attachments })}>
          Answer
        </Button>
      </div>
    </>
  );
}

function Approval({ pause, name, isBusy, send }: FormProps) {
  const calls = pause.pending_tools ?? [];
  const [message, setMessage] = useText(name);
  const [except, setExcept] = useRemembered<string[]>(`${name} except`, []);
  const [typed, setTyped] = useRemembered(
    `${name} arguments`,
    calls.map((call) => shown(call.arguments)),
  );
  const edited = calls.flatMap((call, index) => {
    const text = typed[index] ?? "";
    const isUntouched = text === shown(call.arguments) || isEqual(parseJson(text), call.arguments);
    return isUntouched || except.includes(call.call_id) ? [] : [[call.call_id, parseJson(text)] as const];
  });
  // What is approved must be what is shown.
  const isValid = edited.every(([, value]) => isFields(value));
  const edits = unlessEmpty(Object.fromEntries(edited) as Record<string, Fields>);
  return (
    <>
      {calls.map(({ name: tool, call_id: id }, index) => (
        <div key={id} className="json">
          <label className="row">
            {calls.length > 1 && (
              <input
                type="checkbox"
                checked={!except.includes(id)}
                onChange={({ target }) =>
                  setExcept(target.checked ? except.filter((other) => other !== id) : [...except, id])
                }
              />
            )}
            <Icon name="wrench" />
            <strong className="prose">{shown(tool)}</strong>
          </label>
          <TextInput
            label={`Arguments of ${tool}`}
            value={typed[index]}
            onChange={(text = "") => setTyped(typed.with(index, text))}
          />
        </div>
      ))}
      {!isValid && <ErrorNotice error="Arguments must be a JSON object" />}
      <TextInput
        label="Words for the model"
        placeholder="Words for the model, if any"
        value={message}
        onChange={setMessage}
      />
      <div className="row end">
        <Button disabled={isBusy} onClick={() => send({ reject: true, message })}>
          {calls.length > 1 ? "Reject all" : "Reject"}
        </Button>
        <Button
          look="primary"
          disabled={isBusy || !isValid}
          onClick={() => send({ approve: true, message, except: unlessEmpty(except), edits })}
        >
          {except.length > 0 ? "Approve the ticked" : edits ? "Approve as edited" : "Approve"}
        </Button>
      </div>
    </>
  );
}

function UnknownOutcome({ pause, name, isBusy, send }: FormProps) {
  const [done = "", setDone] = useText(name);
  return (
    <>
      <p className="prose">{pause.prompt}</p>
      <Value label="What was sent" value={pause.request} />
      <TextInput
        label="Its response"
        placeholder="If it arrived, the response to go on with"
        value={done}
        onChange={setDone}
      />
      <div className="row wrap end">
        <Button disabled={isBusy} onClick={() => send({ fail: true })}>
          No, fail
        </Button>
        <Button disabled={isBusy} onClick={() => send({ retry: true })}>
          No, send it again
        </Button>
        <Button look="primary" disabled={isBusy} onClick={() => send({ done })}>
          Yes, go on
        </Button>
      </div>
    </>
  );
}

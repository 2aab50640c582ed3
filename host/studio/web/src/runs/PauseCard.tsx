import { useLayoutEffect, useRef, type KeyboardEvent } from "react";
import { hasStatus } from "../api/client";
import type { Attachment, Pause, ResumeRun } from "../api/types";
import { TextInput } from "../form/controls";
import { isEqual, isFields, parseJson, textOf, unlessEmpty, type Fields } from "../json";
import { Button, IconButton } from "../ui/Button";
import { Icon } from "../ui/Icon";
import { ErrorNotice, Notice } from "../ui/Notice";
import { useRemembered } from "../ui/remembered";
import { Disclosure, messageOf, Prose, Value } from "../ui/text";
import { useAction } from "../ui/useAction";
import { Attachments } from "./Attachments";
import { Deadline } from "./Deadline";
import { EarlierApprovals } from "./Decisions";
import { endingOf, tooLate, useEnding } from "./endings";
import { Files } from "./Files";
import { PausedProgram } from "./Program";
import { spelt } from "./words";

const TITLES = {
  input: "A question",
  approval: "Approval needed",
  unknown_outcome: "Did this request arrive?",
  event: "Waiting for an event",
};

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
  /** False once the list that it came from no longer has it. */
  isListed: boolean;
  onAnswer: (answer: ResumeRun) => Promise<unknown>;
}

/** A run's id may be used again once the run is pruned. */
export const keyOf = (runId: string, pause: Pause): string => textOf([runId, pause.id, pause.pending_tools]);

/** The answers that this page has given, by the key of their pause. */
export const useOwnAnswers = () => useRemembered<ReadonlyMap<string, ResumeRun>>("answers", new Map());

/** A pause, with the means to answer it, or else with what became of it. */
export function PauseCard({ runId, pause, isListed, onAnswer }: Props) {
  const name = keyOf(runId, pause);
  const [answers, setAnswers, latestAnswers] = useOwnAnswers();
  const answer = useAction({
    mutationFn: (given: ResumeRun) => onAnswer({ ...given, pause: pause.id }),
    onSuccess: (_, given) => setAnswers(new Map(latestAnswers()).set(name, given)),
  });
  const own = answers.get(name);
  const isInDoubt = !own && !answer.isPending && (!isListed || answer.isError);
  const elsewhere = useEnding(runId, pause, isInDoubt);
  const wasRefused = answer.isError && !hasStatus(answer.error, 0);
  const ending = own ? endingOf(pause, own) : elsewhere && (wasRefused ? tooLate(elsewhere) : elsewhere);

  // A card keeps its height when it ends, so that those below stay where they are.
  const card = useRef<HTMLElement>(null);
  const height = useRef<number>(undefined);
  useLayoutEffect(() => {
    const element = card.current;
    if (!element) return;
    if (ending) element.style.height = height.current ? `${height.current}px` : "";
    const observer = new ResizeObserver(() => (height.current = element.getBoundingClientRect().height));
    if (!ending) observer.observe(element);
    return () => observer.disconnect();
  }, [ending]);

  const send = (given: ResumeRun) => {
    // The pressed button is about to be disabled and then removed, which would send the keyboard back to the top.
    card.current?.focus({ preventScroll: true });
    answer.mutate(given);
  };
  const dismiss = () => {
    card.current?.focus({ preventScroll: true });
    answer.reset();
  };

  const Form = { input: Question, approval: Approval, unknown_outcome: UnknownOutcome, event: AwaitedEvent }[
    pause.kind
  ];
  return (
    <section
      ref={card}
      className="pause stack"
      data-ended={!!ending}
      data-holds-scroll={!ending || undefined}
      tabIndex={ending ? 0 : -1}
      data-takes-shortcut="mod+enter"
      aria-label={ending ? "No longer waiting" : TITLES[pause.kind]}
    >
      <header className="row">
        <Icon name={pause.kind === "approval" ? "shield-check" : "hand"} />
        <strong className="grow">{ending ? "No longer waiting" : TITLES[pause.kind]}</strong>
        <code className="clip">{pause.node_id}</code>
      </header>
      {ending ? (
        <>
          <Notice tone={ending.tone}>{ending.text}</Notice>
          {pause.pending_tools?.length ? (
            pause.pending_tools.map((call) => (
              <Value
                key={call.call_id}
                label={`${spelt(call.name)}, as it was asked for`}
                value={spelt(call.arguments)}
              />
            ))
          ) : (
            <p className="prose muted">{pause.prompt}</p>
          )}
        </>
      ) : (
        <>
          {pause.deadline_ms !== undefined && <Deadline at={pause.deadline_ms} />}
          {pause.follows_approval && <EarlierApprovals runId={runId} />}
          {pause.pending_tools?.some((call) => call.parent_call_id !== undefined) && (
            <Disclosure summary="The program that makes these calls">
              <PausedProgram runId={runId} pause={pause.id} />
            </Disclosure>
          )}
          <Form name={name} pause={pause} isBusy={answer.isPending} send={send} />
          {answer.error && (
            <div className="refusal">
              <Notice tone="error" action={<IconButton icon="x" label="Dismiss" onClick={dismiss} />}>
                <Prose text={messageOf(answer.error)} />
              </Notice>
            </div>
          )}
        </>
      )}
    </section>
  );
}

const useText = (name: string) => useRemembered<string | undefined>(name, undefined);

function AwaitedEvent({ pause }: FormProps) {
  return <p className="prose">{pause.prompt}</p>;
}

function Question({ pause, name, isBusy, send }: FormProps) {
  const [message = "", setMessage] = useText(name);
  const [attachments, setAttachments] = useRemembered<Attachment[]>(`${name} files`, []);
  const isEmpty = !message.trim() && attachments.length === 0;
  const answer = () => isEmpty || send({ message, attachments });
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (!event.repeat) answer();
  };
  return (
    <div className="stack" onKeyDown={onKeyDown}>
      <p className="prose">{pause.prompt}</p>
      <TextInput label="Your answer" placeholder="Your answer" value={message} onChange={setMessage} />
      <div className="row">
        <Attachments value={attachments} onChange={setAttachments} />
        <Button look="primary" shortcut="mod+enter" disabled={isBusy || isEmpty} onClick={answer}>
          Answer
        </Button>
      </div>
    </div>
  );
}

function Approval({ pause, name, isBusy, send }: FormProps) {
  const calls = pause.pending_tools ?? [];
  const [message, setMessage] = useText(name);
  const [except, setExcept] = useRemembered<string[]>(`${name} except`, []);
  const [typed, setTyped] = useRemembered(
    `${name} arguments`,
    calls.map((call) => spelt(call.arguments)),
  );
  const edited = calls.flatMap((call, index) => {
    const text = typed[index] ?? "";
    const isUntouched = text === spelt(call.arguments) || isEqual(parseJson(text), call.arguments);
    return isUntouched || except.includes(call.call_id) ? [] : [[call.call_id, parseJson(text)] as const];
  });
  // What is approved must be what is shown.
  const isValid = edited.every(([, value]) => isFields(value));
  const whole = unlessEmpty(Object.fromEntries(edited) as Record<string, Fields>);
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
            <strong className="prose">{spelt(tool)}</strong>
          </label>
          <TextInput
            label={`Arguments of ${tool}`}
            value={typed[index]}
            onChange={(text = "") => setTyped(typed.with(index, text))}
          />
          <Files value={calls[index]?.arguments} />
        </div>
      ))}
      {!isValid && <ErrorNotice error="Arguments must be a JSON object" />}
      <TextInput
        label="Words for the model"
        placeholder="Words for the model, if any"
        value={message}
        onChange={setMessage}
      />
      <div className="row wrap end">
        <Button disabled={isBusy} onClick={() => send({ reject: true, message })}>
          {calls.length > 1 ? "Reject all" : "Reject"}
        </Button>
        <Button
          look="primary"
          disabled={isBusy || !isValid}
          onClick={() => send({ approve: true, message, except: unlessEmpty(except), arguments: whole })}
        >
          {except.length > 0 ? "Approve the ticked" : whole ? "Approve as edited" : "Approve"}
        </Button>
      </div>
    </>
  );
}

function UnknownOutcome({ pause, name, isBusy, send }: FormProps) {
  const [done = "", setDone] = useText(name);
  return (
    <>
      <p className="prose">{spelt(pause.prompt)}</p>
      <Value label="The request" value={spelt(pause.request)} />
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

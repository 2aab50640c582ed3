import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import { NameInput, Switch } from "../form/controls";
import { Field } from "../form/Field";
import { count } from "../format";
import { Button } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Loading } from "../ui/states";
import { Prose } from "../ui/text";
import { toastError } from "../ui/toast";
import { useAction } from "../ui/useAction";
import { refreshEvaluations, startEvaluation, type Plan, type Progress } from "./api";
import { dollars } from "./figures";

interface Props {
  name: string;
  onStarted: () => void;
  onClose: () => void;
}

/** An evaluation costs money, so this says what it will do before it starts. */
export function StartDialog(props: Props) {
  const { name, onClose } = props;
  const plan = useQuery({
    queryKey: ["evaluation plan", name],
    queryFn: () => bodyOf(api.GET("/api/evaluations/{name}/plan", { params: { path: { name } } })),
    gcTime: 0,
  });
  if (plan.data) return <StartForm {...props} plan={plan.data} />;
  return (
    <Dialog title={`Run ${name}`} onClose={onClose}>
      {plan.error ? <ErrorNotice error={plan.error} /> : <Loading />}
    </Dialog>
  );
}

const isCount = (text: string) => /^[1-9]\d{0,5}$/.test(text.trim());

function StartForm({ name, plan, onStarted, onClose }: Props & { plan: Plan }) {
  const [variants, setVariants] = useState(plan.variants);
  const [cases = "", setCases] = useState<string | undefined>(String(plan.cases));
  const [repeats = "", setRepeats] = useState<string | undefined>(String(plan.repeats));
  const isComplete = isCount(cases) && isCount(repeats) && variants.length > 0;
  const runs = Math.min(Number(cases), plan.cases) * Number(repeats) * variants.length;
  const start = async () => {
    if (!isComplete) throw new Error("give whole numbers from 1, and choose at least one variant");
    await startEvaluation(name, { variants, limit: Number(cases), repeats: Number(repeats) });
    onStarted();
  };
  const toggle = (variant: string, isOn?: boolean) =>
    setVariants(isOn ? [...variants, variant] : variants.filter((other) => other !== variant));
  return (
    <FormDialog title={`Run ${name}`} action="Start" onSubmit={start} onClose={onClose}>
      <Field label="Cases" help={`The first rows, of ${plan.cases.toLocaleString("en")}`}>
        {(id) => <NameInput id={id} value={cases} onChange={setCases} />}
      </Field>
      <Field label="Repeats">{(id) => <NameInput id={id} value={repeats} onChange={setRepeats} />}</Field>
      {plan.variants.length > 1 &&
        plan.variants.map((variant) => (
          <Field key={variant} label={`Variant ${variant}`} isInline>
            {(id) => <Switch id={id} value={variants.includes(variant)} onChange={(isOn) => toggle(variant, isOn)} />}
          </Field>
        ))}
      <Notice tone="info">
        {isComplete && `This makes ${count(runs, "run")} with the project’s real models. `}
        {plan.max_cost === null ? (
          <Prose text="The file sets no `max_cost`." />
        ) : (
          `No case starts after ${dollars(plan.max_cost)} is spent.`
        )}
      </Notice>
      {plan.allow.length > 0 && <Notice tone="warning">These have real effects: {plan.allow.join(", ")}.</Notice>}
    </FormDialog>
  );
}

export function ProgressBanner({ name, progress }: { name: string; progress?: Progress }) {
  const cancel = useAction({
    mutationFn: () => api.POST("/api/evaluations/{name}/cancel", { params: { path: { name } } }),
    onSuccess: refreshEvaluations,
    onError: toastError,
  });
  if (!progress?.running) {
    return (
      progress?.error && (
        <Notice tone="warning" isBanner>
          <Prose text={`The last evaluation stopped early: ${progress.error}.`} />
        </Notice>
      )
    );
  }
  const action = (
    <Button isBusy={cancel.isPending} onClick={() => cancel.mutate()}>
      Cancel
    </Button>
  );
  return (
    <Notice tone="info" isBanner action={action}>
      <span className="row">
        <span>
          {progress.done} of {count(progress.total, "run")} done
        </span>
        <progress className="grow" aria-label="Progress" value={progress.done} max={progress.total} />
      </span>
    </Notice>
  );
}

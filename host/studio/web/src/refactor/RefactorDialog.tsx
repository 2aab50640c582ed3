import { useState } from "react";
import { refreshProject } from "../api/queries";
import { useUnsaved } from "../document/unsaved";
import { NameInput } from "../form/controls";
import { Field } from "../form/Field";
import { VariableNameInput } from "../project/VariableNameInput";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { useSettled } from "../ui/hooks";
import { ErrorNotice, Notice } from "../ui/Notice";
import { toast } from "../ui/toast";
import { useAction } from "../ui/useAction";
import { apply, usePlan, type Plan, type Refactoring } from "./api";
import { PlanView } from "./PlanView";

const PLAN_AFTER_MS = 250;

interface Props {
  /** A rename's new name is asked for here. */
  refactoring: Omit<Refactoring, "to">;
  /** Gets the new name, if there is one. */
  onDone?: (to: string) => void;
  onClose: () => void;
}

/** Renames or deletes something, but only once the plan for that is on the screen. */
export function RefactorDialog({ refactoring, onDone, onClose }: Props) {
  const { action, kind, name } = refactoring;
  const isDeletion = action === "delete";
  const [typed = "", setTyped] = useState<string>();
  const [to, settled] = [typed.trim(), useSettled(typed.trim(), PLAN_AFTER_MS)];
  const [forced, setForced] = useState<string>();
  const [erase, setErase] = useState(false);
  const asked = isDeletion ? refactoring : { ...refactoring, to };
  // Edits are stored under the definition's name, and would be left behind.
  const hasEdits = useUnsaved().some(
    ({ address }) => address.kind === kind && address.name === name && !address.module,
  );
  const submit = useAction({
    mutationFn: (shown: Plan) => apply(asked, shown, { force: forced === shown.version, erase }),
    onSuccess: () => {
      onClose();
      onDone?.(to);
      const undoing = erase ? " for good" : ". You can undo that under “Recent changes” in the list";
      toast(`${isDeletion ? "Deleted" : "Renamed"} \`${name}\`${undoing}.`);
      void refreshProject();
    },
    onError: () => void refreshProject(),
  });
  const planned = usePlan(asked, !submit.isPending && (isDeletion || (to !== "" && to === settled)));
  const plan = planned.error ? undefined : planned.data;
  const isReady = plan && (!plan.needs_force || forced === plan.version) && (isDeletion || !hasEdits);
  const [verb, Input] = [isDeletion ? "Delete" : "Rename", kind === "variables" ? VariableNameInput : NameInput];
  const retype = (text: string | undefined) => {
    if (submit.isPending) return;
    submit.reset();
    setTyped(text);
  };
  return (
    <Dialog title={isDeletion ? `Delete ${name}?` : `Rename ${name}`} isWide onClose={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (isReady) submit.mutate(plan);
        }}
      >
        {!isDeletion && <Field label="New name">{(id) => <Input id={id} value={typed} onChange={retype} />}</Field>}
        {hasEdits && (
          <Notice tone="warning">
            It has unsaved edits. {isDeletion ? "Undo brings back only what is saved." : "Save or discard them first."}
          </Notice>
        )}
        {plan && <PlanView plan={plan} isDeletion={isDeletion} />}
        {plan?.needs_force && (
          <label className="row">
            <input
              type="checkbox"
              checked={forced === plan.version}
              onChange={(event) => setForced(event.target.checked ? plan.version : undefined)}
            />
            Rename it although those runs go on with the wrong settings or data. Upgrade may refuse them, as it does any
            that waits for its approval
          </label>
        )}
        {isDeletion && (
          <label className="row">
            <input type="checkbox" checked={erase} onChange={(event) => setErase(event.target.checked)} />
            Erase it for good. Otherwise a copy is kept for 30 days, so that you can undo this
          </label>
        )}
        <ErrorNotice error={planned.error ?? submit.error} />
        <footer className="row end">
          {planned.error && <Button onClick={() => void planned.refetch()}>Try again</Button>}
          <Button onClick={onClose}>Cancel</Button>
          <Button
            type="submit"
            look={isDeletion ? "danger" : "primary"}
            disabled={!isReady}
            isBusy={submit.isPending || planned.isLoading}
          >
            {verb}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}

import { useState } from "react";
import { hasStatus } from "../api/client";
import { refreshProject } from "../api/queries";
import { moment } from "../format";
import { Button, IconButton } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Badge, ErrorNotice } from "../ui/Notice";
import { messageOf, Prose } from "../ui/text";
import { toast } from "../ui/toast";
import { useAction } from "../ui/useAction";
import { forget, undo, useHistory, type Applied, type Subject } from "./api";

/** The renames and deletions of one kind that can be undone. One that was cut short shows under every kind. */
export function RecentChanges({ kind }: { kind: Subject }) {
  const isShown = ({ refactoring, is_interrupted }: Applied) =>
    is_interrupted || (refactoring.kind ?? "nodes") === kind;
  const shown = useHistory().data?.filter(isShown) ?? [];
  if (shown.length === 0) return null;
  return (
    <section className="stack recent" aria-label="Recent changes">
      <h2>Recent changes</h2>
      <ul className="card">
        {shown.map((applied) => (
          <Change key={applied.id} applied={applied} />
        ))}
      </ul>
    </section>
  );
}

function Change({ applied: { id, summary, time_ms: time, is_interrupted: isInterrupted } }: { applied: Applied }) {
  const [isForgetting, setForgetting] = useState(false);
  const undoing = useAction({
    mutationFn: (force: boolean) => undo(id, force),
    onSuccess: async () => {
      await refreshProject();
      toast(`Undone: ${summary}`);
    },
    onError: () => void refreshProject(),
  });
  const needsForce = hasStatus(undoing.error, 409) && messageOf(undoing.error).includes("`force`");
  return (
    <li className="stack">
      <div className="row wrapping">
        <span className="grow">
          <Prose text={summary} /> <small>{moment(time)}</small>
        </span>
        {isInterrupted && <Badge tone="error">Cut short</Badge>}
        <Button icon="undo-2" isBusy={undoing.isPending} onClick={() => undoing.mutate(needsForce)}>
          {needsForce ? "Undo anyway" : "Undo"}
        </Button>
        <IconButton icon="x" label="Forget" onClick={() => setForgetting(true)} />
      </div>
      <ErrorNotice error={undoing.error} />
      {isForgetting && (
        <FormDialog
          title="Forget this change?"
          action="Forget"
          isDangerous
          onSubmit={() => forget(id).then(refreshProject)}
          onClose={() => setForgetting(false)}
        >
          <p>
            <Prose text={summary} />. It can then no longer be undone, and whatever it deleted is erased for good.
          </p>
        </FormDialog>
      )}
    </li>
  );
}

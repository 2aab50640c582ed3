/** Running a run again: offline to compare, or for real from one of its steps. */
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import type { Replayed } from "../api/types";
import { go } from "../app/route";
import { Switch } from "../form/controls";
import { Field } from "../form/Field";
import { fieldsOf, textOf } from "../json";
import { Button } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Value } from "../ui/text";
import { useAction } from "../ui/useAction";
import { idOf } from "./LiveRun";

interface Props {
  id: string;
  onClose: () => void;
}

function Latest({ value, onChange }: { value: boolean; onChange: (latest: boolean) => void }) {
  return (
    <Field label="Use the present definitions" help="Otherwise those that the run began with" isInline>
      {(id) => <Switch id={id} value={value} onChange={(latest) => onChange(!!latest)} />}
    </Field>
  );
}

export function Replay({ id, onClose }: Props) {
  const [latest, setLatest] = useState(true);
  const replay = useAction({
    mutationFn: () => bodyOf(api.POST("/api/runs/{id}/replay", { params: { path: { id } }, body: { latest } })),
  });
  return (
    <Dialog title="Replay this run" isWide={!!replay.data?.difference} onClose={onClose}>
      <div className="stack">
        <p>Every step runs again, with the journal in place of the world. Nothing is sent or stored.</p>
        <Latest value={latest} onChange={setLatest} />
        <ErrorNotice error={replay.error} />
        {replay.data && <Verdict difference={replay.data.difference} />}
        <footer className="row end">
          <Button look="primary" isBusy={replay.isPending} onClick={() => replay.mutate()}>
            Replay
          </Button>
        </footer>
      </div>
    </Dialog>
  );
}

function Verdict({ difference }: Pick<Replayed, "difference">) {
  if (!difference) return <Notice tone="success">Every step matched.</Notice>;
  const { step, node_id: node, recorded, replayed } = fieldsOf(difference);
  return (
    <>
      <Notice tone="warning">
        Step {textOf(step)}, <code>{textOf(node)}</code>, is the first that differs.
      </Notice>
      <div className="columns">
        <Value label="Recorded" value={recorded} />
        <Value label="Replayed" value={replayed} />
      </div>
    </>
  );
}

export function Fork({ id, from, onClose }: Props & { from: number }) {
  const [latest, setLatest] = useState(true);
  const fork = async () => {
    const body = { from, latest, background: true };
    go("runs", await idOf(api.POST("/api/runs/{id}/fork", { params: { path: { id } }, body })));
  };
  return (
    <FormDialog title={`Fork from step ${from}`} action="Fork" onSubmit={fork} onClose={onClose}>
      <p>A new run takes over the steps before this one. From here on, its requests are really sent again.</p>
      <Latest value={latest} onChange={setLatest} />
    </FormDialog>
  );
}

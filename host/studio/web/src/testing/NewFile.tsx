import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import { refreshProject, useDefinitions } from "../api/queries";
import type { RunSummary } from "../api/types";
import { go } from "../app/route";
import { Choice, NameInput } from "../form/controls";
import { Field } from "../form/Field";
import { moment } from "../format";
import { FormDialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/Notice";
import { toast } from "../ui/toast";
import { createFile } from "./api";
import { evaluationOf, labelOfTarget, rowsFor, testsFor, type Target } from "./starters";

async function createTests(name: string, target: Target): Promise<void> {
  if (!(await createFile("tests", `${name}.yaml`, testsFor(target))))
    throw new Error(`there is already a file \`tests/${name}.yaml\`; choose another name`);
  go("tests", `${name}.yaml`);
}

async function createEvaluation(name: string, target: Target): Promise<void> {
  if (!(await createFile("evaluations", name, evaluationOf(target, `${name}.csv`))))
    throw new Error(`there is already an evaluation \`${name}\`; choose another name`);
  // A data set of that name is kept. If this fails, the evaluation's page offers it again.
  await createFile("datasets", `${name}.csv`, rowsFor(target)).catch(() => false);
  go("evaluations", name);
}

const FORMS = {
  tests: { title: "New tests", folder: "tests", create: createTests },
  evaluations: { title: "New evaluation", folder: "evals", create: createEvaluation },
};

export function NewFile({ kind, onClose }: { kind: keyof typeof FORMS; onClose: () => void }) {
  const { title, folder, create } = FORMS[kind];
  const targets: Target[] = useDefinitions().data?.filter((definition) => definition.kind !== "schemas") ?? [];
  const [target = targets[0], setTarget] = useState<Target>();
  const [name = "", setName] = useState<string>();
  const submit = async () => {
    if (!target) throw new Error("there is nothing to run; make a workflow, an agent or a tool first");
    if (!/^\w[\w-]*$/.test(name)) throw new Error("give it a name of letters, digits, `_` and `-`");
    await create(name, target);
    void refreshProject();
  };
  return (
    <FormDialog title={title} action="Create" onSubmit={submit} onClose={onClose}>
      <Field label="Name" help={`It becomes \`${folder}/${name || "NAME"}.yaml\``}>
        {(id) => <NameInput id={id} value={name} onChange={setName} />}
      </Field>
      <Field label="What it runs">
        {(id) => <Choice id={id} choices={targets} nameOf={labelOfTarget} value={target} onChange={setTarget} />}
      </Field>
    </FormDialog>
  );
}

const labelOfRun = ({ workflow, status, started_ms: started }: RunSummary) =>
  `${workflow} · ${status} · ${moment(started)}`;

export function TestFromRun({ onClose }: { onClose: () => void }) {
  // The list is read once, so that no new run moves under the choice.
  const runs = useQuery({
    queryKey: ["recordable runs"],
    queryFn: () => bodyOf(api.GET("/api/runs")),
    staleTime: Infinity,
    gcTime: 0,
  });
  const choices = runs.data?.filter(({ status }) => status !== "running") ?? [];
  const [run = choices[0], setRun] = useState<RunSummary>();
  const submit = async () => {
    if (!run) throw new Error("there is no run yet; run a workflow or talk to an agent first");
    const params = { path: { id: run.run_id } };
    const { file, unstable_keys: keys } = await bodyOf(api.POST("/api/runs/{id}/test", { params }));
    if (keys.length > 0) toast(`These keys of the state vary, and are not expected: ${keys.join(", ")}`, "info");
    void refreshProject();
    go("tests", file.replace("tests/", ""));
  };
  return (
    <FormDialog title="Test from a run" action="Create" onSubmit={submit} onClose={onClose}>
      <Field label="Run" help="The file holds what the run’s users and servers said, so read it before you share it.">
        {(id) => <Choice id={id} choices={choices} nameOf={labelOfRun} value={run} onChange={setRun} />}
      </Field>
      <ErrorNotice error={runs.error} />
    </FormDialog>
  );
}

import { useMemo, useState } from "react";
import { hasStatus } from "../api/client";
import { refreshProject } from "../api/queries";
import type { Problem } from "../api/types";
import { go, useRoute } from "../app/route";
import { attempt } from "../attempt";
import { Draft } from "../document/Draft";
import type { OpenFile } from "../document/OpenFile";
import { useCheck, useFile } from "../document/useFile";
import { textOf } from "../json";
import { Button } from "../ui/Button";
import { pickFiles } from "../ui/files";
import { ErrorNotice } from "../ui/Notice";
import { Empty, Failed, Loaded, Loading } from "../ui/states";
import { Tabs } from "../ui/Tabs";
import { toastError } from "../ui/toast";
import { useAction } from "../ui/useAction";
import { addressOf, createFile, useEvaluations } from "./api";
import { EvaluationResults } from "./EvaluationResults";
import { ProgressBanner, StartDialog } from "./StartEvaluation";
import { TextFrame, TextPane } from "./TextFrame";
import { saveAll } from "../document/FileToolbar";

const TABS = ["Definition", "Data", "Results"] as const;
type Tab = (typeof TABS)[number];

const MOST_DATA_BYTES = 4 << 20;

export default function EvaluationPage({ name }: { name: string }) {
  return <Loaded query={useFile(addressOf("evaluations", name))}>{(file) => <Editor file={file} />}</Loaded>;
}

async function readRows(picked: File): Promise<string> {
  if (picked.size > MOST_DATA_BYTES) throw new Error(`\`${picked.name}\` is over 4 MB; put it in \`evals/\` yourself`);
  const bytes = await picked.arrayBuffer();
  const text = attempt(() => new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  if (text === undefined || text.includes("\0"))
    throw new Error(`\`${picked.name}\` is not UTF-8; save it as CSV UTF-8`);
  return text;
}

function Editor({ file }: { file: OpenFile }) {
  const [{ name }, { base }] = [file.address, file.state.get()];
  const [, , chosen] = useRoute();
  const tab = TABS.find((tab) => tab.toLowerCase() === chosen) ?? "Definition";
  const show = (tab: Tab) => go("evaluations", name, tab.toLowerCase());

  // The saved text names the data set, so that typing never closes it.
  const dataName = useMemo(() => textOf(new Draft(base.file, base.text).value?.data).replace(/^\.\//, ""), [base]);
  const dataAddress = addressOf("datasets", dataName);
  const { data, error: dataError } = useFile(dataAddress, dataName !== "");
  const dataText = data?.draft.text;
  const rows = useMemo(() => (dataText === undefined ? undefined : { text: dataText }), [dataText]);
  const ownProblems = useCheck(file.address, base.file, file.draft).problems;
  const rowProblems = useCheck(dataAddress, dataName, rows).problems;
  const isInData = (problem: Problem) => problem.file === `evals/${dataName}`;
  // What the evaluation finds wrong with a row is about the saved rows.
  const dataProblems = rowProblems.length > 0 || data?.isDirty ? rowProblems : ownProblems.filter(isInData);

  const [goal, setGoal] = useState<{ tab: Tab; line: number }>();
  const open = (problem: Problem) => {
    const target = isInData(problem) ? "Data" : problem.file === base.file ? "Definition" : undefined;
    if (!target) return;
    setGoal({ tab: target, line: problem.line });
    show(target);
  };
  const pane = { goal: goal?.tab === tab ? goal : undefined, onOpen: open };

  const progress = useEvaluations().data?.find((other) => other.name === name)?.progress ?? undefined;
  const [isStarting, setStarting] = useState(false);
  const prepare = useAction({ mutationFn: () => saveAll(data, file), onSuccess: (isSaved) => setStarting(isSaved) });
  const importRows = (into: OpenFile) =>
    pickFiles({ accept: `.${dataName.split(".").at(-1)}` }, ([picked]) => {
      if (picked) readRows(picked).then(into.type, toastError);
      show("Data");
    });
  return (
    <TextFrame
      section="evaluations"
      file={file}
      data={data}
      menu={data && [{ label: "Import rows", icon: "upload", act: () => importRows(data) }]}
      tabs={
        <Tabs label="View" isSwitch tabs={TABS} value={tab} counts={{ Data: dataProblems.length }} onChange={show} />
      }
      action={
        <Button
          icon="play"
          look="primary"
          disabled={progress?.running}
          isBusy={prepare.isPending}
          onClick={() => prepare.mutate()}
        >
          Run
        </Button>
      }
    >
      <ProgressBanner name={name} progress={progress} />
      <div className="panes">
        {tab === "Definition" && <TextPane file={file} problems={ownProblems} {...pane} />}
        {tab === "Data" && data && <TextPane file={data} problems={dataProblems} {...pane} />}
        {tab === "Data" && !data && <NoData name={dataName} error={dataError} />}
        {tab === "Results" && <EvaluationResults name={name} progress={progress} />}
      </div>
      {isStarting && <StartDialog name={name} onStarted={() => show("Results")} onClose={() => setStarting(false)} />}
    </TextFrame>
  );
}

function NoData({ name, error }: { name: string; error: unknown }) {
  const create = useAction({ mutationFn: () => createFile("datasets", name, ""), onSuccess: refreshProject });
  if (name === "") {
    return (
      <Empty icon="table" title="No data set">
        Name a CSV or JSON Lines file as <code>data</code> in the definition, and save it.
      </Empty>
    );
  }
  if (!hasStatus(error, 404)) return error ? <Failed error={error} /> : <Loading />;
  const actions = (
    <>
      <Button look="primary" isBusy={create.isPending} onClick={() => create.mutate()}>
        Create it
      </Button>
      <ErrorNotice error={create.error} />
    </>
  );
  return (
    <Empty icon="table" title="The data set does not exist" actions={actions}>
      There is no <code>evals/{name}</code> yet.
    </Empty>
  );
}

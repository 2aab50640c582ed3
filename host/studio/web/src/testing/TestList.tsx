import { useState } from "react";
import { go } from "../app/route";
import { Button } from "../ui/Button";
import { Badge, ErrorNotice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { useTestFiles, useTestRun, type FileSummary } from "./api";
import { FileList } from "./FileList";
import { NewFile, TestFromRun } from "./NewFile";
import { FailedCase, Totals } from "./TestResults";

export default function TestList() {
  const [files, { report, run }] = [useTestFiles(), useTestRun()];
  const [dialog, setDialog] = useState<"new" | "from a run">();
  const buttons = (
    <>
      <Button icon="activity" onClick={() => setDialog("from a run")}>
        From a run
      </Button>
      <Button icon="plus" onClick={() => setDialog("new")}>
        New tests
      </Button>
    </>
  );
  const actions = !!files.data?.length && (
    <>
      {buttons}
      <Button icon="play" look="primary" isBusy={run.isPending} onClick={() => run.mutate()}>
        Run all
      </Button>
    </>
  );
  const badgeOf = ({ file }: FileSummary) => {
    const cases = report?.cases.filter((result) => result.file === file) ?? [];
    const failed = cases.filter(({ failures }) => failures.length > 0).length;
    if (failed > 0) return <Badge tone="error">{failed} failed</Badge>;
    return cases.length > 0 && <Badge tone="success">{cases.length} passed</Badge>;
  };
  const failed = report?.cases.filter(({ failures }) => failures.length > 0);
  return (
    <Page title="Tests" about="Cases with canned replies. They need no key, and touch no real data." actions={actions}>
      <ErrorNotice error={run.error} />
      {report && <Totals report={report} />}
      <Loaded query={files}>
        {(all) => (
          <FileList kind="tests" icon="flask-conical" files={all} badgeOf={badgeOf}>
            <Empty icon="flask-conical" title="No tests yet" actions={buttons}>
              Write a case, or turn a past run into one.
            </Empty>
          </FileList>
        )}
      </Loaded>
      {failed?.map((result, index) => (
        <FailedCase
          key={index}
          result={result}
          onOpen={(line) => go("tests", result.file.replace("tests/", ""), String(line))}
        />
      ))}
      {dialog === "new" && <NewFile kind="tests" onClose={() => setDialog(undefined)} />}
      {dialog === "from a run" && <TestFromRun onClose={() => setDialog(undefined)} />}
    </Page>
  );
}

import { useState } from "react";
import { useRoute } from "../app/route";
import type { OpenFile } from "../document/OpenFile";
import { useCheck, useFile } from "../document/useFile";
import { Button } from "../ui/Button";
import { useShortcut } from "../ui/keys";
import { ErrorNotice } from "../ui/Notice";
import { Empty, Loaded, Loading } from "../ui/states";
import { addressOf, useTestRun } from "./api";
import { FailedCase, PassedCase, Totals } from "./TestResults";
import { TextFrame, TextPane } from "./TextFrame";

export default function TestPage({ name }: { name: string }) {
  return <Loaded query={useFile(addressOf("tests", name))}>{(file) => <Editor file={file} />}</Loaded>;
}

function Editor({ file }: { file: OpenFile }) {
  const { problems } = useCheck(file.address, file.state.get().base.file, file.draft);
  const { report, run } = useTestRun(file.address.name, () => file.save());
  const firstLine = Number(useRoute()[2]);
  const [goal, setGoal] = useState(firstLine > 0 ? { line: firstLine } : undefined);
  useShortcut("mod+enter", () => run.mutate());
  const action = (
    <Button icon="play" look="primary" shortcut="mod+enter" isBusy={run.isPending} onClick={() => run.mutate()}>
      Run
    </Button>
  );
  return (
    <TextFrame section="tests" file={file} action={action}>
      <div className="panes">
        <TextPane file={file} problems={problems} goal={goal} onOpen={({ line }) => setGoal({ line })} />
        <section className="side half" aria-label="Results">
          <div className="scroll padded stack" tabIndex={0}>
            <ErrorNotice error={run.error} />
            {report && <Totals report={report} />}
            {report?.cases.map((result, index) =>
              result.failures.length > 0 ? (
                <FailedCase key={index} result={result} onOpen={(line) => setGoal({ line })} />
              ) : (
                <PassedCase key={index} result={result} />
              ),
            )}
            {!report && run.isPending && <Loading />}
            {!report && !run.isPending && !run.error && (
              <Empty icon="flask-conical" title="Not run yet">
                Run saves the file, and shows how each case ends.
              </Empty>
            )}
          </div>
        </section>
      </div>
    </TextFrame>
  );
}

import { useState } from "react";
import { Button } from "../ui/Button";
import { Badge } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { useEvaluations, type Progress } from "./api";
import { FileList } from "./FileList";
import { NewFile } from "./NewFile";

function badgeOf({ progress }: { progress: Progress | null }) {
  if (!progress?.running) return null;
  return (
    <Badge tone="info" icon="loader-circle">
      {progress.done} of {progress.total}
    </Badge>
  );
}

export default function EvaluationList() {
  const files = useEvaluations();
  const [isAdding, setAdding] = useState(false);
  const button = (
    <Button icon="plus" look="primary" onClick={() => setAdding(true)}>
      New evaluation
    </Button>
  );
  return (
    <Page
      title="Evaluations"
      about="Score what real models make of a data set, and compare prompts or models."
      actions={!!files.data?.length && button}
    >
      <Loaded query={files}>
        {(all) => (
          <FileList kind="evaluations" icon="scale" files={all} badgeOf={badgeOf}>
            <Empty icon="scale" title="No evaluations yet" actions={button}>
              An evaluation runs an agent, a workflow or a tool on each row of a table, and scores the results.
            </Empty>
          </FileList>
        )}
      </Loaded>
      {isAdding && <NewFile kind="evaluations" onClose={() => setAdding(false)} />}
    </Page>
  );
}

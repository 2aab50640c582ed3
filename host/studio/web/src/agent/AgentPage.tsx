import { FileFrame } from "../document/FileFrame";
import type { OpenFile } from "../document/OpenFile";
import { useCheck, useFile } from "../document/useFile";
import { IconButton } from "../ui/Button";
import { revealPanel, useIsPhone } from "../ui/phone";
import { ProblemList } from "../ui/ProblemList";
import { Loaded } from "../ui/states";
import { AgentForm } from "./AgentForm";
import { Playground } from "./Playground";

export default function AgentPage({ name }: { name: string }) {
  return <Loaded query={useFile({ kind: "agents", name })}>{(file) => <Editor file={file} />}</Loaded>;
}

function Editor({ file }: { file: OpenFile }) {
  const path = file.state.get().base.file;
  const { problems } = useCheck(file.address, path, file.draft);
  const action = useIsPhone() && (
    <IconButton icon="play" look="primary" label="Go to the playground" onClick={revealPanel} />
  );
  return (
    <FileFrame file={file} problems={problems} view="Form" action={action} side={<Playground file={file} />}>
      <div className="pane">
        <AgentForm file={file} problems={problems.filter((problem) => problem.file === path)} />
        <div className="tray">
          <ProblemList problems={problems} />
        </div>
      </div>
    </FileFrame>
  );
}

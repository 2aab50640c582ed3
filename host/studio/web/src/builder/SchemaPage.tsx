import { FileFrame } from "../document/FileFrame";
import type { OpenFile } from "../document/OpenFile";
import { useCheck, useFile } from "../document/useFile";
import { SchemaEditor } from "../form/SchemaEditor";
import { ProblemList } from "../ui/ProblemList";
import { Loaded } from "../ui/states";

export default function SchemaPage({ name }: { name: string }) {
  return <Loaded query={useFile({ kind: "schemas", name })}>{(file) => <Editor file={file} />}</Loaded>;
}

function Editor({ file }: { file: OpenFile }) {
  const { problems } = useCheck(file.address, file.state.get().base.file, file.draft);
  return (
    <FileFrame file={file} problems={problems} view="Form">
      <div className="pane">
        <div className="scroll measure">
          <SchemaEditor
            title="Structured answer"
            hint={`An agent or a model node with \`output_class: ${file.address.name}\` answers in this form.`}
            takesList={false}
            value={file.draft.value}
            onChange={(schema) => file.edit(() => schema, "schema")}
          />
        </div>
        <div className="tray">
          <ProblemList problems={problems} />
        </div>
      </div>
    </FileFrame>
  );
}

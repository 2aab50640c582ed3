import type { Problem } from "../api/types";
import type { OpenFile } from "../document/OpenFile";
import { NameInput, type ControlProps } from "../form/controls";
import { SchemaForm } from "../form/SchemaForm";
import { textOf } from "../json";
import { RenameHandle } from "../refactor/RenameHandle";
import { ICON_NAMES, iconNamed, Tile } from "../ui/Icon";
import { NODE, TOOL } from "./schemas";

function IconChoice({ value, ...rest }: ControlProps) {
  const name = textOf(value);
  return (
    <div className="row">
      <Tile icon={iconNamed(name, "box")} category="custom" />
      <NameInput {...rest} value={name} options={ICON_NAMES.filter((icon) => icon.includes(name)).slice(0, 100)} />
    </div>
  );
}

export function Settings({ file, problems, hasBody }: { file: OpenFile; problems: Problem[]; hasBody: boolean }) {
  const schema = file.address.kind === "nodes" ? NODE : TOOL;
  return (
    <div className="scroll section stack">
      <SchemaForm
        schema={schema}
        only={Object.keys(schema.properties).filter((key) => hasBody || key !== "needs")}
        controls={{ icon: (props) => <IconChoice {...props} /> }}
        value={file.draft.value}
        problems={problems}
        onChange={(value, key) => file.edit(() => value, key)}
      />
      <RenameHandle file={file} />
    </div>
  );
}

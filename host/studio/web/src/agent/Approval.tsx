import { useTools } from "../api/queries";
import { Choice, NameInput, type ControlProps } from "../form/controls";
import { isList, textOf } from "../json";
import { Button, IconButton } from "../ui/Button";

const [NONE, ALL, SOME] = ["Only where a tool asks for it", "For every call", "For the tools listed"];

/** `require_tool_approval`, which is a flag or a list of tools. */
export function Approval({ id, value, onChange }: ControlProps) {
  const names = (useTools().data ?? []).map(({ name }) => name.replace(/^.*[:/]/, ""));
  const choose = (mode?: string) => onChange(mode === SOME ? [] : mode === ALL || undefined);
  return (
    <div className="items">
      <Choice id={id} choices={[NONE, ALL, SOME]} value={isList(value) ? SOME : value ? ALL : NONE} onChange={choose} />
      {isList(value) && (
        <>
          {value.map((name, index) => (
            <div key={index} className="item">
              <NameInput
                label={`Tool ${index + 1}`}
                options={[...new Set(names)]}
                value={textOf(name)}
                onChange={(next = "") => onChange(value.with(index, next))}
              />
              <IconButton
                icon="x"
                label={`Remove tool ${index + 1}`}
                onClick={() => onChange(value.toSpliced(index, 1))}
              />
            </div>
          ))}
          <Button icon="plus" isRepeatable onClick={() => onChange([...value, ""])}>
            Add a name
          </Button>
        </>
      )}
    </div>
  );
}

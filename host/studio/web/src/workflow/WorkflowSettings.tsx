/** What the inspector shows while no one node is selected. */
import { count } from "../format";
import { TextInput } from "../form/controls";
import { Field } from "../form/Field";
import { SchemaEditor } from "../form/SchemaEditor";
import { getIn, setIn, textOf, type Path } from "../json";
import { Button } from "../ui/Button";
import { keyLabel } from "../ui/keys";
import { Section } from "../ui/Page";
import type { Board } from "./useBoard";

const KEYS: [string, string][] = [
  ["Add a node after the selected one", "n"],
  ["Select the node that has the focus", "enter"],
  ["Go to its fields; Escape goes back", "i"],
  ["Select several, by dragging", "shift"],
  ["Copy, to paste in any workflow", "mod+c"],
  ["Arrange", "shift+l"],
  ["Save and run", "mod+enter"],
];

/** Where a file has a field of the whole workflow, or else should. */
export function placeOf(file: unknown, key: string): Path {
  const places = [[key], ["graph", key], ["meta", key]];
  const isWrapped = getIn(file, ["graph"]) !== undefined;
  return places.find((path) => getIn(file, path) !== undefined) ?? (isWrapped ? ["meta", key] : [key]);
}

export function WorkflowSettings({ board: { file, selected, ...board } }: { board: Board }) {
  const { value } = file.draft;
  const field = (key: string) => ({
    value: getIn(value, placeOf(value, key)),
    onChange: (next: unknown) => file.edit((current) => setIn(current, placeOf(current, key), next), key),
  });
  const description = field("description");
  return (
    <div className="scroll">
      {selected.length > 1 && (
        <Section title={`${count(selected.length, "node")} selected`}>
          <Button icon="trash" onClick={() => board.remove(selected.map(({ id }) => id))}>
            Delete them
          </Button>
        </Section>
      )}
      <Section title="Workflow">
        <Field label="Description">
          {(id) => <TextInput id={id} rows={2} {...description} value={textOf(description.value)} />}
        </Field>
      </Section>
      <SchemaEditor
        title="Initial state"
        hint="A run’s message is always at `input`. List any other values that it starts with."
        {...field("input_schema")}
      />
      <Section title="Keys">
        <p className="muted">Select a node to edit it. Drag from a handle to connect it.</p>
        {KEYS.map(([what, shortcut]) => (
          <div key={shortcut} className="row">
            <span className="grow muted">{what}</span>
            <kbd>{keyLabel(shortcut)}</kbd>
          </div>
        ))}
      </Section>
    </div>
  );
}

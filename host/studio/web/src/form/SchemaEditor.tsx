/** Edits a JSON Schema, as a list of its fields or as JSON. What the list does not show is kept. */
import { useState } from "react";
import { Code } from "../code/Code";
import { fieldsOf, freeName, isList, listOf, setIn, textOf, unlessEmpty, withField } from "../json";
import { Button, IconButton } from "../ui/Button";
import { Notice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Tabs } from "../ui/Tabs";
import { Prose } from "../ui/text";
import { Choice, CommittedInput, LooseInput, TextInput, useJsonText } from "./controls";

const TYPES: unknown[] = ["string", "number", "integer", "boolean", "array", "object"];

interface Props {
  value: unknown;
  onChange: (schema: unknown) => void;
}

export function SchemaEditor({ title, hint, ...props }: Props & { title: string; hint: string }) {
  const [chosen, choose] = useState<"Fields" | "JSON">("Fields");
  // Studio's list of fields stays a list.
  const view = isList(props.value) && props.value.length > 0 ? "JSON" : chosen;
  return (
    <Section
      title={title}
      action={<Tabs label={title} isSwitch tabs={["Fields", "JSON"] as const} value={view} onChange={choose} />}
    >
      <p className="muted">
        <Prose text={hint} />
      </p>
      {view === "Fields" ? <FieldList {...props} /> : <AsJson title={title} {...props} />}
    </Section>
  );
}

function AsJson({ title, value, onChange }: Props & { title: string }) {
  const { text, isValid, type } = useJsonText(value, onChange);
  return (
    <>
      <div className="boxed-code">
        <Code label={`${title}, as JSON Schema`} language="json" value={text} onChange={type} />
      </div>
      {!isValid && <Notice tone="error">Not a JSON object yet, so it has no effect.</Notice>}
    </>
  );
}

function FieldList({ value, onChange }: Props) {
  const schema = fieldsOf(value);
  const [properties, required] = [fieldsOf(schema.properties), listOf(schema.required)];
  const update = (next: object, names: unknown[]) =>
    onChange(withField({ type: "object", ...schema, properties: next }, "required", unlessEmpty(names)));
  const rename = (from: string, to: string) => {
    if (Object.hasOwn(properties, to)) return;
    const renamed = Object.entries(properties).map(([name, field]) => [name === from ? to : name, field] as const);
    update(
      Object.fromEntries(renamed),
      required.map((name) => (name === from ? to : name)),
    );
  };
  const add = () =>
    update({ ...properties, [freeName("field", new Set(Object.keys(properties)))]: { type: "string" } }, required);
  return (
    <div className="items">
      {Object.entries(properties).map(([name, written], index) => {
        const [field, others] = [fieldsOf(written), required.filter((other) => other !== name)];
        const set = (key: string) => (next: unknown) => onChange(setIn(schema, ["properties", name, key], next));
        return (
          <div key={index} className="schema-field" role="group" aria-label={`Field ${index + 1}`}>
            <CommittedInput label="Name" value={name} onChange={(to) => rename(name, to)} />
            <Choice label="Type" choices={TYPES} placeholder="any" value={field.type} onChange={set("type")} />
            <label className="row">
              <input
                type="checkbox"
                checked={required.includes(name)}
                onChange={({ target }) => update(properties, target.checked ? [...others, name] : others)}
              />
              Required
            </label>
            <IconButton
              icon="x"
              label={`Remove ${name}`}
              onClick={() => update(withField(properties, name, undefined), others)}
            />
            <TextInput
              label="Description"
              placeholder="Description"
              value={textOf(field.description)}
              onChange={set("description")}
            />
            <LooseInput label="Default" placeholder="Default" value={field.default} onChange={set("default")} />
          </div>
        );
      })}
      <Button icon="plus" onClick={add}>
        Add a field
      </Button>
    </div>
  );
}

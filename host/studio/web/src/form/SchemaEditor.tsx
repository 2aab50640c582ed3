/** Edits a JSON Schema, as a list of its fields or as JSON. What the list does not show is kept. */
import { useState } from "react";
import { Code } from "../code/Code";
import {
  fieldsOf,
  freeName,
  isList,
  listOf,
  renameField,
  setIn,
  textOf,
  unlessEmpty,
  withField,
  type Fields,
} from "../json";
import { isTypo, typoOf } from "../typos";
import { Button, IconButton } from "../ui/Button";
import { Section } from "../ui/Page";
import { Tabs } from "../ui/Tabs";
import { Disclosure, Prose } from "../ui/text";
import { toast } from "../ui/toast";
import { Choice, CommittedInput, LooseInput, readLoosely, TextInput, TypoNote, useJsonText } from "./controls";
import { shapeOf } from "./schema";

const TYPES: unknown[] = ["string", "number", "integer", "boolean", "array", "object"];

interface Props {
  value: unknown;
  onChange: (schema: unknown) => void;
}

interface JsonProps extends Props {
  title: string;
  /** Whether it may be Studio's list of fields. */
  takesList?: boolean;
}

export function SchemaEditor({ hint, ...props }: JsonProps & { hint: string }) {
  const { title, value } = props;
  const [chosen, choose] = useState<"Fields" | "JSON">("Fields");
  // Studio's list of fields stays a list.
  const view = isTypo(value) || (isList(value) && value.length > 0) ? "JSON" : chosen;
  const typeJson = (schema: unknown) => {
    choose("JSON");
    props.onChange(schema);
  };
  return (
    <Section
      title={title}
      action={<Tabs label={title} isSwitch tabs={["Fields", "JSON"] as const} value={view} onChange={choose} />}
    >
      <p className="muted">
        <Prose text={hint} />
      </p>
      {view === "Fields" ? <FieldList {...props} /> : <AsJson {...props} onChange={typeJson} />}
    </Section>
  );
}

function AsJson({ title, value, onChange, takesList = true }: JsonProps) {
  const { text, type } = useJsonText(value, onChange, takesList);
  return (
    <>
      <div className="boxed-code">
        <Code label={`${title}, as JSON Schema`} language="json" value={text} onChange={type} />
      </div>
      <TypoNote value={value} />
    </>
  );
}

function holdsText(field: Fields, root: unknown): boolean {
  const { type, choices } = shapeOf(field, root);
  return type === "string" || (type === "choice" && choices.every((choice) => typeof choice === "string"));
}

/** A default stays what was typed, and is read as the new type has it. */
function withType(field: Fields, type: unknown): Fields {
  // Some providers refuse a list that does not say what it holds.
  const items = type === "array" ? (field.items ?? { type: "string" }) : undefined;
  const typed = withField(withField(field, "type", type), "items", items);
  const text = typoOf(field.default) ?? textOf(field.default);
  if (text === "" || type === undefined) return typed;
  return withField(typed, "default", type === "string" ? text : readLoosely(text));
}

function FieldList({ value, onChange }: Props) {
  const schema = fieldsOf(value);
  const [properties, required] = [fieldsOf(schema.properties), listOf(schema.required)];
  const update = (next: object, names: unknown[]) =>
    onChange(withField({ type: "object", ...schema, properties: next }, "required", unlessEmpty(names)));
  const rename = (from: string, to: string) => {
    if (Object.hasOwn(properties, to)) return toast(`Another field has the name \`${to}\``, "error");
    update(
      renameField(properties, from, to),
      required.map((name) => (name === from ? to : name)),
    );
  };
  const add = () =>
    update(withField(properties, freeName("field", new Set(Object.keys(properties))), { type: "string" }), required);
  return (
    <div className="items">
      {Object.entries(properties).map(([name, written], index) => {
        const [field, others] = [fieldsOf(written), required.filter((other) => other !== name)];
        const set = (key: string) => (next: unknown) => onChange(setIn(schema, ["properties", name, key], next));
        const retype = (type: unknown) => onChange(setIn(schema, ["properties", name], withType(field, type)));
        const fallback = { label: "Default", placeholder: "Default", onChange: set("default") };
        return (
          <div key={index} className="schema-field" role="group" aria-label={`Field ${index + 1}`}>
            <CommittedInput label="Name" value={name} onChange={(to) => rename(name, to)} />
            <Choice label="Type" choices={TYPES} placeholder="any" value={field.type} onChange={retype} />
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
            {holdsText(field, schema) ? (
              <TextInput {...fallback} value={textOf(field.default)} />
            ) : (
              <LooseInput {...fallback} value={field.default} />
            )}
            <Contents value={field} onChange={(next) => onChange(setIn(schema, ["properties", name], next))} />
          </div>
        );
      })}
      <Button icon="plus" isRepeatable onClick={add}>
        Add a field
      </Button>
    </div>
  );
}

/** What a list holds, or the fields of an object. */
function Contents({ value, onChange }: Props) {
  const field = fieldsOf(value);
  if (field.type === "object") {
    return (
      <Disclosure summary="Its fields">
        <FieldList value={field} onChange={onChange} />
      </Disclosure>
    );
  }
  if (field.type !== "array" || isList(field.items)) return null;
  const items = fieldsOf(field.items);
  const setItems = (next: unknown) => onChange(withField(field, "items", next));
  return (
    <div className="items">
      <div className="row">
        <small>Each item is</small>
        <Choice
          label="Type of the items"
          choices={TYPES}
          placeholder="any"
          value={items.type}
          onChange={(type) => setItems(withType(items, type))}
        />
      </div>
      <Contents value={items} onChange={setItems} />
    </div>
  );
}

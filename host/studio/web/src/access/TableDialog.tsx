/** Adds or changes one table of `tenon.toml`. */
import { useState } from "react";
import { useDefinitions, useServices } from "../api/queries";
import { Choice, JsonInput, LooseInput, NameInput, Switch } from "../form/controls";
import { Field } from "../form/Field";
import { fieldsOf, getIn, isEqual, isFields, listOf, setIn, textOf, unlessEmpty, type Fields } from "../json";
import { Button } from "../ui/Button";
import { pickFiles } from "../ui/files";
import { ErrorNotice } from "../ui/Notice";
import { ChangeDialog } from "./ChangeDialog";
import { CredentialFields, KeyName, referenceTo, variableFor, withCredential, type Credential } from "./Credential";
import { FORMS, type TableField } from "./forms";
import { wordsOf } from "./GrantDialog";
import { useSection } from "./tables";

const MOST_SPEC_BYTES = 24 << 20;
const STORED = /^\{\{var\.(.*)\}\}$/;

type Section = keyof typeof FORMS;

/** The JSON merge patch from `old` to `next`. Only what was edited is sent, so hidden values and other keys stay. */
function patchOf(old: Fields, next: Fields): Fields {
  const keys = Object.keys({ ...next, ...old }).filter((key) => !isEqual(old[key], next[key]));
  const change = (before: unknown, after: unknown) =>
    isFields(before) && isFields(after) ? patchOf(before, after) : (after ?? null);
  return Object.fromEntries(keys.map((key) => [key, change(old[key], next[key])]));
}

/** The table without the fields that its form does not show now. */
function completed(fields: TableField[], table: Fields, name: string): Fields {
  let result: unknown = table;
  for (const field of fields) {
    const { key, label, type, isRequired, when = () => true } = field;
    const path = key.split(".");
    let value = when(table) && !key.startsWith("$") ? getIn(table, path) : undefined;
    if (when(table) && type === "secret") {
      const variable = value === undefined && isRequired ? usualKeyName(name, field) : STORED.exec(textOf(value))?.[1];
      if (variable !== undefined) value = referenceTo(variable);
    }
    if (when(table) && isRequired && value === undefined) throw new Error(`“${label}” is required`);
    result = setIn(result, path, value);
  }
  const verify = unlessEmpty(fieldsOf(fieldsOf(result).verify));
  return fieldsOf(
    setIn(setIn(result, ["verify"], table.$when === "verify" ? verify : undefined), ["$name"], undefined),
  );
}

const usualKeyName = (name: string, { key }: TableField) => variableFor(name, key.replace("verify.", ""));

export function TableDialog({
  section,
  name: oldName,
  onClose,
}: {
  section: Section;
  name?: string;
  onClose: () => void;
}) {
  const { noun, fields, credential: holder, start } = FORMS[section];
  const all = useSection(section);
  const isNew = section !== "model" && oldName === undefined;
  const [old] = useState(() => (section === "model" ? all : fieldsOf(oldName && all[oldName])));
  const [edited, setEdited] = useState<Fields>({ ...start?.(old), ...old });
  const [name = "", setName] = useState(oldName);
  const [credential, setCredential] = useState<Credential>({
    source: isNew ? (holder === "provider" ? "key" : "none") : "kept",
  });
  const [spec, setSpec] = useState<SpecFile>();
  const suggestions = {
    providers: useServices().data?.providers,
    workflows: useDefinitions().data?.flatMap(({ kind, name }) => (kind === "workflows" ? [name] : [])),
  };
  const table: Fields = { ...edited, $name: name };
  const usualName = variableFor(name, holder === "provider" ? "API_KEY" : "KEY");

  const change = () => {
    if (isNew && !name) throw new Error("give it a name");
    if (isNew && Object.hasOwn(all, name)) throw new Error(`\`${name}\` exists; change it in the list`);
    if (isNew && section === "apis" && !spec) throw new Error("choose its OpenAPI file");
    const plain = completed(fields, table, name);
    const next = holder ? withCredential(plain, credential, holder, usualName) : plain;
    return { set: { section, name: name || undefined, values: patchOf(old, next), spec_text: spec?.text } };
  };
  return (
    <ChangeDialog
      title={isNew ? `New ${noun}` : `Change ${oldName ?? `the ${noun}`}`}
      action="Apply"
      change={change}
      onClose={onClose}
    >
      {isNew && (
        <Field label="Name" isRequired>
          {(id) => (
            <NameInput
              id={id}
              options={section === "providers" ? suggestions.providers : []}
              value={name}
              onChange={setName}
            />
          )}
        </Field>
      )}
      {section === "apis" && <SpecField present={textOf(old.spec)} value={spec} onChange={setSpec} />}
      {fields
        .filter(({ when }) => when?.(table) ?? true)
        .map((field) => (
          <Control
            key={field.key}
            field={field}
            usualKey={field.isRequired ? usualKeyName(name, field) : "None"}
            options={field.suggests && suggestions[field.suggests]}
            value={getIn(table, field.key.split("."))}
            onChange={(value) => setEdited(fieldsOf(setIn(edited, field.key.split("."), value)))}
          />
        ))}
      {holder && (
        <CredentialFields
          holder={holder}
          usualName={usualName}
          canKeep={!isNew}
          value={credential}
          onChange={setCredential}
        />
      )}
    </ChangeDialog>
  );
}

interface ControlProps {
  field: TableField;
  usualKey: string;
  options?: string[];
  value: unknown;
  onChange: (value: unknown) => void;
}

function Control({
  field: { label, type, choices, help, isRequired },
  usualKey,
  options,
  value,
  onChange,
}: ControlProps) {
  const [words, setWords] = useState<string | undefined>(listOf(value).join(", "));
  const text = textOf(value);
  if (type === "secret") {
    const variable = STORED.exec(text)?.[1];
    const placeholder = variable === undefined && text ? `Now ${text}` : usualKey;
    return (
      <KeyName
        label={label}
        placeholder={placeholder}
        value={variable}
        onChange={(name) => onChange(name && `{{var.${name}}}`)}
      />
    );
  }
  const typeWords = (typed?: string) => {
    setWords(typed);
    onChange(unlessEmpty(wordsOf(typed)));
  };
  const control = (id: string) => {
    if (choices) {
      const nameOf = (key: string) => choices[key] ?? key;
      return (
        <Choice
          id={id}
          choices={Object.keys(choices)}
          nameOf={nameOf}
          value={text}
          onChange={(key) => onChange(key || undefined)}
        />
      );
    }
    if (type === "list") return <NameInput id={id} value={words} onChange={typeWords} />;
    if (type === "number") return <LooseInput id={id} value={value} onChange={onChange} />;
    if (type === "json") return <JsonInput id={id} value={value} onChange={onChange} />;
    if (type === "switch")
      return <Switch id={id} value={value !== false} onChange={(isOn) => onChange(isOn && undefined)} />;
    return <NameInput id={id} options={options} value={text} onChange={onChange} />;
  };
  return (
    <Field label={label} help={help} isRequired={isRequired} isInline={type === "switch"}>
      {control}
    </Field>
  );
}

interface SpecFile {
  name: string;
  text: string;
}

function SpecField({
  present,
  value,
  onChange,
}: {
  present: string;
  value?: SpecFile;
  onChange: (file?: SpecFile) => void;
}) {
  const [error, setError] = useState<string>();
  const read = async ([file]: File[]) => {
    if (!file) return;
    onChange(undefined);
    if (file.size > MOST_SPEC_BYTES) return setError("the file is larger than 24 MB; put it in the project yourself");
    try {
      onChange({ name: file.name, text: new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer()) });
      setError(undefined);
    } catch {
      setError(`${file.name} cannot be read as UTF-8; save it in that encoding`);
    }
  };
  return (
    <>
      <div className="row">
        <Button icon="upload" onClick={() => pickFiles({ accept: ".json,.yaml,.yml" }, (files) => void read(files))}>
          Choose the OpenAPI file
        </Button>
        <small className="grow clip">{value?.name ?? present}</small>
      </div>
      <ErrorNotice error={error} />
    </>
  );
}

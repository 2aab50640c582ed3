import { useState } from "react";
import { useTools } from "../api/queries";
import { Choice, NameInput } from "../form/controls";
import { Field } from "../form/Field";
import { fieldsOf, listOf, setIn, textOf, type Fields } from "../json";
import { ChangeDialog } from "./ChangeDialog";
import { CredentialFields, variableFor, withCredential, type Credential } from "./Credential";
import { useSection } from "./tables";

/** What a grant can allow, and the label of the one thing to name. */
const ABILITIES = {
  http: ["Send requests", "Address"],
  tools: ["Call a tool", "Tool"],
  model: ["Call models", ""],
  dirs: ["Read a folder", "Folder"],
  writable: ["Write in a folder", "Folder"],
  sign: ["Sign data", "Signing connection"],
  "state.read": ["Read the state", "Path"],
  "state.write": ["Write the state", "Path"],
} as const;

type Ability = keyof typeof ABILITIES;

export const wordsOf = (text = ""): string[] => text.split(/[\s,]+/).filter(Boolean);

interface Props {
  name: string;
  /** The grant that a denial asks for, as in `tenon.toml`. */
  asked?: Fields;
  onClose: () => void;
  onApplied?: () => void;
}

export function GrantDialog({ name, asked, ...dialog }: Props) {
  const [entry] = listOf(asked?.http);
  const [ability = "http", setAbility] = useState<Ability>();
  const [target, setTarget] = useState<string | undefined>(textOf(fieldsOf(entry).url ?? entry));
  const [methods, setMethods] = useState<string | undefined>(listOf(fieldsOf(entry).methods).join(", "));
  const [credential, setCredential] = useState<Credential>({ source: "none" });
  const [tools, connections] = [useTools().data?.map((tool) => tool.name), Object.keys(useSection("connections"))];
  const [usualName, label] = [variableFor(name, "KEY"), ABILITIES[ability][1]];
  const common = { title: `Grant to ${name}`, action: "Grant", ...dialog };
  if (asked && entry === undefined)
    return <ChangeDialog {...common} change={() => ({ grant: { name, add: asked } })} />;

  const described = (): Fields => {
    const text = target?.trim();
    if (ability === "model") return { model: true };
    if (!text) throw new Error(`give the ${label.toLowerCase()}`);
    if (ability === "writable") return { dirs: [{ path: text, write: true }] };
    if (ability !== "http") return fieldsOf(setIn({}, ability.split("."), [text]));
    const verbs = wordsOf(methods?.toUpperCase());
    const table = withCredential({ url: text, ...(verbs[0] && { methods: verbs }) }, credential, "grant", usualName);
    return { http: [Object.keys(table).length > 1 ? table : text] };
  };
  return (
    <ChangeDialog {...common} change={() => ({ grant: { name, add: described() } })}>
      {!asked && (
        <Field label="Let it">
          {(id) => (
            <Choice<Ability>
              id={id}
              choices={Object.keys(ABILITIES) as Ability[]}
              nameOf={(key) => ABILITIES[key][0]}
              value={ability}
              onChange={setAbility}
            />
          )}
        </Field>
      )}
      {label && (
        <Field
          label={label}
          isRequired
          help={
            ability === "http" ? "It covers every path beneath it, as in `https://api.example.com/v2/`." : undefined
          }
        >
          {(id) => (
            <NameInput
              id={id}
              options={ability === "tools" ? tools : ability === "sign" ? connections : []}
              value={target}
              onChange={setTarget}
            />
          )}
        </Field>
      )}
      {ability === "http" && (
        <>
          <Field label="Methods">
            {(id) => <NameInput id={id} placeholder="All" value={methods} onChange={setMethods} />}
          </Field>
          <CredentialFields holder="grant" usualName={usualName} value={credential} onChange={setCredential} />
        </>
      )}
    </ChangeDialog>
  );
}

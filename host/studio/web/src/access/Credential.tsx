/** How a grant, a provider, an MCP server or an API proves who is calling. */
import { useVariables } from "../api/queries";
import { Choice, NameInput } from "../form/controls";
import { Field } from "../form/Field";
import { fieldsOf, setIn, textOf, unlessEmpty, type Fields } from "../json";
import { useSection } from "./tables";

const SOURCES = { kept: "What it has now", none: "Nothing", key: "A stored key", connection: "A connection" };
const PLACES = {
  bearer: "A bearer token",
  headers: "A header",
  query: "A query parameter",
  path: "The start of the path",
};

export interface Credential {
  source: keyof typeof SOURCES;
  variable?: string;
  place?: keyof typeof PLACES;
  /** The name of the header or the parameter. */
  field?: string;
  prefix?: string;
  connection?: string;
}

/** A provider knows where its key goes, and only a grant can put one in the path. */
type Holder = "grant" | "provider" | "service";

const isSecret = (value: unknown) => /\{\{|^(env|var):|^\(hidden\)$/.test(textOf(value));

/** The paths of a table's keys and connection. */
function secretPaths(table: Fields): string[][] {
  const inner = ["headers", "query"].flatMap((place) =>
    Object.entries(fieldsOf(table[place])).flatMap(([name, value]) => (isSecret(value) ? [[place, name]] : [])),
  );
  return [...["auth", "api_key", "token_env", "path"].filter((key) => table[key]).map((key) => [key]), ...inner];
}

/** What a table authenticates with, in words. */
export function credentialsOf(table: Fields): string[] {
  return secretPaths(table).map(([key = "", name]) => {
    const text = textOf(name === undefined ? table[key] : fieldsOf(table[key])[name]);
    const [, source, variable] = /(var|env)[.:](\w+)/.exec(text) ?? (key === "token_env" ? ["", "env", text] : []);
    if (key === "auth") return `the connection \`${text}\``;
    if (!variable) return "a value that is written in `tenon.toml`";
    return `the ${source === "var" ? "stored key" : "environment variable"} \`${variable}\``;
  });
}

/** A name for the stored key of this tool or service. */
export const variableFor = (name: string, ending: string): string =>
  `${name}_${ending}`
    .toUpperCase()
    .replace(/[^A-Z0-9]+/g, "_")
    .replace(/^[^A-Z]+/, "");

export function referenceTo(variable: string): string {
  if (/^[A-Z][A-Z0-9_]*$/.test(variable)) return `{{var.${variable}}}`;
  throw new Error("a key's name has capitals, digits and `_`; you type the key itself in the next step");
}

export function withCredential(table: Fields, credential: Credential, holder: Holder, usualName: string): Fields {
  const { source, variable = usualName, place = "bearer", field, prefix = "", connection } = credential;
  if (source === "kept") return table;
  let bare = secretPaths(table).reduce<unknown>((rest, path) => setIn(rest, path, undefined), table);
  for (const key of ["headers", "query"]) bare = setIn(bare, [key], unlessEmpty(fieldsOf(fieldsOf(bare)[key])));
  const set = (path: string[], value: unknown) => fieldsOf(setIn(bare, path, value));
  // Without even an empty key, a built-in provider would send its usual one.
  if (source === "none") return set(["api_key"], holder === "provider" && table.base_url ? "" : undefined);
  if (source === "connection") {
    if (!connection) throw new Error("choose a connection; Settings has those that there are");
    return set(["auth"], connection);
  }
  const reference = referenceTo(variable);
  if (holder === "provider") return set(["api_key"], reference);
  if (place === "bearer") return set(["headers", "Authorization"], `Bearer ${reference}`);
  if (place === "path") return set(["path"], prefix + reference);
  if (!field) throw new Error(`name the ${place === "query" ? "parameter" : "header"}`);
  return set([place, field], prefix + reference);
}

interface KeyNameProps {
  label: string;
  value: string | undefined;
  placeholder: string;
  onChange: (name: string | undefined) => void;
}

export function KeyName({ label, onChange, ...rest }: KeyNameProps) {
  const names = useVariables().data?.map(({ name }) => name);
  return (
    <Field label={label} help="The name of a stored key. For a new name, you type the key itself in the next step.">
      {(id) => <NameInput id={id} options={names} onChange={(name) => onChange(name?.toUpperCase())} {...rest} />}
    </Field>
  );
}

interface Props {
  holder: Holder;
  usualName: string;
  canKeep?: boolean;
  value: Credential;
  onChange: (credential: Credential) => void;
}

export function CredentialFields({ holder, usualName, canKeep, value, onChange }: Props) {
  const { source, place = "bearer" } = value;
  const connections = Object.keys(useSection("connections"));
  const sources = (Object.keys(SOURCES) as Credential["source"][]).filter((key) => canKeep || key !== "kept");
  const places = (Object.keys(PLACES) as (keyof typeof PLACES)[]).filter((key) => holder === "grant" || key !== "path");
  const control = <Key extends keyof Credential>(key: Key) => ({
    value: value[key],
    onChange: (next: Credential[Key] | undefined) => onChange({ ...value, [key]: next }),
  });
  const isPlaced = source === "key" && holder !== "provider";
  return (
    <>
      <Field label="Authenticate with">
        {(id) => <Choice id={id} choices={sources} nameOf={(key) => SOURCES[key]} {...control("source")} />}
      </Field>
      {source === "key" && <KeyName label="Key's name" placeholder={usualName} {...control("variable")} />}
      {isPlaced && (
        <Field label="Send it as">
          {(id) => (
            <Choice id={id} choices={places} nameOf={(key) => PLACES[key]} {...control("place")} value={place} />
          )}
        </Field>
      )}
      {isPlaced && (place === "headers" || place === "query") && (
        <Field label={place === "query" ? "Parameter" : "Header"} isRequired>
          {(id) => <NameInput id={id} {...control("field")} />}
        </Field>
      )}
      {isPlaced && place !== "bearer" && (
        <Field label="Text before the key">{(id) => <NameInput id={id} {...control("prefix")} />}</Field>
      )}
      {source === "connection" && (
        <Field label="Connection" help={connections.length > 0 ? undefined : "There is none yet. Add one in Settings."}>
          {(id) => <Choice id={id} choices={connections} placeholder="Choose" {...control("connection")} />}
        </Field>
      )}
    </>
  );
}

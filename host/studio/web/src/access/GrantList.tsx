import { useState } from "react";
import { fieldsOf, getIn, listOf, textOf, type Fields } from "../json";
import { IconButton } from "../ui/Button";
import { Icon, type IconName } from "../ui/Icon";
import { Prose } from "../ui/text";
import { ChangeDialog } from "./ChangeDialog";
import { credentialsOf } from "./Credential";

interface Item {
  key: string;
  index?: number;
  icon: IconName;
  text: string;
}

function request(entry: Fields): string {
  const [methods, credentials] = [listOf(entry.methods).join(" and "), credentialsOf(entry).join(" and ")];
  return `${methods ? `${methods} requests` : "Requests"} to \`${textOf(entry.url)}\`${credentials && `, with ${credentials}`}`;
}

function folder({ path, write }: Fields): string {
  return `${write ? "Reading and writing" : "Reading"} the folder \`${textOf(path)}\``;
}

const LISTS: [string, IconName, (item: unknown) => string][] = [
  ["http", "globe", (entry) => request(typeof entry === "string" ? { url: entry } : fieldsOf(entry))],
  ["tools", "wrench", (tool) => `Calls of the tool \`${textOf(tool)}\``],
  ["dirs", "folder", (entry) => folder(typeof entry === "string" ? { path: entry } : fieldsOf(entry))],
  ["sign", "signature", (name) => `Signatures by the connection \`${textOf(name)}\``],
  ["state.read", "database", (path) => `Reading the state at \`${textOf(path)}\``],
  ["state.write", "database", (path) => `Writing the state at \`${textOf(path)}\``],
];

function itemsOf(grant: Fields): Item[] {
  const listed = LISTS.flatMap(([key, icon, describe]) =>
    listOf(getIn(grant, key.split("."))).map((item, index) => ({ key, index, icon, text: describe(item) })),
  );
  return grant.model ? [...listed, { key: "model", icon: "sparkles", text: "Models" }] : listed;
}

/** All that `[grants.NAME]` allows, each with a button that revokes it. */
export function GrantList({ name, grant }: { name: string; grant: Fields }) {
  const [doomed, setDoomed] = useState<Item>();
  const items = itemsOf(grant);
  return (
    <>
      {items.length === 0 && <p className="muted">Nothing outside its sandbox.</p>}
      {items.length > 0 && (
        <ul className="entries">
          {items.map((item) => (
            <li key={`${item.key} ${item.index}`} className="row">
              <Icon name={item.icon} />
              <span className="grow">
                <Prose text={item.text} />
              </span>
              <IconButton icon="x" label={`Revoke: ${item.text.replaceAll("`", "")}`} onClick={() => setDoomed(item)} />
            </li>
          ))}
        </ul>
      )}
      {doomed && (
        <ChangeDialog
          title={`Revoke from ${name}`}
          action="Revoke"
          isDangerous
          change={() => ({ revoke: { name, key: doomed.key, index: doomed.index } })}
          onClose={() => setDoomed(undefined)}
        />
      )}
    </>
  );
}

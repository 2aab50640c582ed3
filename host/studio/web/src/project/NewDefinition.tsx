import { useState } from "react";
import { hasStatus } from "../api/client";
import { isJsonFile, writeFile, type Leftovers } from "../api/files";
import { refreshProject, useLanguages } from "../api/queries";
import type { Kind } from "../api/types";
import { go } from "../app/route";
import { KINDS } from "../app/sections";
import { Choice, NameInput } from "../form/controls";
import { Field } from "../form/Field";
import { refuseTypos } from "../typos";
import { FormDialog } from "../ui/Dialog";
import { messageOf } from "../ui/text";
import { startersOf } from "./starters";

/** A text to copy or import, with the file that it is from and a name to suggest. */
export interface Original {
  name: string;
  file: string;
  text: string;
  /** What the text means, if it is from an editor. */
  value?: unknown;
}

const LEFTOVERS = { remove: "Remove them, and start with nothing", keep: "Keep them for the new one" };

export function NewDefinition({ kind, from, onClose }: { kind: Kind; from?: Original; onClose: () => void }) {
  const starters = startersOf(kind, useLanguages());
  const choices = from ? [] : starters.flatMap(({ label }) => label ?? []);
  const [name = "", setName] = useState(from?.name);
  const [choice, choose] = useState(choices[0]);
  // The server says when a name has any, and the choice holds only for that name.
  const [asked, setAsked] = useState<{ name: string; leftovers?: Leftovers }>();
  const leftovers = asked?.name === name ? asked.leftovers : undefined;
  const starter = starters.find(({ label }) => label === choice);
  const file = `${kind}/${name || "NAME"}.${from && isJsonFile(from.file) ? "json" : "yaml"}`;
  const create = async () => {
    if (!/^\w[\w-]*$/.test(name)) throw new Error("give it a name of letters, digits, `_` and `-`");
    const text = from?.text ?? starter?.text.replaceAll("NAME", name) ?? "";
    refuseTypos(from?.value, "not copied");
    await writeFile({ kind, name }, file, text, { leftovers }).catch((error: unknown) => {
      if (hasStatus(error, 409) && messageOf(error).includes("`leftovers`")) setAsked({ name });
      throw hasStatus(error, 412)
        ? new Error(`there is already a ${KINDS[kind].noun} \`${name}\`; choose another name`)
        : error;
    });
    void refreshProject();
    go(kind, name);
  };
  return (
    <FormDialog title={`New ${KINDS[kind].noun}`} action="Create" onSubmit={create} onClose={onClose}>
      <Field label="Name" help={`It becomes \`${file}\``}>
        {(id) => <NameInput id={id} value={name} onChange={setName} />}
      </Field>
      {choices.length > 1 && (
        <Field label="Written as" help={starter?.help}>
          {(id) => <Choice id={id} choices={choices} value={choice} onChange={choose} />}
        </Field>
      )}
      {asked?.name === name && (
        <Field label="Leftovers">
          {(id) => (
            <Choice<Leftovers>
              id={id}
              placeholder="Choose…"
              choices={["remove", "keep"]}
              nameOf={(key) => LEFTOVERS[key]}
              value={leftovers}
              onChange={(chosen) => setAsked({ name, leftovers: chosen })}
            />
          )}
        </Field>
      )}
    </FormDialog>
  );
}

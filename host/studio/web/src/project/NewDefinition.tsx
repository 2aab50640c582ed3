import { useState } from "react";
import { hasStatus } from "../api/client";
import { isJsonFile, writeFile } from "../api/files";
import { refreshProject, useLanguages } from "../api/queries";
import type { Kind } from "../api/types";
import { go } from "../app/route";
import { KINDS } from "../app/sections";
import { Choice, NameInput } from "../form/controls";
import { Field } from "../form/Field";
import { FormDialog } from "../ui/Dialog";
import { startersOf } from "./starters";

/** A text to copy or import, with the file that it is from and a name to suggest. */
export interface Original {
  name: string;
  file: string;
  text: string;
}

export function NewDefinition({ kind, from, onClose }: { kind: Kind; from?: Original; onClose: () => void }) {
  const starters = startersOf(kind, useLanguages());
  const choices = from ? [] : starters.flatMap(({ label }) => label ?? []);
  const [name = "", setName] = useState(from?.name);
  const [choice, choose] = useState(choices[0]);
  const starter = starters.find(({ label }) => label === choice);
  const file = `${kind}/${name || "NAME"}.${from && isJsonFile(from.file) ? "json" : "yaml"}`;
  const create = async () => {
    if (!/^\w[\w-]*$/.test(name)) throw new Error("give it a name of letters, digits, `_` and `-`");
    const text = from?.text ?? starter?.text.replaceAll("NAME", name) ?? "";
    await writeFile({ kind, name }, file, text).catch((error: unknown) => {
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
    </FormDialog>
  );
}

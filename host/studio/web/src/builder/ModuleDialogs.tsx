import { useState } from "react";
import { deleteFile, isJsonFile, isPhpFile, writeFile } from "../api/files";
import { hasStatus } from "../api/client";
import { refreshProject } from "../api/queries";
import type { OpenFile } from "../document/OpenFile";
import { NameInput } from "../form/controls";
import { Field } from "../form/Field";
import { FormDialog } from "../ui/Dialog";
import type { Modules } from "./useModules";

interface Props {
  modules: Modules;
  onClose: () => void;
}

const firstTextOf = (path: string) => (isPhpFile(path) ? "<?php\n\n" : isJsonFile(path) ? "{}\n" : "");

export function NewModule({ modules, suggested, onClose }: Props & { suggested: string }) {
  const [typed, setTyped] = useState<string | undefined>(suggested);
  const create = async () => {
    const path = typed?.trim() ?? "";
    if (!path) throw new Error("give the file a path, such as `lib/money.js`");
    await writeFile(modules.addressOf(path), path, firstTextOf(path), {}).catch((error: unknown) => {
      throw hasStatus(error, 412) ? new Error(`\`${path}\` exists; open it, or choose another path`) : error;
    });
    modules.show(path);
    void refreshProject();
  };
  return (
    <FormDialog title="New file" action="Create" onSubmit={create} onClose={onClose}>
      <Field label="Path" help="Under `lib/`, `src/`, `tools/` or `nodes/`. Any body of the project can import it">
        {(id) => <NameInput id={id} value={typed} onChange={setTyped} />}
      </Field>
    </FormDialog>
  );
}

export function DeleteModule({ modules, file, onClose }: Props & { file: OpenFile }) {
  const { base } = file.state.get();
  const remove = async () => {
    await deleteFile(file.address, base.version);
    file.discard();
    file.keep();
    modules.show(undefined);
    void refreshProject();
  };
  return (
    <FormDialog title={`Delete ${base.file}?`} action="Delete" isDangerous onSubmit={remove} onClose={onClose}>
      <p>This cannot be undone, and any body that imports the file will fail. Runs that have begun keep their copy.</p>
    </FormDialog>
  );
}

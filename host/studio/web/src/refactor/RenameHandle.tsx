import { useState } from "react";
import type { OpenFile } from "../document/OpenFile";
import { listOf, textOf } from "../json";
import { Button } from "../ui/Button";
import { RefactorDialog } from "./RefactorDialog";

/** The engine leaves by these of its own accord. */
const FIXED = ["default", "error", "rejected", "timeout", "toolset"];

/** A button for each of a custom node's handles, which renames it in every workflow. */
export function RenameHandle({ file }: { file: OpenFile }) {
  const [handle, setHandle] = useState<string>();
  const listed = listOf(file.draft.value?.handles).map((name) => textOf(name));
  const handles = [...new Set(listed)].filter((name) => name && !FIXED.includes(name));
  if (file.address.kind !== "nodes" || (handles.length === 0 && !handle)) return null;
  const begin = async (name: string) => {
    if (await file.save()) setHandle(name);
  };
  return (
    <div className="field" role="group" aria-label="Rename a handle">
      <div className="row wrapping">
        {handles.map((name) => (
          <Button key={name} icon="pencil" onClick={() => void begin(name)}>
            Rename {name}
          </Button>
        ))}
      </div>
      <small>A handle that is renamed here keeps its edges in every workflow.</small>
      {handle && (
        <RefactorDialog
          refactoring={{ action: "rename_handle", node: file.address.name, name: handle }}
          onClose={() => setHandle(undefined)}
        />
      )}
    </div>
  );
}

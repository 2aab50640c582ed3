import { useState, type ReactNode } from "react";
import { deleteFile, isJsonFile, isPhpFile } from "../api/files";
import { refreshProject } from "../api/queries";
import type { Problem } from "../api/types";
import { go, link } from "../app/route";
import { KINDS } from "../app/sections";
import { Code } from "../code/Code";
import { withField } from "../json";
import { NewDefinition } from "../project/NewDefinition";
import { Button, IconButton } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { useShortcut } from "../ui/keys";
import { Menu, type MenuItem } from "../ui/Menu";
import { Badge, Notice } from "../ui/Notice";
import { ProblemList } from "../ui/ProblemList";
import { Tabs } from "../ui/Tabs";
import { Conflict, Rivals } from "./Conflict";
import type { OpenFile } from "./OpenFile";

interface Props {
  file: OpenFile;
  /** A second file that is saved with it. */
  source?: OpenFile;
  problems: Problem[];
  /** The name of the view that is not the file's text. */
  view: string;
  menu?: MenuItem[];
  action?: ReactNode;
  /** Stays beside either view. */
  side?: ReactNode;
  children: ReactNode;
}

export async function saveAll(...files: (OpenFile | undefined)[]): Promise<boolean> {
  for (const file of files) if (file && !(await file.save())) return false;
  return true;
}

/** A copy takes neither the original's other names nor its `source` file, which an edit of either would change. */
function copyOf({ draft }: OpenFile, source?: OpenFile): string {
  if (!draft.value) return draft.text;
  const value = withField(draft.value, "aliases", undefined);
  return draft.withValue(source ? { ...withField(value, "source", undefined), body: source.draft.text } : value).text;
}

const formatOf = (file: string) => (isPhpFile(file) ? "PHP" : isJsonFile(file) ? "JSON" : "YAML");

/** What every editor has: saving, undo, conflicts, and the file as text. */
export function FileFrame({ file, source, problems, view, menu = [], action, side, children }: Props) {
  const { base, history, isSaving } = file.state.get();
  const { kind, name } = file.address;
  const textView = formatOf(base.file);
  const [chosen, choose] = useState(file.draft.value ? view : textView);
  const [dialog, setDialog] = useState<"copy" | "delete">();
  const isDirty = file.isDirty || !!source?.isDirty;
  const save = () => void saveAll(source, file);
  useShortcut("mod+s", save);
  useShortcut("mod+z", file.undo, { whileTyping: false });
  useShortcut("mod+shift+z", file.redo, { whileTyping: false });
  useShortcut("mod+y", file.redo, { whileTyping: false });

  const discard = () => [file, source].forEach((open) => open?.discard());
  const remove = async () => {
    await deleteFile(file.address, base.version);
    discard();
    go(kind);
    await refreshProject();
  };
  const items: MenuItem[] = [
    ...menu,
    { label: "Duplicate", icon: "copy", act: () => setDialog("copy") },
    { label: "Discard unsaved edits", icon: "rotate-ccw", act: discard },
    { label: "Delete", icon: "trash", act: () => setDialog("delete") },
  ];
  return (
    <div className="editor">
      <header className="toolbar">
        <a href={link(kind)}>{KINDS[kind].title}</a>
        <span className="muted">/</span>
        <h1 className="clip" title={base.file}>
          {name}
        </h1>
        <Badge tone={isDirty ? "warning" : undefined}>{isDirty ? "Unsaved" : "Saved"}</Badge>
        <span className="grow" />
        <Tabs
          label="View"
          isSwitch
          tabs={isPhpFile(base.file) ? [textView] : [view, textView]}
          value={file.draft.value ? chosen : textView}
          onChange={choose}
        />
        <IconButton
          icon="undo-2"
          label="Undo"
          isRepeatable
          shortcut="mod+z"
          disabled={!history.past.length}
          onClick={file.undo}
        />
        <IconButton
          icon="redo-2"
          label="Redo"
          isRepeatable
          shortcut="mod+shift+z"
          disabled={!history.future.length}
          onClick={file.redo}
        />
        <Menu items={items} />
        <Button icon="save" shortcut="mod+s" disabled={!isDirty} isBusy={isSaving} onClick={save}>
          Save
        </Button>
        {action}
      </header>
      <Conflict file={file} />
      <Rivals file={file} />
      {source && <Conflict file={source} />}
      {source && <Rivals file={source} />}
      <div className="panes">
        {chosen === view && file.draft.value ? (
          children
        ) : (
          <TextView file={file} problems={problems} onType={() => choose(textView)} />
        )}
        {side}
      </div>
      {dialog === "copy" && (
        <NewDefinition
          kind={kind}
          from={{ ...base, text: copyOf(file, source), value: file.draft.value, name: `${name}_copy` }}
          onClose={() => setDialog(undefined)}
        />
      )}
      {dialog === "delete" && (
        <FormDialog
          title={`Delete ${name}?`}
          action="Delete"
          isDangerous
          onSubmit={remove}
          onClose={() => setDialog(undefined)}
        >
          <p>
            This deletes <code>{base.file}</code>. Runs that have begun keep their own copy.
            {(kind === "tools" || kind === "nodes") &&
              " Its grant in tenon.toml and its key-value data are deleted too, also for those runs."}
          </p>
        </FormDialog>
      )}
    </div>
  );
}

function TextView({ file, problems, onType }: { file: OpenFile; problems: Problem[]; onType: () => void }) {
  const path = file.state.get().base.file;
  const [goal, setGoal] = useState<Problem>();
  const onChange = (text: string) => {
    onType();
    file.type(text);
  };
  return (
    <div className="pane">
      <Code
        label={path}
        language={formatOf(path).toLowerCase()}
        value={file.draft.text}
        onChange={onChange}
        problems={problems.filter((problem) => problem.file === path)}
        goal={goal}
      />
      <div className="tray">
        {!file.draft.value && !isPhpFile(path) && (
          <Notice tone="info" isBanner>
            This text cannot be read as a definition, so it can be edited only here.
          </Notice>
        )}
        <ProblemList problems={problems} onOpen={(problem) => problem.file === path && setGoal({ ...problem })} />
      </div>
    </div>
  );
}

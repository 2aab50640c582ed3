import { useState, type ReactNode } from "react";
import { isJsonFile, isPhpFile } from "../api/files";
import type { Problem } from "../api/types";
import { go } from "../app/route";
import { KINDS } from "../app/sections";
import { languageOf } from "../builder/body";
import { Code } from "../code/Code";
import { withField } from "../json";
import { NewDefinition } from "../project/NewDefinition";
import { RefactorDialog } from "../refactor/RefactorDialog";
import { isSubmitted, Withdraw } from "../refactor/Withdraw";
import { IconButton } from "../ui/Button";
import { useShortcut } from "../ui/keys";
import type { MenuItem } from "../ui/Menu";
import { Notice } from "../ui/Notice";
import { ProblemList } from "../ui/ProblemList";
import { Tabs } from "../ui/Tabs";
import { Conflict, Rivals } from "./Conflict";
import { FileToolbar, saveAll } from "./FileToolbar";
import type { OpenFile } from "./OpenFile";

interface Props {
  file: OpenFile;
  /** A second file that is saved with it. */
  source?: OpenFile;
  /** Imported files that are open beside it, and are saved with it too. */
  modules?: OpenFile[];
  problems: Problem[];
  /** The name of the view that is not the file's text. */
  view: string;
  menu?: MenuItem[];
  action?: ReactNode;
  /** Stays beside either view. */
  side?: ReactNode;
  children: ReactNode;
}

/** A copy takes neither the original's other names nor its `source` file, which an edit of either would change. */
function copyOf({ draft }: OpenFile, source?: OpenFile): string {
  if (!draft.value) return draft.text;
  const value = withField(withField(draft.value, "aliases", undefined), "renamed_from", undefined);
  if (!source) return draft.withValue(value).text;
  // The file's ending may be all that names the language.
  const inline = { language: languageOf(value), body: source.draft.text };
  return draft.withValue({ ...withField(value, "source", undefined), ...inline }).text;
}

const formatOf = (file: string) => (isPhpFile(file) ? "PHP" : isJsonFile(file) ? "JSON" : "YAML");

/** What every editor has: saving, undo, conflicts, and the file as text. */
export function FileFrame({ file, source, modules = [], problems, view, menu = [], action, side, children }: Props) {
  const { base, history } = file.state.get();
  const { kind, name } = file.address;
  const textView = formatOf(base.file);
  const [chosen, choose] = useState(file.draft.value ? view : textView);
  const [dialog, setDialog] = useState<"copy" | "rename" | "delete" | "withdraw">();
  useShortcut("mod+z", file.undo, { whileTyping: false });
  useShortcut("mod+shift+z", file.redo, { whileTyping: false });
  useShortcut("mod+y", file.redo, { whileTyping: false });

  const discard = () => [file, source, ...modules].forEach((open) => open?.discard());
  const rename = async () => {
    if (await saveAll(...modules, source, file)) setDialog("rename");
  };
  const afterDeletion = () => {
    [file, source].forEach((open) => open?.discard());
    go(kind);
  };
  const items: MenuItem[] = [
    ...menu,
    ...(isSubmitted(base.file)
      ? []
      : [{ label: "Rename", icon: "text-cursor-input", act: () => void rename() } as const]),
    { label: "Duplicate", icon: "copy", act: () => setDialog("copy") },
    { label: "Discard unsaved edits", icon: "rotate-ccw", act: discard },
    { label: "Delete", icon: "trash", act: () => setDialog(isSubmitted(base.file) ? "withdraw" : "delete") },
  ];
  return (
    <div className="editor">
      <FileToolbar section={KINDS[kind]} file={file} others={[...modules, source]} menu={items} action={action}>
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
          disabled={!file.canUndo}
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
      </FileToolbar>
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
      {dialog === "withdraw" && (
        <Withdraw address={file.address} onDone={afterDeletion} onClose={() => setDialog(undefined)} />
      )}
      {(dialog === "rename" || dialog === "delete") && (
        <RefactorDialog
          refactoring={{ action: dialog, kind, name }}
          onDone={dialog === "rename" ? (to) => go(kind, to) : afterDeletion}
          onClose={() => setDialog(undefined)}
        />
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

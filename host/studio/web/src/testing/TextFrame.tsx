import { useState, type ReactNode } from "react";
import { deleteFile, isJsonFile } from "../api/files";
import { refreshProject } from "../api/queries";
import type { Problem } from "../api/types";
import { go } from "../app/route";
import { Code } from "../code/Code";
import { Conflict, Rivals } from "../document/Conflict";
import { FileToolbar } from "../document/FileToolbar";
import type { OpenFile } from "../document/OpenFile";
import { capitalized } from "../format";
import { FormDialog } from "../ui/Dialog";
import type { MenuItem } from "../ui/Menu";
import { ProblemList } from "../ui/ProblemList";

interface Props {
  section: "tests" | "evaluations";
  file: OpenFile;
  /** The data set, which is saved with the file. */
  data?: OpenFile;
  menu?: MenuItem[];
  tabs?: ReactNode;
  action: ReactNode;
  children: ReactNode;
}

/** The frame of an editor whose file has no form: saving, conflicts and deleting. */
export function TextFrame({ section, file, data, menu = [], tabs, action, children }: Props) {
  const { base } = file.state.get();
  const [isDeleting, setDeleting] = useState(false);
  const remove = async () => {
    await deleteFile(file.address, base.version);
    file.discard();
    go(section);
    await refreshProject();
  };
  const items: MenuItem[] = [
    ...menu,
    { label: "Discard unsaved edits", icon: "rotate-ccw", act: () => [file, data].forEach((open) => open?.discard()) },
    { label: "Delete", icon: "trash", act: () => setDeleting(true) },
  ];
  return (
    <div className="editor testing">
      <FileToolbar
        section={{ id: section, title: capitalized(section) }}
        file={file}
        others={[data]}
        menu={items}
        action={action}
      >
        {tabs}
      </FileToolbar>
      <Conflict file={file} />
      <Rivals file={file} />
      {data && <Conflict file={data} />}
      {data && <Rivals file={data} />}
      {children}
      {isDeleting && (
        <FormDialog
          title={`Delete ${file.address.name}?`}
          action="Delete"
          isDangerous
          onSubmit={remove}
          onClose={() => setDeleting(false)}
        >
          <p>
            This deletes <code>{base.file}</code>, and cannot be undone.
            {section === "evaluations" && " Its data set and its stored results stay."}
          </p>
        </FormDialog>
      )}
    </div>
  );
}

interface PaneProps {
  file: OpenFile;
  problems: Problem[];
  goal?: { line: number };
  onOpen: (problem: Problem) => void;
}

const languageOf = (path: string) => (isJsonFile(path) ? "json" : /\.ya?ml$/i.test(path) ? "yaml" : "text");

export function TextPane({ file, problems, goal, onOpen }: PaneProps) {
  const path = file.state.get().base.file;
  return (
    <div className="pane">
      <Code
        label={path}
        language={languageOf(path)}
        value={file.draft.text}
        onChange={file.type}
        problems={problems.filter((problem) => problem.file === path)}
        goal={goal}
      />
      <div className="tray">
        <ProblemList problems={problems} onOpen={onOpen} />
      </div>
    </div>
  );
}

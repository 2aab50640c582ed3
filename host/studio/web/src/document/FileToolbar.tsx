import type { ReactNode } from "react";
import { link } from "../app/route";
import { Button } from "../ui/Button";
import { useShortcut } from "../ui/keys";
import { Menu, type MenuItem } from "../ui/Menu";
import { Badge } from "../ui/Notice";
import type { OpenFile } from "./OpenFile";

interface Props {
  /** The list that the file is in. */
  section: { id: string; title: string };
  file: OpenFile;
  /** The files that are saved with it, and before it. */
  others: (OpenFile | undefined)[];
  menu: MenuItem[];
  action: ReactNode;
  children: ReactNode;
}

export async function saveAll(...files: (OpenFile | undefined)[]): Promise<boolean> {
  for (const file of files) if (file && !(await file.save())) return false;
  return true;
}

/** The top of an editor: the file's name, whether it is saved, and Save. */
export function FileToolbar({ section, file, others, menu, action, children }: Props) {
  const { base, isSaving } = file.state.get();
  const isDirty = [file, ...others].some((open) => open?.isDirty);
  const save = () => void saveAll(...others, file);
  useShortcut("mod+s", save);
  return (
    <header className="toolbar">
      <a href={link(section.id)}>{section.title}</a>
      <span className="muted">/</span>
      <h1 className="clip" title={base.file}>
        {file.address.name}
      </h1>
      <Badge tone={isDirty ? "warning" : undefined}>{isDirty ? "Unsaved" : "Saved"}</Badge>
      <span className="grow" />
      {children}
      <Menu items={menu} />
      <Button icon="save" shortcut="mod+s" disabled={!isDirty} isBusy={isSaving} onClick={save}>
        Save
      </Button>
      {action}
    </header>
  );
}

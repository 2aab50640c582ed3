import type { ReactNode } from "react";
import { link } from "../app/route";
import { useUnsaved } from "../document/unsaved";
import { Tile, type IconName } from "../ui/Icon";
import { Badge } from "../ui/Notice";
import type { FileSummary } from "./api";

interface Props<File> {
  kind: "tests" | "evaluations";
  icon: IconName;
  files: File[];
  badgeOf: (file: File) => ReactNode;
  /** What stands in for an empty list. */
  children: ReactNode;
}

/** A file that is gone is still listed while it has unsaved edits. */
export function FileList<File extends FileSummary>({ kind, icon, files, badgeOf, children }: Props<File>) {
  const edits = useUnsaved().filter(({ address }) => (address.kind as string) === kind);
  const unsaved = new Set(edits.map(({ address }) => address.name));
  const deleted = [...unsaved].filter((name) => !files.some((file) => file.name === name));
  const row = (name: string, description: string, badge?: ReactNode) => (
    <a key={name} href={link(kind, name)} className="row">
      <Tile icon={icon} />
      <span className="grow">
        <strong className="clip">{name}</strong>
        <small className="clip">{description || "No description"}</small>
      </span>
      {unsaved.has(name) && <Badge tone="warning">Unsaved</Badge>}
      {badge}
    </a>
  );
  if (files.length + deleted.length === 0) return children;
  return (
    <div className="card list">
      {files.map((file) => row(file.name, file.description, badgeOf(file)))}
      {deleted.map((name) => row(name, "Deleted on disk"))}
    </div>
  );
}

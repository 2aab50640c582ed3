/** Unsaved edits in the browser's storage. A file has a list of them, since each tab may have its own. */
import type { Address } from "../api/files";
import { useSession } from "../api/queries";
import type { Text } from "../api/types";
import { listOf, parseJson } from "../json";
import { useSignal } from "../signal";
import { storage, storageChanges } from "../storage";
import { useKeyed } from "../ui/hooks";

const START = "unsaved:";

export interface Unsaved {
  address: Address;
  /** The file as it was when the edits began. */
  base: Text;
  text: string;
}

const keyOf = (project: string, file: string) => `${START}${JSON.stringify(project)}${file}`;
const read = (key: string) => listOf(parseJson(storage.get(key) ?? "")) as Unsaved[];

/** The newest is last. */
export const unsavedOf = (project: string, file: string): Unsaved[] => read(keyOf(project, file));
export const allUnsaved = (project: string): Unsaved[] => storage.keys(keyOf(project, "")).flatMap(read);

/** Puts `next` in place of the edits that have the text `old`, and leaves the others. */
export function replaceUnsaved(project: string, file: string, old: string | undefined, next?: Unsaved): void {
  const others = unsavedOf(project, file).filter(({ text }) => text !== old && text !== next?.text);
  const all = next ? [...others, next] : others;
  storage.set(keyOf(project, file), all.length > 0 ? JSON.stringify(all) : undefined);
}

/** Asks before the page is closed with edits that the browser would not store. */
export function guardUnstored(event: Event): void {
  if (storage.hasRefused(START)) event.preventDefault();
}

export function useUnsaved(): Unsaved[] {
  const [project, changes] = [useSession().data?.project ?? "", useSignal(storageChanges)];
  return useKeyed(`${changes} ${project}`, () => allUnsaved(project));
}

/**
 * Unsaved edits in the browser's storage. A file has a list of them, since each tab may have its own. While a tab is
 * open, no other changes its edits unless the person switches to them.
 */
import type { Address } from "../api/files";
import { useSession } from "../api/queries";
import type { Text } from "../api/types";
import { attempt } from "../attempt";
import { listOf, parseJson } from "../json";
import { useSignal } from "../signal";
import { storage, storageChanges } from "../storage";
import { useKeyed } from "../ui/hooks";

const START = "unsaved:";
const TAB_KEY = "tenon:tab";
/** It outlasts a reload. */
const THIS_TAB = attempt(() => sessionStorage.getItem(TAB_KEY)) ?? crypto.getRandomValues(new Uint32Array(4)).join("x");

export interface Unsaved {
  address: Address;
  /** The file as it was when the edits began. */
  base: Text;
  text: string;
  /** The tab that has them, and whether that is open. */
  tab?: string;
  isOpen?: boolean;
}

const keyOf = (project: string, file: string) => `${START}${JSON.stringify(project)}${file}`;
const read = (key: string) => listOf(parseJson(storage.get(key) ?? "")) as Unsaved[];
const write = (key: string, all: Unsaved[]) => storage.set(key, all.length > 0 ? JSON.stringify(all) : undefined);

/** Of each file, the newest is last. */
export const allUnsaved = (project: string): Unsaved[] => storage.keys(keyOf(project, "")).flatMap(read);

export const isOwn = ({ tab }: Unsaved): boolean => tab === THIS_TAB;
/** Whether this tab may go on with them. */
export const isFree = (edits: Unsaved): boolean => isOwn(edits) || !edits.isOpen;

export function addUnsaved(project: string, edits: Unsaved): void {
  const key = keyOf(project, edits.base.file);
  write(key, [...read(key), { ...edits, tab: THIS_TAB, isOpen: true }]);
}

export function removeUnsaved(project: string, isDoomed: (edits: Unsaved) => boolean): void {
  for (const key of storage.keys(keyOf(project, ""))) {
    const all = read(key);
    const rest = all.filter((edits) => !isDoomed(edits));
    if (rest.length < all.length) write(key, rest);
  }
}

/** Tells other tabs whether this one is open. Its name is stored only while it is not, so a duplicate gets another. */
export function markTab(isOpen: boolean): void {
  attempt(() => (isOpen ? sessionStorage.removeItem(TAB_KEY) : sessionStorage.setItem(TAB_KEY, THIS_TAB)));
  const marked = (edits: Unsaved) => (isOwn(edits) ? { ...edits, isOpen } : edits);
  for (const key of storage.keys(START)) {
    const all = read(key);
    if (all.some(isOwn)) write(key, all.map(marked));
  }
}

/** Asks before the page is closed with edits that the browser would not store. */
export function guardUnstored(event: Event): void {
  if (storage.hasRefused(START)) event.preventDefault();
}

export function useUnsaved(): Unsaved[] {
  const [project, changes] = [useSession().data?.project ?? "", useSignal(storageChanges)];
  return useKeyed(`${changes} ${project}`, () => allUnsaved(project));
}

/** The browser's storage. What it refuses, when it is full or turned off, lasts until the page is closed. */
import { attempt } from "./attempt";
import { Signal } from "./signal";

const PREFIX = "tenon:";
const refused = new Map<string, string>();

/** Counts the changes that any tab makes. */
export const storageChanges = new Signal(0);
const noteChange = () => storageChanges.set(storageChanges.get() + 1);
addEventListener("storage", noteChange);

export const storage = {
  get: (key: string): string | undefined =>
    refused.get(key) ?? attempt(() => localStorage.getItem(PREFIX + key)) ?? undefined,

  /** `undefined` removes the key. */
  set(key: string, value: string | undefined): void {
    refused.delete(key);
    try {
      if (value === undefined) localStorage.removeItem(PREFIX + key);
      else localStorage.setItem(PREFIX + key, value);
    } catch {
      if (value !== undefined) refused.set(key, value);
    }
    noteChange();
  },

  keys(start: string): string[] {
    const stored = (attempt(() => Object.keys(localStorage)) ?? []).map((key) => key.slice(PREFIX.length));
    return [...new Set([...stored, ...refused.keys()])].filter((key) => key.startsWith(start));
  },

  hasRefused: (start: string): boolean => [...refused.keys()].some((key) => key.startsWith(start)),
};

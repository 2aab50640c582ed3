import { hasStatus } from "../api/client";
import { writeFile, type Address } from "../api/files";
import { queryClient, refreshProject } from "../api/queries";
import type { Text } from "../api/types";
import { fieldsOf, isEqual, parseJson, type Fields } from "../json";
import { Signal } from "../signal";
import { storage } from "../storage";
import { toastError } from "../ui/toast";
import { Draft } from "./Draft";
import { begin, push, redo, undo, type History } from "./history";

const KEEP_AFTER_MS = 250;

export interface FileState {
  /** The file as it was when the edits began. */
  base: Text;
  history: History<Draft>;
  /** What the disk holds now, if that has changed under the edits. */
  conflict?: Text | "deleted";
  isSaving: boolean;
}

export const fileKey = ({ kind, name, isSource }: Address) => ["project", "file", kind, name, !!isSource];

/** A file in an editor. Unsaved edits are kept in the browser, and saving replaces only the text that they began from. */
export class OpenFile {
  readonly state: Signal<FileState>;
  private readonly storageKey: string;
  private timer?: ReturnType<typeof setTimeout>;
  /** Another tab may have edits of the same file, which are not this one's to discard. */
  private hasKept = false;
  private seenWhileSaving?: Text | "deleted";

  constructor(
    readonly address: Address,
    project: string,
    onDisk: Text,
  ) {
    this.storageKey = `draft:${project}:${onDisk.file}`;
    const { base, text } = fieldsOf(parseJson(storage.get(this.storageKey) ?? "")) as { base?: Text; text?: string };
    const history = begin(new Draft(onDisk.file, onDisk.text));
    this.state = new Signal<FileState>({ base: onDisk, history, isSaving: false });
    if (base && text !== undefined) {
      this.hasKept = true;
      this.update({ base, history: push(history, this.draft.withText(text)) });
      this.see(onDisk);
    }
  }

  get draft(): Draft {
    return this.state.get().history.present;
  }

  get isDirty(): boolean {
    return this.draft.differsFrom(this.state.get().base.text);
  }

  /** Does nothing while the text cannot be read. */
  readonly edit = (change: (value: Fields) => unknown, topic?: string): void => {
    const { value } = this.draft;
    const next = value && fieldsOf(change(value));
    if (next && !isEqual(value, next)) this.change(this.draft.withValue(next), topic);
  };

  readonly type = (text: string): void => this.change(this.draft.withText(text), "text");
  readonly undo = (): void => this.update({ history: undo(this.state.get().history) });
  readonly redo = (): void => this.update({ history: redo(this.state.get().history) });

  /** Takes note of what the disk holds. */
  see(onDisk: Text | "deleted"): void {
    const { base, isSaving } = this.state.get();
    if (isSaving) this.seenWhileSaving = onDisk;
    else if (onDisk === "deleted") this.update({ conflict: onDisk });
    else if (onDisk.version === base.version) this.update({ conflict: undefined });
    else if (onDisk.text === this.draft.text) this.update({ base: onDisk, conflict: undefined });
    else if (this.isDirty) this.update({ conflict: onDisk });
    // Undoing past this would silently take back the other's change.
    else this.update({ base: onDisk, history: begin(this.draft.withText(onDisk.text)), conflict: undefined });
  }

  /** Ends a conflict: the edits become `text`, and count as made to `base`. */
  resolve(base: Text, text: string): void {
    this.change(this.draft.withText(text));
    this.update({ base, conflict: undefined });
  }

  discard(): void {
    this.change(this.draft.withText(this.state.get().base.text));
  }

  /** Returns whether the disk now holds the edits. Says why if it does not. */
  async save(): Promise<boolean> {
    const { base, conflict, isSaving } = this.state.get();
    if (isSaving) return false;
    if (!this.isDirty && !conflict) return true;
    this.update({ isSaving: true });
    try {
      const version = conflict === "deleted" ? undefined : base.version;
      const saved = await writeFile(this.address, base.file, this.draft.text, version);
      await queryClient.cancelQueries({ queryKey: fileKey(this.address) });
      queryClient.setQueryData(fileKey(this.address), saved);
      this.seenWhileSaving = undefined;
      this.update({ base: saved, conflict: undefined });
      return true;
    } catch (error) {
      toastError(hasStatus(error, 412) ? `Not saved: \`${base.file}\` has changed on disk` : error);
      return false;
    } finally {
      this.update({ isSaving: false });
      if (this.seenWhileSaving) this.see(this.seenWhileSaving);
      this.seenWhileSaving = undefined;
      this.keep();
      void refreshProject();
    }
  }

  /** Puts unsaved edits in the browser's storage. Returns whether closing the page would lose nothing. */
  readonly keep = (): boolean => {
    clearTimeout(this.timer);
    const [{ base }, { text }] = [this.state.get(), this.draft];
    if (text === base.text && !this.hasKept) return true;
    this.hasKept = text !== base.text;
    return storage.set(this.storageKey, this.hasKept ? JSON.stringify({ base, text }) : undefined);
  };

  private change(draft: Draft, topic?: string): void {
    this.update({ history: push(this.state.get().history, draft, topic) });
  }

  private update(change: Partial<FileState>): void {
    this.state.set({ ...this.state.get(), ...change });
    clearTimeout(this.timer);
    this.timer = setTimeout(this.keep, KEEP_AFTER_MS);
  }
}

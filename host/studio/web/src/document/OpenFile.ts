import { hasStatus } from "../api/client";
import { writeFile, type Address } from "../api/files";
import { queryClient, refreshProject } from "../api/queries";
import type { Text } from "../api/types";
import { fieldsOf, isEqual, type Fields } from "../json";
import { Signal } from "../signal";
import { refuseTypos } from "../typos";
import { toastError } from "../ui/toast";
import { Draft } from "./Draft";
import { begin, push, redo, undo, type History } from "./history";
import { addUnsaved, allUnsaved, isFree, isOwn, removeUnsaved, type Unsaved } from "./unsaved";

const KEEP_AFTER_MS = 250;

export interface FileState {
  /** The file as it was when the edits began. */
  base: Text;
  history: History<Draft>;
  /** What the disk holds now, if that has changed under the edits. */
  conflict?: Text | "deleted";
  /** The edits that gave way to the disk's version. They can be brought back until the next save. */
  dropped?: Pick<FileState, "base" | "history">;
  isSaving: boolean;
}

export const fileKey = ({ kind, name, isSource, module }: Address) =>
  module ? ["project", "module", module] : ["project", "file", kind, name, !!isSource];

/** A file in an editor. Unsaved edits are kept in the browser, and saving replaces only the text that they began from. */
export class OpenFile {
  readonly state: Signal<FileState>;
  private timer?: ReturnType<typeof setTimeout>;
  /** The text that it last put in the storage or took from there. Any other is another tab's. */
  private kept?: string;
  private saving = Promise.resolve(true);
  private seenWhileSaving?: Text | "deleted";

  constructor(
    readonly address: Address,
    private readonly project: string,
    onDisk: Text,
  ) {
    const history = begin(new Draft(onDisk.file, onDisk.text));
    this.state = new Signal<FileState>({ base: onDisk, history, isSaving: false });
    const { stored } = this;
    const found = stored.findLast(isOwn) ?? stored.findLast(isFree);
    if (found) this.restore(found);
  }

  get draft(): Draft {
    return this.state.get().history.present;
  }

  get isDirty(): boolean {
    return this.draft.differsFrom(this.state.get().base.text);
  }

  get canUndo(): boolean {
    const { history, dropped, conflict } = this.state.get();
    return history.past.length > 0 || (!!dropped && !conflict && !this.isDirty);
  }

  /** Does nothing while the text cannot be read. */
  readonly edit = (change: (value: Fields) => unknown, topic?: string): void => {
    const { value } = this.draft;
    const next = value && fieldsOf(change(value));
    if (next && !isEqual(value, next)) this.change(this.draft.withValue(next), topic);
  };

  readonly type = (text: string): void => this.change(this.draft.withText(text), "text");
  readonly undo = (): void => {
    const { history } = this.state.get();
    if (history.past.length === 0 && this.canUndo) this.bringBack();
    else this.step(undo(history));
  };
  readonly redo = (): void => this.step(redo(this.state.get().history));

  /** Takes note of what the disk holds. */
  see(onDisk: Text | "deleted"): void {
    const { base, isSaving } = this.state.get();
    if (isSaving) this.seenWhileSaving = onDisk;
    else if (onDisk === "deleted") this.update({ conflict: onDisk });
    else if (onDisk.version === base.version && onDisk.file === base.file) this.update({ conflict: undefined });
    else if (onDisk.text === this.draft.text && onDisk.file === base.file)
      this.update({ base: onDisk, conflict: undefined });
    else if (this.isDirty && onDisk.text !== this.draft.text) this.update({ conflict: onDisk });
    else this.resolve(onDisk, onDisk.text);
  }

  /** Ends a conflict: the edits become `text`, and count as made to `base`. */
  resolve(base: Text, text: string): void {
    // Undoing past this would silently take back the other's change.
    this.step(begin(new Draft(base.file, text)), { base, conflict: undefined });
  }

  /** Ends a conflict in the disk's favour. */
  takeFromDisk(onDisk: Text): void {
    const { base, history } = this.state.get();
    this.resolve(onDisk, onDisk.text);
    this.update({ dropped: { base, history } });
  }

  /** Undoes `takeFromDisk`. The conflict returns with the edits, so the other's change is not taken back. */
  readonly bringBack = (): void => {
    const { base: onDisk, dropped } = this.state.get();
    if (!dropped) return;
    this.step(dropped.history, { base: dropped.base, dropped: undefined });
    this.see(onDisk);
  };

  discard(): void {
    const { base, conflict } = this.state.get();
    if (conflict && conflict !== "deleted") this.takeFromDisk(conflict);
    else this.change(this.draft.withText(base.text));
  }

  /** Of `all`, the edits of this file that another tab has made. */
  rivalsIn(all: Unsaved[]): Unsaved[] {
    const saved = this.state.get().base.text;
    return all.filter((edits) => this.isOfThisFile(edits) && edits.text !== this.kept && edits.text !== saved);
  }

  /** Its own edits stay in the storage. */
  switchTo(rival: Unsaved): void {
    this.keep();
    this.forget(({ text }) => text === rival.text);
    this.restore(rival);
    this.keep();
  }

  /** Returns whether the disk now holds the edits. Says why if it does not. */
  save(): Promise<boolean> {
    const write = () => this.write();
    return (this.saving = this.saving.then(write, write));
  }

  private async write(): Promise<boolean> {
    const { base, conflict } = this.state.get();
    if (!this.isDirty && !conflict) return true;
    const outdated = `Not saved: \`${base.file}\` has changed on disk`;
    this.update({ isSaving: true });
    try {
      // The server would not notice a file that has only been renamed.
      if (conflict && conflict !== "deleted") throw new Error(outdated);
      refuseTypos(this.draft.value, "not saved");
      // What is written again is the same definition, so it keeps what its name has.
      const terms = conflict ? ({ leftovers: "keep" } as const) : { version: base.version };
      const saved = await writeFile(this.address, base.file, this.draft.text, terms);
      this.forget(({ text }) => text === saved.text);
      await queryClient.cancelQueries({ queryKey: fileKey(this.address) });
      queryClient.setQueryData(fileKey(this.address), saved);
      this.seenWhileSaving = undefined;
      this.update({ base: saved, conflict: undefined, dropped: undefined });
      return true;
    } catch (error) {
      toastError(hasStatus(error, 412) ? outdated : error);
      return false;
    } finally {
      this.update({ isSaving: false });
      if (this.seenWhileSaving) this.see(this.seenWhileSaving);
      this.seenWhileSaving = undefined;
      this.keep();
      void refreshProject();
    }
  }

  /** Puts unsaved edits in the browser's storage. */
  readonly keep = (): void => {
    clearTimeout(this.timer);
    const [{ base }, { text }] = [this.state.get(), this.draft];
    const [old, isDirty] = [this.kept, text !== base.text];
    if (!isDirty && old === undefined) return;
    this.kept = isDirty ? text : undefined;
    this.forget((edits) => isFree(edits) && (edits.text === old || edits.text === this.kept));
    if (isDirty) addUnsaved(this.project, { address: this.address, base, text });
  };

  /** A definition's file may have had another ending, and two definitions may share a source. */
  private isOfThisFile({ address, base }: Unsaved): boolean {
    return base.file === this.state.get().base.file || isEqual(fileKey(address), fileKey(this.address));
  }

  private get stored(): Unsaved[] {
    return allUnsaved(this.project).filter((edits) => this.isOfThisFile(edits));
  }

  private forget(isDoomed: (edits: Unsaved) => boolean): void {
    removeUnsaved(this.project, (edits) => this.isOfThisFile(edits) && isDoomed(edits));
  }

  private restore({ base, text }: Unsaved): void {
    const onDisk = this.state.get().conflict ?? this.state.get().base;
    this.kept = text;
    this.update({ base, history: push(begin(new Draft(base.file, base.text)), new Draft(base.file, text)) });
    this.see(onDisk);
  }

  private change(draft: Draft, topic?: string): void {
    this.step(push(this.state.get().history, draft, topic));
  }

  private step(history: History<Draft>, change?: Partial<FileState>): void {
    this.update({ ...change, history });
  }

  private update(change: Partial<FileState>): void {
    this.state.set({ ...this.state.get(), ...change });
    clearTimeout(this.timer);
    this.timer = setTimeout(this.keep, KEEP_AFTER_MS);
  }
}

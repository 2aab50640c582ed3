import { diff3Merge, diffComm } from "node-diff3";
import { useState } from "react";
import { isJsonFile } from "../api/files";
import type { Text } from "../api/types";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Notice } from "../ui/Notice";
import { Draft } from "./Draft";
import type { OpenFile } from "./OpenFile";
import { useUnsaved } from "./unsaved";

const lines = (text: string) => text.split("\n");

/** Says that the file has changed under the edits, and lets the person decide. */
export function Conflict({ file }: { file: OpenFile }) {
  const [isReviewing, setReviewing] = useState(false);
  const { base, conflict } = file.state.get();
  if (!conflict) return null;
  if (conflict === "deleted") {
    return (
      <Notice tone="warning" isBanner action={<Button onClick={() => void file.save()}>Write it again</Button>}>
        <code>{base.file}</code> has been deleted on disk.
      </Notice>
    );
  }
  return (
    <Notice tone="warning" isBanner action={<Button onClick={() => setReviewing(true)}>Review</Button>}>
      <code>{base.file}</code> has changed on disk since your edits began
      {conflict.file !== base.file && (
        <>
          , and is now <code>{conflict.file}</code>
        </>
      )}
      .{isReviewing && <Review file={file} onDisk={conflict} onClose={() => setReviewing(false)} />}
    </Notice>
  );
}

/** Says that another tab has, or has left, edits of the same file. */
export function Rivals({ file }: { file: OpenFile }) {
  const [rival] = file.rivalsIn(useUnsaved());
  if (!rival) return null;
  return (
    <Notice tone="info" isBanner action={<Button onClick={() => file.switchTo(rival)}>Switch to them</Button>}>
      <code>{rival.base.file}</code> has other unsaved edits, from another tab. Both are kept until you save or discard
      them.
    </Notice>
  );
}

/** A text of `file`, as it would be written now that the file is `onDisk`, which may be JSON where it was YAML. */
function inFormatOf(onDisk: Text, file: string, text: string): string {
  const value = isJsonFile(file) !== isJsonFile(onDisk.file) && new Draft(file, text).value;
  return value ? new Draft(onDisk.file, onDisk.text).withValue(value).text : text;
}

function Review({ file, onDisk, onClose }: { file: OpenFile; onDisk: Text; onClose: () => void }) {
  const began = file.state.get().base;
  const [base, mine] = [inFormatOf(onDisk, began.file, began.text), inFormatOf(onDisk, began.file, file.draft.text)];
  const regions = diff3Merge(lines(mine), lines(base), lines(onDisk.text));
  const merged = regions.every(({ ok }) => ok) ? regions.flatMap(({ ok }) => ok ?? []).join("\n") : undefined;
  const choose = (text: string) => {
    onClose();
    file.resolve(onDisk, text);
  };
  return (
    <Dialog title="Both have changed" isWide onClose={onClose}>
      <div className="stack">
        <div className="columns">
          <Changes title="On disk" from={base} to={onDisk.text} />
          <Changes title="Yours" from={base} to={mine} />
        </div>
        <footer className="row">
          <span className="grow muted">
            {merged === undefined && "The changes overlap. "}Nothing is written until you save.
          </span>
          <Button onClick={() => choose(onDisk.text)}>Take the disk’s</Button>
          <Button onClick={() => choose(mine)}>Keep mine</Button>
          <Button look="primary" disabled={merged === undefined} onClick={() => choose(merged ?? mine)}>
            Merge both
          </Button>
        </footer>
      </div>
    </Dialog>
  );
}

function Changes({ title, from, to }: { title: string; from: string; to: string }) {
  const marked = (mark: string, changed: string[] = []) =>
    changed.map((line, index) => <span key={index}>{`${mark} ${line}`}</span>);
  const changes = diffComm(lines(from), lines(to)).filter((part) => !part.common);
  return (
    <figure className="value" aria-label={title}>
      <figcaption>{title}</figcaption>
      <pre>
        {changes.map(({ buffer1, buffer2 }, index) => (
          <span key={index} className="change">
            <del>{marked("-", buffer1)}</del>
            <ins>{marked("+", buffer2)}</ins>
          </span>
        ))}
      </pre>
    </figure>
  );
}

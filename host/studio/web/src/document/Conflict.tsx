import { useState } from "react";
import { Button } from "../ui/Button";
import { Notice } from "../ui/Notice";
import type { OpenFile } from "./OpenFile";
import { Review } from "./Review";
import { useUnsaved } from "./unsaved";

/** Says that the file has changed under the edits, and lets the person decide. */
export function Conflict({ file }: { file: OpenFile }) {
  const [isReviewing, setReviewing] = useState(false);
  const { base, conflict, dropped } = file.state.get();
  if (!conflict && dropped && !file.isDirty) {
    return (
      <Notice tone="info" isBanner action={<Button onClick={file.bringBack}>Bring mine back</Button>}>
        <code>{base.file}</code> is as on disk, without your edits.
      </Notice>
    );
  }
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
      .{/* Choices hold only for the version that they were made for. */}
      {isReviewing && (
        <Review key={conflict.version} file={file} onDisk={conflict} onClose={() => setReviewing(false)} />
      )}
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

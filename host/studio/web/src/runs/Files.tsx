/** Stored files, to look at and to save. */
import { useQuery } from "@tanstack/react-query";
import { useMemo, useState } from "react";
import { api, bodyOf } from "../api/client";
import type { Attachment } from "../api/types";
import { attempt } from "../attempt";
import { count } from "../format";
import { isFields, isList, textOf } from "../json";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { download } from "../ui/files";
import { Icon } from "../ui/Icon";
import { ErrorNotice } from "../ui/Notice";
import { Loaded } from "../ui/states";
import { Value } from "../ui/text";
import { toastError } from "../ui/toast";
import { useAction } from "../ui/useAction";
import { spelt } from "./words";

const MOST_FILES = 100;
const MOST_IMAGE_BYTES = 20 << 20;
const MOST_TEXT_BYTES = 200 << 10;
const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp|avif|bmp|svg\+xml)$/;

export const isFileEntry = (value: unknown): value is Attachment =>
  isFields(value) && typeof value.storage_key === "string" && typeof value.name === "string";

function entriesIn(value: unknown): Attachment[] {
  const found = new Map<string, Attachment>();
  const look = (inner: unknown): void => {
    if (isFileEntry(inner)) found.set(`${inner.storage_key} ${inner.name}`, inner);
    else if (isList(inner) || isFields(inner)) Object.values(inner).forEach(look);
  };
  look(value);
  return [...found.values()];
}

/** The files whose entries are anywhere in `value`. It shows nothing if there are none. */
export function Files({ value }: { value: unknown }) {
  const files = useMemo(() => entriesIn(value), [value]);
  if (files.length === 0) return null;
  return (
    <ul className="files" aria-label="Files">
      {files.slice(0, MOST_FILES).map((file) => (
        <FileItem key={`${file.storage_key} ${file.name}`} file={file} />
      ))}
      {files.length > MOST_FILES && <li className="muted">and {files.length - MOST_FILES} more</li>}
    </ul>
  );
}

function contentOf({ storage_key: id }: Attachment): Promise<Blob> {
  return bodyOf(api.GET("/api/attachments/{id}", { params: { path: { id } }, parseAs: "stream" })).then((body) =>
    new Response(body).blob(),
  );
}

function FileItem({ file }: { file: Attachment }) {
  const [isShown, setShown] = useState(false);
  const name = spelt(file.name);
  const save = useAction({
    mutationFn: async () => download(file.name, await contentOf(file)),
    // The open preview would hide a toast, and shows the error itself.
    onError: (error) => isShown || toastError(error),
  });
  return (
    <li className="file">
      <button type="button" className="row" aria-label={`Preview ${name}`} onClick={() => setShown(true)}>
        <Icon name={textOf(file.mime_type).startsWith("image/") ? "image" : "file"} />
        <span className="clip">{name}</span>
      </button>
      <IconButton icon="download" label={`Download ${name}`} isBusy={save.isPending} onClick={() => save.mutate()} />
      {isShown && (
        <Dialog title={name} isWide onClose={() => setShown(false)}>
          <div className="stack">
            <Preview file={file} />
            <ErrorNotice error={save.error} />
            <footer className="row end">
              <Button icon="download" look="primary" isBusy={save.isPending} onClick={() => save.mutate()}>
                Download
              </Button>
            </footer>
          </div>
        </Dialog>
      )}
    </li>
  );
}

/** An SVG behind a `blob:` address would have the page's origin if it were opened in a tab. Behind `data:` it has none. */
function dataUrl(content: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error("the file cannot be read"));
    reader.readAsDataURL(content);
  });
}

async function readPreview(file: Attachment): Promise<{ bytes: number; image?: string; text?: string }> {
  const [content, type] = [await contentOf(file), textOf(file.mime_type)];
  const bytes = content.size;
  if (IMAGE_TYPE.test(type) && bytes <= MOST_IMAGE_BYTES)
    return { bytes, image: await dataUrl(content.slice(0, bytes, type)) };
  const start = await content.slice(0, MOST_TEXT_BYTES).arrayBuffer();
  const text = attempt(() =>
    new TextDecoder("utf-8", { fatal: true }).decode(start, { stream: bytes > MOST_TEXT_BYTES }),
  );
  return { bytes, text: text?.includes("\0") ? undefined : text };
}

function Preview({ file }: { file: Attachment }) {
  const preview = useQuery({
    queryKey: ["file", file.storage_key, file.mime_type],
    queryFn: () => readPreview(file),
    staleTime: "static",
    gcTime: 0,
  });
  return (
    <Loaded query={preview}>
      {({ bytes, image, text }) => (
        <div className="preview stack" tabIndex={0} role="group" aria-label="Preview">
          <small>
            {count(bytes, "byte")}
            {text !== undefined && bytes > MOST_TEXT_BYTES && ", of which only the start is shown"}
          </small>
          {image && <img src={image} alt={file.name} />}
          {text !== undefined && <Value value={text} />}
          {!image && text === undefined && <p className="muted">This file has no preview. Download it to open it.</p>}
        </div>
      )}
    </Loaded>
  );
}

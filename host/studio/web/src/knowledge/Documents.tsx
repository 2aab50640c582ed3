import { useState } from "react";
import { hasStatus } from "../api/client";
import { count, matches } from "../format";
import { Button, IconButton } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import { pickFiles } from "../ui/files";
import { Icon } from "../ui/Icon";
import { Badge, ErrorNotice, Notice } from "../ui/Notice";
import { Empty, Loaded } from "../ui/states";
import { asSentence, messageOf, Prose, Value } from "../ui/text";
import { useAction } from "../ui/useAction";
import {
  deleteDocument,
  indexBase,
  refreshDocuments,
  uploadDocument,
  useDocuments,
  usePreview,
  type DocumentSummary,
} from "./api";

/** A base may have many thousands of files. */
const MOST_SHOWN = 200;
const FEWEST_TO_FILTER = 10;

interface Refusal {
  file: File;
  error: unknown;
}

function sizeOf(bytes: number): string {
  if (bytes < 1000) return count(bytes, "byte");
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function Documents({ base }: { base: string }) {
  const documents = useDocuments(base);
  const [refusals, setRefusals] = useState<Refusal[]>([]);
  const [sending, setSending] = useState<string>();
  const index = useAction({ mutationFn: () => indexBase(base) });
  const upload = useAction({
    mutationFn: async ({ files, replace }: { files: File[]; replace: boolean }) => {
      const kept = replace ? refusals.filter(({ file }) => !files.includes(file)) : [];
      const refused: Refusal[] = [];
      for (const [at, file] of files.entries()) {
        setSending(`Uploading ${at + 1} of ${files.length}: ${file.name}`);
        await uploadDocument(base, file, replace).catch((error: unknown) => refused.push({ file, error }));
      }
      setRefusals([...kept, ...refused]);
      await refreshDocuments(base);
      if (refused.length < files.length) index.mutate();
    },
  });
  const pick = () => pickFiles({ multiple: true }, (files) => upload.mutate({ files, replace: false }));
  const pending = documents.data?.filter((document) => document.pending).length ?? 0;
  const taken = refusals.filter(({ error }) => hasStatus(error, 409)).map(({ file }) => file);
  return (
    <section className="stack" aria-label="Documents">
      <header className="row">
        <h2 className="grow">Documents</h2>
        <Button icon="upload" isBusy={upload.isPending} onClick={pick}>
          Upload
        </Button>
      </header>
      {upload.isPending && <Notice tone="info">{sending}</Notice>}
      {refusals.map(
        ({ file, error }, at) =>
          !taken.includes(file) && (
            <Notice key={at} tone="error">
              <code>{file.name}</code> was not uploaded. <Prose text={messageOf(error)} />
            </Notice>
          ),
      )}
      {taken.length > 0 && (
        <Notice
          tone="warning"
          action={
            <>
              <Button disabled={upload.isPending} onClick={() => upload.mutate({ files: taken, replace: true })}>
                Replace
              </Button>
              <Button onClick={() => setRefusals(refusals.filter(({ file }) => !taken.includes(file)))}>Keep</Button>
            </>
          }
        >
          <span className="prose">The base already has {taken.map(({ name }) => name).join(", ")}.</span>
        </Notice>
      )}
      <ErrorNotice error={pending > 0 && index.error} />
      {index.isPending && <Notice tone="info">Indexing{pending > 0 && ` ${count(pending, "document")}`}…</Notice>}
      {!index.isPending && !upload.isPending && pending > 0 && (
        <Notice tone="info" action={<Button onClick={() => index.mutate()}>Index now</Button>}>
          The next search first indexes {count(pending, "document")}.
        </Notice>
      )}
      <Loaded query={documents}>
        {(all) =>
          all.length > 0 ? (
            <List base={base} all={all} />
          ) : (
            <Empty icon="file-text" title="No documents yet">
              Upload text, Markdown, HTML, PDF or Office files of up to 20 MB.
            </Empty>
          )
        }
      </Loaded>
    </section>
  );
}

function List({ base, all }: { base: string; all: DocumentSummary[] }) {
  const [filter, setFilter] = useState("");
  const [dialog, setDialog] = useState<{ name: string; isDeleting?: true }>();
  const close = () => setDialog(undefined);
  const found = all.filter(({ name }) => matches(filter, name));
  // The skipped files come first, because they need a person.
  const shown = found.toSorted((left, right) => Number(!left.skipped) - Number(!right.skipped)).slice(0, MOST_SHOWN);
  return (
    <>
      {(all.length >= FEWEST_TO_FILTER || filter) && (
        <input
          aria-label="Filter by name"
          placeholder="Filter by name"
          value={filter}
          onChange={(event) => setFilter(event.target.value)}
        />
      )}
      <ul className="card documents">
        {shown.map(({ name, bytes, pending, chunks, skipped }) => (
          <li key={name} className="row">
            <Icon name="file-text" />
            <span className="grow">
              <strong className="clip">{name}</strong>
              <small className="prose">{skipped ? asSentence(skipped) : sizeOf(bytes)}</small>
            </span>
            <Badge tone={skipped ? "warning" : pending ? "info" : undefined}>
              {skipped ? "Skipped" : pending ? "Not indexed" : count(chunks, "chunk")}
            </Badge>
            <IconButton icon="eye" label={`Preview ${name}`} onClick={() => setDialog({ name })} />
            <IconButton icon="trash" label={`Delete ${name}`} onClick={() => setDialog({ name, isDeleting: true })} />
          </li>
        ))}
      </ul>
      {shown.length < all.length && (
        <p className="muted">
          Showing {shown.length} of {count(all.length, "document")}.
        </p>
      )}
      {dialog && !dialog.isDeleting && <Preview base={base} name={dialog.name} onClose={close} />}
      {dialog?.isDeleting && (
        <FormDialog
          title={`Delete ${dialog.name}?`}
          action="Delete"
          isDangerous
          onSubmit={() => deleteDocument(base, dialog.name).finally(() => refreshDocuments(base))}
          onClose={close}
        >
          <p>
            This deletes the file from <code>knowledge/{base}</code>, and cannot be undone.
          </p>
        </FormDialog>
      )}
    </>
  );
}

/** Shows the text that a search sees, so a document's own markup never reaches the page. */
function Preview({ base, name, onClose }: { base: string; name: string; onClose: () => void }) {
  return (
    <Dialog title={name} isWide onClose={onClose}>
      <Loaded query={usePreview(base, name)}>
        {({ chunks, total, skipped }) => (
          <div className="stack chunks" tabIndex={0} role="group" aria-label="Chunks">
            {skipped && <Notice tone="warning">Skipped, because {skipped}.</Notice>}
            {chunks.map(({ text, page }, at) => (
              <Value key={at} label={`Chunk ${at + 1}${page ? `, page ${page}` : ""}`} value={text} />
            ))}
            {total > chunks.length && <p className="muted">And {count(total - chunks.length, "more chunk")}.</p>}
          </div>
        )}
      </Loaded>
    </Dialog>
  );
}

import { api, bodyOf, verbatim } from "../api/client";
import type { Attachment } from "../api/types";
import type { ControlProps } from "../form/controls";
import { fieldsOf, getIn } from "../json";
import { Button, IconButton } from "../ui/Button";
import { pickFiles } from "../ui/files";
import { Icon } from "../ui/Icon";
import { toastError } from "../ui/toast";
import { UPLOAD, useAction } from "../ui/useAction";
import { Files, isFileEntry } from "./Files";

const MOST_ATTACHMENTS = 10;

function upload(file: File): Promise<Attachment> {
  const options = { params: { query: { name: file.name } }, ...verbatim(file, "application/octet-stream") };
  return bodyOf(api.POST("/api/attachments", options));
}

export function Attachments({ value, onChange }: { value: Attachment[]; onChange: (files: Attachment[]) => void }) {
  const { mutate, isPending } = useAction({
    mutationKey: UPLOAD,
    mutationFn: async (files: File[]) => {
      if (value.length + files.length > MOST_ATTACHMENTS)
        throw new Error(`a message takes at most ${MOST_ATTACHMENTS} files, so none was added; choose fewer`);
      return Promise.all(files.map(upload));
    },
    onSuccess: (added) => onChange([...value, ...added]),
    onError: toastError,
  });
  return (
    <div className="row wrap grow">
      <IconButton
        icon="paperclip"
        label="Attach files"
        isBusy={isPending}
        onClick={() => pickFiles({ multiple: true }, mutate)}
      />
      {value.map(({ name }, index) => (
        <button
          key={index}
          type="button"
          className="badge"
          aria-label={`Remove ${name}`}
          onClick={() => onChange(value.toSpliced(index, 1))}
        >
          <span className="clip">{name}</span>
          <Icon name="x" />
        </button>
      ))}
    </div>
  );
}

/** For a `SchemaForm` of an input: a control that uploads, for each field with `format: file`. */
export function fileControls(schema: unknown) {
  const fields = Object.entries(fieldsOf(getIn(schema, ["properties"])));
  const files = fields.filter(([, field]) => getIn(field, ["format"]) === "file");
  return Object.fromEntries(files.map(([key]) => [key, (props: ControlProps) => <FileInput {...props} />]));
}

function FileInput({ id, value, onChange }: ControlProps) {
  const { mutate, isPending } = useAction({
    mutationKey: UPLOAD,
    mutationFn: upload,
    onSuccess: (entry) => onChange(entry),
    onError: toastError,
  });
  return (
    <div className="row wrap">
      <Button
        id={id}
        icon="paperclip"
        isBusy={isPending}
        onClick={() => pickFiles({}, ([file]) => file && mutate(file))}
      >
        {isFileEntry(value) ? "Choose another file" : "Choose a file"}
      </Button>
      <Files value={value} />
      {value !== undefined && <IconButton icon="x" label="Remove the file" onClick={() => onChange(undefined)} />}
    </div>
  );
}

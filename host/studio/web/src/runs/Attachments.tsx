import { api, bodyOf, verbatim } from "../api/client";
import type { Attachment } from "../api/types";
import { IconButton } from "../ui/Button";
import { pickFiles } from "../ui/files";
import { Icon } from "../ui/Icon";
import { toastError } from "../ui/toast";
import { UPLOAD, useAction } from "../ui/useAction";

function upload(file: File): Promise<Attachment> {
  const options = { params: { query: { name: file.name } }, ...verbatim(file, "application/octet-stream") };
  return bodyOf(api.POST("/api/attachments", options));
}

export function Attachments({ value, onChange }: { value: Attachment[]; onChange: (files: Attachment[]) => void }) {
  const { mutate, isPending } = useAction({
    mutationKey: UPLOAD,
    mutationFn: (files: File[]) => Promise.all(files.map(upload)),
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

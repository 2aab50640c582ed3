/** The one way in which the page changes `tenon.toml`: describe a change, review it, and apply it. */
import { useEffect, useRef, useState, type FormEvent, type ReactNode } from "react";
import { api, bodyOf, hasStatus } from "../api/client";
import { refreshProject } from "../api/queries";
import { Field } from "../form/Field";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { pickFiles } from "../ui/files";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Loading } from "../ui/states";
import { Prose } from "../ui/text";
import { toast, toastError } from "../ui/toast";
import { useAction } from "../ui/useAction";
import { previewOf, type Change, type Preview } from "./tables";

const MARKS = { kept: "  ", added: "+ ", removed: "- " };

interface Props {
  title: string;
  /** The word on the button that applies the change. */
  action: string;
  isDangerous?: boolean;
  /** It may throw, to say what the form lacks. */
  change: () => Change;
  onClose: () => void;
  onApplied?: () => void;
  /** The form. Without one, the dialog begins with the review. */
  children?: ReactNode;
}

export function ChangeDialog({ title, action, isDangerous, change, onClose, onApplied, children }: Props) {
  const [shown, setShown] = useState<{ change: Change; preview: Preview; isRenewed?: boolean }>();
  const [keys, setKeys] = useState<Record<string, string>>({});
  const review = useAction({
    mutationFn: async () => {
      const described = change();
      setShown({ change: described, preview: await previewOf(described) });
    },
  });
  const apply = useAction({
    mutationFn: async ({ change, preview }: NonNullable<typeof shown>) => {
      const given = Object.entries(keys).filter(([name, secret]) => secret && preview.missing_keys.includes(name));
      const body = { change, preview: preview.id, keys: Object.fromEntries(given) };
      const applied = await bodyOf(api.POST("/api/settings/apply", { body })).catch(async (error: unknown) => {
        if (!hasStatus(error, 412)) throw error;
        setShown({ change, preview: await previewOf(change), isRenewed: true });
      });
      if (!applied) return;
      toast(applied.warnings.join("\n") || "Done", applied.warnings.length > 0 ? "error" : "success");
      onApplied?.();
      onClose();
      await refreshProject();
    },
  });
  const hasForm = !!children;
  // eslint-disable-next-line react-hooks/exhaustive-deps -- The first review is asked for once.
  useEffect(() => void (hasForm || review.mutate()), []);

  const submit = (event: FormEvent) => {
    event.preventDefault();
    event.stopPropagation();
    if (shown) apply.mutate(shown);
    else review.mutate();
  };
  const back = () => {
    apply.reset();
    setShown(undefined);
  };
  return (
    <Dialog title={title} isWide={!!shown} onClose={onClose}>
      <form className="stack" onSubmit={submit}>
        {hasForm && (
          <fieldset className="stack change-form" hidden={!!shown} disabled={!!shown || review.isPending}>
            {children}
          </fieldset>
        )}
        {shown?.isRenewed && (
          <Notice tone="warning">The project has changed meanwhile, so nothing was written. Review it again.</Notice>
        )}
        {shown && <Review key={shown.preview.id} preview={shown.preview} />}
        {shown?.preview.missing_keys.map((name) => (
          <KeyField key={name} name={name} value={keys[name]} onChange={(key) => setKeys({ ...keys, [name]: key })} />
        ))}
        {!hasForm && !shown && review.isPending && <Loading />}
        <ErrorNotice error={shown ? apply.error : review.error} />
        <footer className="row end">
          {hasForm && shown && (
            <Button disabled={apply.isPending} onClick={back}>
              Back
            </Button>
          )}
          <Button onClick={onClose}>{apply.isPending ? "Close" : "Cancel"}</Button>
          {shown ? (
            <Button key="apply" type="submit" look={isDangerous ? "danger" : "primary"} isBusy={apply.isPending}>
              {action}
            </Button>
          ) : (
            <Button key="review" type="submit" look="primary" isBusy={review.isPending}>
              Review
            </Button>
          )}
        </footer>
      </form>
    </Dialog>
  );
}

function Review({ preview: { effects, diff } }: { preview: Preview }) {
  const region = useRef<HTMLElement>(null);
  // A second Enter must not apply what nobody has read.
  useEffect(() => region.current?.focus(), []);
  return (
    <section className="stack review" aria-label="What this does" tabIndex={-1} ref={region}>
      {effects.length > 0 && (
        <ul>
          {effects.map((effect, index) => (
            <li key={index}>
              <Prose text={effect} />
            </li>
          ))}
        </ul>
      )}
      {diff.length > 0 ? (
        <figure className="value" aria-label="The change to tenon.toml">
          <figcaption>tenon.toml</figcaption>
          <pre tabIndex={0}>
            {diff.map(({ change, text }, index) => {
              const Line = ({ kept: "span", added: "ins", removed: "del" } as const)[change];
              return <Line key={index}>{`${MARKS[change]}${text}\n`}</Line>;
            })}
          </pre>
        </figure>
      ) : (
        <p className="muted">
          <Prose text="`tenon.toml` stays as it is." />
        </p>
      )}
    </section>
  );
}

/** The field is not controlled, because React would copy the key into the page's markup. */
function KeyField({ name, value, onChange }: { name: string; value?: string; onChange: (key: string) => void }) {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (input.current && !input.current.value) input.current.value = value ?? "";
  }, [value]);
  const read = ([file]: File[]) => {
    if (input.current) input.current.value = "";
    file?.text().then(onChange, toastError);
  };
  return (
    <Field label={name} help="The key is stored encrypted, and never shown again. Leave this empty to store it later.">
      {(id) => (
        <div className="row">
          <input
            id={id}
            ref={input}
            className="grow"
            type="password"
            autoComplete="new-password"
            onChange={(event) => onChange(event.target.value)}
          />
          <IconButton icon="file-key" label={`Read ${name} from a file`} onClick={() => pickFiles({}, read)} />
        </div>
      )}
    </Field>
  );
}

import { useId, useLayoutEffect, useRef, type ReactNode } from "react";
import { Button, IconButton } from "./Button";
import { ErrorNotice } from "./Notice";
import { useAction } from "./useAction";

interface Props {
  title: string;
  onClose: () => void;
  isWide?: boolean;
  children: ReactNode;
}

export function Dialog({ title, onClose, isWide, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    element?.querySelector<HTMLElement>("input:enabled")?.focus();
    // Closing gives the focus back to what had it.
    return () => element?.close();
  }, []);
  return (
    <dialog className="nokey" ref={dialog} data-wide={isWide} aria-labelledby={titleId} onCancel={onClose}>
      <header className="row">
        <h2 id={titleId} className="grow clip">
          {title}
        </h2>
        <IconButton icon="x" label="Close" onClick={onClose} />
      </header>
      {children}
    </dialog>
  );
}

interface FormProps extends Props {
  action: string;
  isDangerous?: boolean;
  /** Another step follows, so success does not close the dialog. */
  staysOpen?: boolean;
  onSubmit: () => Promise<unknown>;
}

/** Closes when `onSubmit` has succeeded, and otherwise shows why it has not. */
export function FormDialog({ action, isDangerous, staysOpen, onSubmit, children, ...dialog }: FormProps) {
  const submit = useAction({ mutationFn: onSubmit, onSuccess: staysOpen ? undefined : dialog.onClose });
  return (
    <Dialog {...dialog}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          submit.mutate();
        }}
      >
        {children}
        <ErrorNotice error={submit.error} />
        <footer className="row end">
          <Button onClick={dialog.onClose}>Cancel</Button>
          <Button type="submit" look={isDangerous ? "danger" : "primary"} isBusy={submit.isPending}>
            {action}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}

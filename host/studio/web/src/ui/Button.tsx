import type { ComponentProps, KeyboardEvent, MouseEvent } from "react";
import { Icon, type IconName } from "./Icon";
import { keyLabel } from "./keys";

interface Props extends ComponentProps<"button"> {
  icon?: IconName;
  look?: "primary" | "danger" | "quiet";
  isBusy?: boolean;
  shortcut?: string;
  /** Each of several quick clicks counts, as for Undo. */
  isRepeatable?: boolean;
}

/** The second click of a double click is not meant for this button, nor for one that has just taken its place. */
const ONCE = {
  onClickCapture(event: MouseEvent) {
    if (event.detail < 2) return;
    event.preventDefault();
    event.stopPropagation();
  },
  onKeyDownCapture(event: KeyboardEvent) {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  },
};

export function Button({ icon, look, isBusy, shortcut, isRepeatable, title, disabled, children, ...rest }: Props) {
  const hint = [title, shortcut && keyLabel(shortcut)].filter(Boolean).join(" · ") || undefined;
  const shown = isBusy ? "loader-circle" : icon;
  return (
    <button
      type="button"
      className="button"
      data-look={look}
      title={hint}
      disabled={disabled || isBusy}
      {...(!isRepeatable && ONCE)}
      {...rest}
    >
      {shown && <Icon name={shown} />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: Props & { icon: IconName; label: string }) {
  return <Button look="quiet" data-square title={label} aria-label={label} {...rest} />;
}

import type { ComponentProps } from "react";
import { Icon, type IconName } from "./Icon";
import { keyLabel } from "./keys";

interface Props extends ComponentProps<"button"> {
  icon?: IconName;
  look?: "primary" | "danger" | "quiet";
  isBusy?: boolean;
  shortcut?: string;
}

export function Button({ icon, look, isBusy, shortcut, title, disabled, children, ...rest }: Props) {
  const hint = [title, shortcut && keyLabel(shortcut)].filter(Boolean).join(" · ") || undefined;
  const shown = isBusy ? "loader-circle" : icon;
  return (
    <button type="button" className="button" data-look={look} title={hint} disabled={disabled || isBusy} {...rest}>
      {shown && <Icon name={shown} />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: Props & { icon: IconName; label: string }) {
  return <Button look="quiet" data-square title={label} aria-label={label} {...rest} />;
}

import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import { Icon, type IconName } from "./Icon";
import { messageOf, Prose } from "./text";

export type Tone = "info" | "success" | "warning" | "error";

export const TONE_ICONS: Record<Tone, IconName> = {
  info: "info",
  success: "circle-check",
  warning: "triangle-exclamation-point",
  error: "circle-x",
};

interface Props {
  tone: Tone;
  /** Across the top of the page. */
  isBanner?: boolean;
  action?: ReactNode;
  children: ReactNode;
}

export function Notice({ tone, isBanner, action, children }: Props) {
  return (
    <div className="notice" data-tone={tone} data-banner={isBanner} role={tone === "error" ? "alert" : "status"}>
      <Icon name={TONE_ICONS[tone]} />
      <div className="grow">{children}</div>
      {action}
    </div>
  );
}

export function ErrorNotice({ error }: { error: unknown }) {
  if (!error) return null;
  const problems = error instanceof ApiError ? error.problems.filter(({ severity }) => severity === "error") : [];
  const lines = problems.map(
    ({ file, line, message, help }) => `${file}${line ? `:${line}` : ""}: ${message}; ${help}`,
  );
  return (
    <Notice tone="error">
      <Prose text={lines.join("\n") || messageOf(error)} />
    </Notice>
  );
}

export function Badge({ tone, icon, children }: { tone?: Tone; icon?: IconName; children: ReactNode }) {
  return (
    <span className="badge" data-tone={tone}>
      {icon && <Icon name={icon} />}
      {children}
    </span>
  );
}

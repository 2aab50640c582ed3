import { useState, type ReactNode } from "react";
import { capitalized } from "../format";
import { textOf } from "../json";
import { writeJson } from "../jsonText";
import { Button } from "./Button";

/** Laying out megabytes of text would freeze the page. */
const FIRST_CHARACTERS = 20_000;

/** A path or a name at the start keeps its spelling. */
export const asSentence = (text: string): string => (/^\S*[/_.]\w/.test(text) ? text : capitalized(text));

export function messageOf(error: unknown): string {
  return asSentence(error instanceof Error ? error.message : textOf(error));
}

/** A message in which backticks mark code. */
export function Prose({ text }: { text: string }) {
  const parts = text.slice(0, FIRST_CHARACTERS).split(/`([^`\n]+)`/);
  return (
    <span className="prose">{parts.map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</span>
  );
}

/** Any value, as text. */
export function Value({ label, value }: { label?: string; value: unknown }) {
  const [isWhole, setWhole] = useState(false);
  const text = typeof value === "string" ? value : writeJson(value, 2);
  // The keyboard must be able to scroll a long text, and should not stop at a short one.
  const mayScroll = text.length > 300 || text.split("\n").length > 12;
  const isCut = !isWhole && text.length > FIRST_CHARACTERS;
  return (
    <figure className="value" aria-label={label}>
      {label && <figcaption>{label}</figcaption>}
      <pre tabIndex={mayScroll ? 0 : undefined}>{isCut ? `${text.slice(0, FIRST_CHARACTERS)}…` : text}</pre>
      {isCut && <Button onClick={() => setWhole(true)}>Show all {text.length.toLocaleString("en")} characters</Button>}
    </figure>
  );
}

/** Its content is drawn only while it is open. */
export function Disclosure({
  summary,
  isOpen = false,
  children,
}: {
  summary: ReactNode;
  isOpen?: boolean;
  children: ReactNode;
}) {
  const [isShown, setShown] = useState(isOpen);
  return (
    <details open={isShown} onToggle={(event) => setShown(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {isShown && <div className="stack">{children}</div>}
    </details>
  );
}

import type { ReactNode } from "react";

interface Props {
  label: string;
  hunks: { removed?: string[]; added?: string[] }[];
  /** The caption. */
  children: ReactNode;
}

export function ChangedLines({ label, hunks, children }: Props) {
  const marked = (mark: string, lines: string[] = []) =>
    lines.map((line, index) => <span key={index}>{`${mark} ${line}`}</span>);
  return (
    <figure className="value" aria-label={label}>
      <figcaption>{children}</figcaption>
      {hunks.length > 0 && (
        <pre tabIndex={0}>
          {hunks.map(({ removed, added }, index) => (
            <span key={index} className="change">
              <del>{marked("-", removed)}</del>
              <ins>{marked("+", added)}</ins>
            </span>
          ))}
        </pre>
      )}
    </figure>
  );
}

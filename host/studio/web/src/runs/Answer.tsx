/** What a model or a workflow says to its user. */
import { Component, memo, useDeferredValue, useEffect, useState, type ComponentType, type ReactNode } from "react";
import { parseJson } from "../json";
import { Signal, useSignal } from "../signal";
import { IconButton } from "../ui/Button";
import { Value } from "../ui/text";

const MOST_CHARACTERS = 20_000;
/** Matching the marks of one paragraph takes time that grows with the square of their number. */
const MOST_MARKS = 2000;
/** Every row of a table is filled up to the width of its head, so a short text can ask for millions of cells. */
const MOST_CELLS = 10_000;
/** Each level of lists and quotations reads the rest of its line again. */
const TOO_DEEP = /^(\s*(>|[-+*]\s|\d+[.)]\s|\[\^[^\]]*\]:)){21}/;

const renderer = new Signal<ComponentType<{ text: string }> | undefined>(undefined);

/** Loads the renderer. A page calls this before it has an answer, so that the answer does not change its height. */
export function useMarkdown() {
  useEffect(() => {
    // Without the renderer, answers stay plain text.
    import("./Markdown").then(
      (loaded) => renderer.set(loaded.default),
      () => undefined,
    );
  }, []);
  return useSignal(renderer);
}

/** Nesting that is too deep overflows the parser's stack. */
class OrPlain extends Component<{ plain: ReactNode; children: ReactNode }, { hasFailed: boolean }> {
  override state = { hasFailed: false };

  static getDerivedStateFromError() {
    return { hasFailed: true };
  }

  override render() {
    return this.state.hasFailed ? this.props.plain : this.props.children;
  }
}

const isJson = (text: string) => /^\s*[[{]/.test(text) && parseJson(text) !== undefined;

function isQuickToFormat(text: string): boolean {
  if (text.length > MOST_CHARACTERS) return false;
  let [marks, columns, cells] = [0, 0, 0];
  for (const line of text.split(/\r\n?|\n/)) {
    if (/^[ \t]*$/.test(line)) [marks, columns] = [0, 0];
    marks += line.match(/[*_~[\]>]/g)?.length ?? 0;
    columns = Math.max(columns, line.match(/\|/g)?.length ?? 0);
    cells += columns;
    if (marks > MOST_MARKS || cells > MOST_CELLS || TOO_DEEP.test(line)) return false;
  }
  return true;
}

const Formatted = memo(function Formatted({ text }: { text: string }) {
  const loaded = { Markdown: useMarkdown() };
  if (!isQuickToFormat(text) || isJson(text)) return <Value value={text} />;
  const plain = <p className="prose">{text}</p>;
  return <OrPlain plain={plain}>{loaded.Markdown ? <loaded.Markdown text={text} /> : plain}</OrPlain>;
});

/** One message of a conversation, which may still be growing. */
export function Said({ text }: { text: string }) {
  return (
    <div className="said">
      <Formatted text={useDeferredValue(text)} />
    </div>
  );
}

/** A run's reply, which can also be read as it was written. */
export function Reply({ text }: { text: string }) {
  const [isRaw, setRaw] = useState(false);
  return (
    <figure className="value reply" aria-label="Reply">
      <figcaption className="row">
        <span className="grow">Reply</span>
        <IconButton
          icon="code"
          label="Show the text as written"
          aria-pressed={isRaw}
          isRepeatable
          onClick={() => setRaw(!isRaw)}
        />
      </figcaption>
      {isRaw ? <Value value={text} /> : <Said text={text} />}
    </figure>
  );
}

/** What a model or a workflow says to its user. */
import { Component, memo, useDeferredValue, useEffect, useState, type ComponentType, type ReactNode } from "react";
import { parseJson } from "../json";
import { Signal, useSignal } from "../signal";
import { IconButton } from "../ui/Button";
import { Value } from "../ui/text";

/** Some Markdown takes time that grows with the square of its length. */
const MOST_CHARACTERS = 20_000;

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

const Formatted = memo(function Formatted({ text }: { text: string }) {
  const loaded = { Markdown: useMarkdown() };
  if (text.length > MOST_CHARACTERS || isJson(text)) return <Value value={text} />;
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

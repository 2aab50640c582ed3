import { useEffect, useEffectEvent, useRef, useState } from "react";
import type { Problem } from "../api/types";
import { ErrorNotice } from "../ui/Notice";
import type { Editor } from "./editor";

interface Props {
  label: string;
  language: string;
  value: string;
  onChange: (text: string) => void;
  problems?: readonly Problem[];
  /** The cursor goes here whenever this is a new object. */
  goal?: { line: number };
  /** Names to offer while typing, such as `input.city`. */
  words?: readonly string[];
}

/** A code editor. CodeMirror is loaded when the first one is shown. */
export function Code({ label, language, value, onChange, problems, goal, words }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const [editor, setEditor] = useState<Editor>();
  const [hasFailed, setFailed] = useState(false);
  const report = useEffectEvent(onChange);
  const current = useEffectEvent(() => ({ value, words }));

  useEffect(() => {
    let made: Editor | undefined;
    let parent = host.current;
    const open = async () => {
      const { Editor, loadLanguage } = await import("./editor");
      const syntax = await loadLanguage(language, current().value);
      if (!parent) return;
      const options = { label, syntax, text: current().value, words: () => current().words ?? [] };
      made = new Editor(parent, { ...options, onChange: (text) => report(text) });
      setEditor(made);
    };
    open().catch(() => setFailed(true));
    return () => {
      parent = null;
      made?.destroy();
    };
  }, [label, language]);

  useEffect(() => editor?.show(value), [editor, value]);
  useEffect(() => editor?.mark(problems ?? []), [editor, problems]);
  useEffect(() => goal && editor?.goTo(goal.line), [editor, goal]);
  if (hasFailed) return <ErrorNotice error="The code editor could not be loaded; reload the page" />;
  return <div className="code" ref={host} />;
}

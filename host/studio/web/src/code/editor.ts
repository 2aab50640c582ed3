import { autocompletion, closeBrackets, closeBracketsKeymap, ifNotIn } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching, indentOnInput, indentUnit } from "@codemirror/language";
import { lintGutter, setDiagnostics, type Diagnostic } from "@codemirror/lint";
import { highlightSelectionMatches, searchKeymap } from "@codemirror/search";
import { EditorState, Transaction, type Extension } from "@codemirror/state";
import { EditorView, highlightActiveLine, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import type { Problem } from "../api/types";
import { isEqual } from "../json";
import { sentenceOf } from "../ui/ProblemList";
import { look } from "./look";

const SYNTAXES: Record<string, (text: string) => Promise<Extension>> = {
  js: async () => (await import("@codemirror/lang-javascript")).javascript(),
  ts: async () => (await import("@codemirror/lang-javascript")).javascript({ typescript: true }),
  python: async () => [(await import("@codemirror/lang-python")).python(), indentUnit.of("    ")],
  php: async (text) => [
    (await import("@codemirror/lang-php")).php({ plain: !/^\s*<\?php/.test(text) }),
    indentUnit.of("    "),
  ],
  rust: async () => [(await import("@codemirror/lang-rust")).rust(), indentUnit.of("    ")],
  json: async () => (await import("@codemirror/lang-json")).json(),
  yaml: async () => (await import("@codemirror/lang-yaml")).yaml(),
};

/** A language without a syntax here is shown as plain text. */
export const loadLanguage = async (language: string, text: string): Promise<Extension> =>
  (await SYNTAXES[language]?.(text)) ?? [];

interface Options {
  label: string;
  text: string;
  syntax: Extension;
  words: () => readonly string[];
  onChange: (text: string) => void;
}

/** The parts of a script in which no name is offered. */
const PROSE = ["LineComment", "BlockComment", "Comment", "String"];

const lineBreakOf = (text: string) => (text.includes("\r\n") ? "\r\n" : "\n");

/** The one change that turns `old` into `next`. */
function changeBetween(old: string, next: string) {
  const shortest = Math.min(old.length, next.length);
  let [head, tail] = [0, 0];
  while (head < shortest && old[head] === next[head]) head++;
  while (head + tail < shortest && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
  return { from: head, to: old.length - tail, insert: next.slice(head, next.length - tail) };
}

export class Editor {
  private readonly view: EditorView;
  private lineBreak: string;
  private marked: readonly Problem[] = [];

  constructor(host: HTMLElement, { label, text, syntax, words, onChange }: Options) {
    // In a shadow root CodeMirror adopts its style sheets, so the page's policy need not allow inline styles.
    const root = host.shadowRoot ?? host.attachShadow({ mode: "open" });
    this.lineBreak = lineBreakOf(text);
    const complete = ifNotIn(PROSE, (context) => {
      const typed = context.matchBefore(/[\w.$]+/);
      return typed && { from: typed.from, options: words().map((word) => ({ label: word })), validFor: /^[\w.$]*$/ };
    });
    const extensions = [
      [lintGutter(), lineNumbers(), highlightActiveLine(), highlightSpecialChars(), highlightSelectionMatches()],
      [history(), indentOnInput(), bracketMatching(), closeBrackets()],
      // With nothing selected until an arrow is pressed, Enter begins a line.
      autocompletion({ icons: false, selectOnOpen: false }),
      keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap, ...searchKeymap, indentWithTab]),
      EditorState.languageData.of(() => [{ autocomplete: complete }]),
      EditorView.contentAttributes.of({
        "aria-label": label,
        "aria-description": "Escape, then Tab, leaves the editor",
      }),
      EditorView.updateListener.of(({ docChanged, transactions }) => {
        if (docChanged && !transactions.some((made) => made.annotation(Transaction.remote))) onChange(this.text);
      }),
      [EditorView.lineWrapping, syntax, look],
    ];
    this.view = new EditorView({ doc: text, parent: root, root, extensions });
  }

  private get text(): string {
    return this.view.state.doc.toJSON().join(this.lineBreak);
  }

  /** Takes a text that has changed elsewhere. The cursor and what can be undone stay with their lines. */
  show(text: string): void {
    if (text === this.text) return;
    const annotations = [Transaction.remote.of(true), Transaction.addToHistory.of(false)];
    const { state } = this.view;
    this.lineBreak = lineBreakOf(text);
    this.view.dispatch({ changes: changeBetween(state.doc.toString(), state.toText(text).toString()), annotations });
    this.marked = [];
  }

  mark(problems: readonly Problem[]): void {
    if (isEqual(problems, this.marked)) return;
    this.marked = problems;
    const diagnostics = problems.map((problem): Diagnostic => {
      const line = this.line(problem.line);
      const column = problem.column > 0 && problem.column <= line.length ? problem.column - 1 : 0;
      return { from: line.from + column, to: line.to, severity: problem.severity, message: sentenceOf(problem) };
    });
    this.view.dispatch(setDiagnostics(this.view.state, diagnostics));
  }

  goTo(line: number): void {
    this.view.dispatch({ selection: { anchor: this.line(line).to }, scrollIntoView: true });
    this.view.focus();
  }

  destroy(): void {
    this.view.destroy();
  }

  private line(number: number) {
    const { doc } = this.view.state;
    return doc.line(Math.min(Math.max(number, 1), doc.lines));
  }
}

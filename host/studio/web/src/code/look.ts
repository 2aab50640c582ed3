/** The editor in the page's own colours, which follow its theme. */
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const floating = { background: "var(--surface)", color: "var(--text)", border: "1px solid var(--line-strong)" };
const dot = (color: string) => ({ content: "normal", background: color, borderRadius: "50%", scale: "0.7" });

const theme = EditorView.theme({
  "&": { height: "100%", fontSize: "13px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.65" },
  ".cm-content": { padding: "10px 0", caretColor: "var(--text)" },
  ".cm-gutters": { background: "var(--surface)", color: "var(--muted)", border: "none" },
  ".cm-lineNumbers .cm-gutterElement": { padding: "0 10px 0 0" },
  ".cm-activeLine": { background: "none" },
  "&.cm-focused .cm-activeLine": { background: "var(--hover)" },
  ".cm-selectionMatch, .cm-searchMatch, &.cm-focused .cm-matchingBracket": { background: "var(--accent-soft)" },
  ".cm-tooltip": { ...floating, borderRadius: "6px", overflow: "hidden", maxWidth: "520px" },
  ".cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--accent-soft)", color: "var(--text)" },
  ".cm-panels, .cm-textfield, .cm-button": floating,
  ".cm-lint-marker": { marginTop: "4px" },
  ".cm-lint-marker-error": dot("var(--error)"),
  ".cm-lint-marker-warning": dot("var(--warning)"),
  ".cm-lintRange": { textDecoration: "underline wavy", textUnderlineOffset: "3px", textDecorationSkipInk: "none" },
  ".cm-lintRange-error": { backgroundImage: "none", textDecorationColor: "var(--error)" },
  ".cm-lintRange-warning": { backgroundImage: "none", textDecorationColor: "var(--warning)" },
  ".cm-lintPoint:after": { borderBottomColor: "var(--error)" },
});

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.operatorKeyword, tags.modifier], color: "var(--violet)" },
  { tag: [tags.string, tags.regexp], color: "var(--success)" },
  { tag: [tags.number, tags.bool, tags.null, tags.typeName], color: "var(--warning)" },
  { tag: [tags.propertyName, tags.function(tags.variableName)], color: "var(--info)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

export const look = [theme, syntaxHighlighting(colours)];

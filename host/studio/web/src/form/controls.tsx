/** Controls for one value each. An emptied one gives `undefined`, so that its field leaves the file. */
import { useId, useState, type KeyboardEvent } from "react";
import { isEqual, isFields, isList, parseJson, textOf } from "../json";
import { writeJson } from "../jsonText";
import { isOutOfRange } from "../numbers";
import { isTypo, typoOf, withTypo } from "../typos";

export interface ControlProps<T = unknown> {
  id?: string;
  /** For a control that has no visible label. */
  label?: string;
  value: T | undefined;
  onChange: (value: T | undefined) => void;
  placeholder?: string;
}

export function TextInput({
  id,
  label,
  value,
  onChange,
  placeholder,
  rows = 1,
}: ControlProps<string> & { rows?: number }) {
  return (
    <textarea
      id={id}
      aria-label={label}
      data-tall={rows > 1}
      rows={Math.min(Math.max(rows, value?.split("\n").length ?? 0), 14)}
      spellCheck={false}
      placeholder={placeholder}
      value={value ?? ""}
      onChange={(event) => onChange(event.target.value || undefined)}
    />
  );
}

/** One line of text, with suggestions. */
export function NameInput({
  id,
  label,
  value,
  onChange,
  placeholder,
  options = [],
}: ControlProps<string> & { options?: readonly string[] }) {
  const list = useId();
  return (
    <>
      <input
        id={id}
        aria-label={label}
        list={options.length > 0 ? list : undefined}
        autoComplete="off"
        spellCheck={false}
        placeholder={placeholder}
        value={value ?? ""}
        onChange={(event) => onChange(event.target.value || undefined)}
      />
      <datalist id={list}>
        {options.map((option) => (
          <option key={option} value={option} />
        ))}
      </datalist>
    </>
  );
}

/** Text that counts once it is complete, as a name that others refer to. `onChange` may refuse it by ignoring it. */
export function CommittedInput({
  id,
  label,
  value,
  onChange,
  placeholder,
}: Omit<ControlProps<string>, "onChange"> & { onChange: (text: string) => void }) {
  const [typed, setTyped] = useState<string>();
  const commit = () => {
    if (typed?.trim() && typed.trim() !== value) onChange(typed.trim());
    setTyped(undefined);
  };
  return (
    <input
      id={id}
      aria-label={label}
      autoComplete="off"
      spellCheck={false}
      placeholder={placeholder}
      value={typed ?? value ?? ""}
      onChange={(event) => setTyped(event.target.value)}
      data-commits-on-blur
      onBlur={commit}
      onKeyDown={(event) => {
        if (event.key === "Enter") commit();
        if (event.key !== "Escape" || typed === undefined) return;
        event.stopPropagation();
        setTyped(undefined);
      }}
    />
  );
}

export function Switch({ id, label, value, onChange }: ControlProps<boolean>) {
  return (
    <input
      id={id}
      aria-label={label}
      type="checkbox"
      role="switch"
      checked={value ?? false}
      onChange={(event) => onChange(event.target.checked)}
    />
  );
}

interface ChoiceProps<T> extends ControlProps<T> {
  choices: readonly T[];
  nameOf?: (choice: T) => string;
  /** Choosing does something, such as adding to a list. */
  isAction?: boolean;
}

/** In a closed list, each arrow or letter would choose at once. */
function openInstead(event: KeyboardEvent<HTMLSelectElement>): void {
  const isChoosing = /^(Arrow.*|Page.*|Home|End|\S)$/.test(event.key) && !event.ctrlKey && !event.metaKey;
  if (!isChoosing || !("showPicker" in HTMLSelectElement.prototype)) return;
  event.preventDefault();
  event.currentTarget.showPicker();
}

export function Choice<T>({
  id,
  label,
  value,
  onChange,
  placeholder,
  choices,
  nameOf = textOf,
  isAction,
}: ChoiceProps<T>) {
  const isListed = value === undefined || value === null || choices.some((choice) => isEqual(choice, value));
  const all = isListed ? choices : [...choices, value];
  return (
    <select
      id={id}
      aria-label={label}
      value={all.findIndex((choice) => isEqual(choice, value))}
      onKeyDown={isAction ? openInstead : undefined}
      onChange={(event) => onChange(all[Number(event.target.value)])}
    >
      {placeholder !== undefined && <option value={-1}>{placeholder}</option>}
      {all.map((choice, index) => (
        <option key={index} value={index}>
          {nameOf(choice)}
        </option>
      ))}
    </select>
  );
}

/** An object or a list of quoted parts. With a placeholder in it, it is a template. */
const looksLikeJson = (text: string) => /^\s*(\{\s*"|\[\s*[{"])/.test(text) && !text.includes("{{");

/** JSON if the text is JSON or is meant to be, and otherwise the text itself, such as `{{order.total}}`. */
export function readLoosely(text: string): unknown {
  const parsed = parseJson(text);
  if (parsed !== undefined && !isOutOfRange(text)) return parsed;
  if (looksLikeJson(text)) return withTypo(undefined, text);
  return text === "" ? undefined : text;
}

function writeLoosely(value: unknown): string {
  if (value === undefined || (typeof value === "string" && readLoosely(value) === value)) return value ?? "";
  const line = writeJson(value);
  return typoOf(value) ?? (line.length > 40 ? writeJson(value, 2) : line);
}

/** What is typed stays as it is typed for as long as it means `value`. */
function useTyped(value: unknown, onChange: (value: unknown) => void, read: (text: string) => unknown) {
  const [typed, setTyped] = useState<string>();
  const text = typed !== undefined && isEqual(read(typed), value) ? typed : writeLoosely(value);
  const type = (next = "") => {
    setTyped(next);
    onChange(read(next));
  };
  return [text, type] as const;
}

/** Any value. Numbers come here too, since a placeholder may stand for one. */
export function LooseInput({ value, onChange, ...rest }: ControlProps) {
  const [text, type] = useTyped(value, onChange, readLoosely);
  return (
    <div className="loose" data-invalid={isTypo(value)}>
      <TextInput {...rest} value={text} onChange={type} />
      <TypoNote value={value} wanted="valid JSON" />
    </div>
  );
}

/** An object as JSON or, with `takesList`, also a list. Any other text is kept in the value, as a typo. */
export function useJsonText(value: unknown, onChange: (value: object | undefined) => void, takesList = false) {
  const [typed, setTyped] = useState<{ text: string; value: unknown }>();
  // Nothing and an empty object are one, so that emptying the text does not bring `{}` back.
  const current = typed && isEqual(typed.value ?? {}, value ?? {}) ? typed : undefined;
  const type = (text = "") => {
    const parsed = parseJson(text);
    const isValid = text.trim() === "" || isFields(parsed) || (takesList && isList(parsed));
    const next = isValid ? (parsed as object | undefined) : withTypo(value, text);
    setTyped({ text, value: next });
    onChange(next);
  };
  return { text: current?.text ?? typoOf(value) ?? textOf(value, 2), type };
}

export function TypoNote({ value, wanted = "a JSON object" }: { value: unknown; wanted?: string }) {
  if (!isTypo(value)) return null;
  return (
    <small className="toned" data-tone="error">
      Not {wanted} yet. It is kept, but cannot be saved or sent.
    </small>
  );
}

export function JsonInput({ value, onChange, ...rest }: ControlProps) {
  const { text, type } = useJsonText(value, onChange);
  return (
    <div className="json" data-invalid={isTypo(value)}>
      <TextInput placeholder="{}" {...rest} value={text} onChange={type} />
      <TypoNote value={value} />
    </div>
  );
}

import type { ChangeEvent } from "react";
import type { ControlProps } from "../form/controls";

/** A name that turns into capitals as it is typed. */
export function VariableNameInput({ id, value, onChange }: ControlProps<string>) {
  const capitalize = ({ target: input }: ChangeEvent<HTMLInputElement>) => {
    // Giving the field another value moves its cursor to the end. Only ASCII is changed, so the length stays.
    const { selectionStart, selectionEnd } = input;
    const name = input.value.replace(/[a-z]+/g, (letters) => letters.toUpperCase());
    if (name !== input.value) {
      input.value = name;
      input.setSelectionRange(selectionStart, selectionEnd);
    }
    onChange(name || undefined);
  };
  return <input id={id} autoComplete="off" spellCheck={false} value={value ?? ""} onChange={capitalize} />;
}

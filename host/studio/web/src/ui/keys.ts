import { useEffect, useEffectEvent, type KeyboardEvent as ReactKeyboardEvent } from "react";

const IS_APPLE = /Mac|iPhone|iPad/.test(navigator.userAgent);

export function keyLabel(shortcut: string): string {
  const names: Record<string, string> = { mod: IS_APPLE ? "⌘" : "Ctrl", shift: "Shift", enter: "Enter" };
  return shortcut
    .split("+")
    .map((key) => names[key] ?? key.toUpperCase())
    .join(" ");
}

export const isMenuOpen = (): boolean => !!document.querySelector(":popover-open");

/** Whether the event belongs to a field, a menu or a dialog, and so not to the page. */
export function isTyping(event: Event): boolean {
  if (isMenuOpen()) return true;
  const target = event.composedPath()[0];
  // A list takes letters, but has nothing of its own to undo.
  const isCommand = event instanceof KeyboardEvent && (event.ctrlKey || event.metaKey);
  const fields = `input:not([type=checkbox]), textarea, .cm-editor, dialog${isCommand ? "" : ", select"}`;
  return target instanceof HTMLElement && !!target.closest(fields);
}

/** A field that counts only once it is left must count before a save or a run. */
function commitField(): void {
  const field = document.querySelector<HTMLElement>("[data-commits-on-blur]:focus");
  field?.blur();
  field?.focus();
}

/** `shortcut` is as in `mod+shift+z`, where `mod` is Ctrl or ⌘. A part of the page can keep it with `data-takes-shortcut`. */
export function useShortcut(shortcut: string, act: () => void, { whileTyping = true } = {}): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const held = [(event.ctrlKey || event.metaKey) && "mod", event.altKey && "alt", event.shiftKey && "shift"];
    // Choosing from a `datalist` sends an event with no key.
    const pressed = [...held.filter(Boolean), String(event.key).toLowerCase()].join("+");
    if (pressed !== shortcut || (!whileTyping && isTyping(event)) || document.querySelector("dialog[open]")) return;
    if (event.target instanceof Element && event.target.closest(`[data-takes-shortcut="${shortcut}"]`)) return;
    event.preventDefault();
    event.stopPropagation();
    // Enter sends something, which holding it down must not do again.
    if (event.repeat && event.key === "Enter") return;
    commitField();
    act();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKey(event);
    addEventListener("keydown", listener, true);
    return () => removeEventListener("keydown", listener, true);
  }, []);
}

/** A handler by which arrow keys go through the elements within that match `selector`. */
export function moveFocus(selector: string, [back, forth] = ["ArrowUp", "ArrowDown"]) {
  return (event: ReactKeyboardEvent<HTMLElement>): void => {
    if (event.key !== back && event.key !== forth) return;
    event.preventDefault();
    const items = [...event.currentTarget.querySelectorAll<HTMLElement>(selector)];
    const at = items.findIndex((item) => item === document.activeElement);
    items.at((at + (event.key === forth ? 1 : -1)) % items.length)?.focus();
  };
}

import { useSyncExternalStore } from "react";

/** As in phone.css. */
const phone = matchMedia("(width < 800px)");

function followWidth(onChange: () => void) {
  phone.addEventListener("change", onChange);
  return () => phone.removeEventListener("change", onChange);
}

export const useIsPhone = (): boolean => useSyncExternalStore(followWidth, () => phone.matches);

/** On a phone an editor's panel lies under the editor, and may be out of sight. */
export function revealPanel(): void {
  if (phone.matches) requestAnimationFrame(() => void document.querySelector(".side")?.scrollIntoView());
}

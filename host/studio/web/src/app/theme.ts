import { Signal } from "../signal";
import { storage } from "../storage";

const system = matchMedia("(prefers-color-scheme: dark)");

export const isDark = new Signal(false);

export function applyTheme(): void {
  const theme = storage.get("theme") ?? (system.matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  isDark.set(theme === "dark");
}

/** Choosing the system's own theme goes back to following the system. */
export function toggleTheme(): void {
  const wantsDark = !isDark.get();
  storage.set("theme", wantsDark === system.matches ? undefined : wantsDark ? "dark" : "light");
  applyTheme();
}

system.addEventListener("change", applyTheme);

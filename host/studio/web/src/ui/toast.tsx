import { Signal, useSignal } from "../signal";
import { Notice, type Tone } from "./Notice";
import { messageOf, Prose } from "./text";

const latest = new Signal<{ text: string; tone: Tone } | undefined>(undefined);
let timer: ReturnType<typeof setTimeout> | undefined;

export function toast(text: string, tone: Tone = "success"): void {
  latest.set({ text, tone });
  clearTimeout(timer);
  timer = setTimeout(() => latest.set(undefined), tone === "error" ? 8000 : 2500);
}

export const toastError = (error: unknown): void => toast(messageOf(error), "error");

export function Toasts() {
  const shown = useSignal(latest);
  return (
    <div className="toasts" aria-live="polite">
      {shown && (
        <Notice tone={shown.tone}>
          <Prose text={shown.text} />
        </Notice>
      )}
    </div>
  );
}

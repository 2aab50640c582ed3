/** Pages are named in the address's fragment, as in `#/workflows/hello`. */
import { Signal, useSignal } from "../signal";

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** What follows a `?` is the page's own. */
const read = () => /^#\/([^?]*)/.exec(location.hash)?.[1]?.split("/").map(decode) ?? [];

export const route = new Signal(read());
addEventListener("hashchange", () => route.set(read()));

export const useRoute = (): string[] => useSignal(route);
export const link = (...segments: string[]): string => `#/${segments.map(encodeURIComponent).join("/")}`;

export function go(...segments: string[]): void {
  location.hash = link(...segments);
}

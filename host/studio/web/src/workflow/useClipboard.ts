import { useEffect, useEffectEvent } from "react";
import { parseJson } from "../json";
import { writeJson } from "../jsonText";
import { isTyping } from "../ui/keys";
import { studioGraph } from "./exchange";
import type { Board } from "./useBoard";

/** Nodes are copied as Studio's JSON, so they can be pasted in another workflow, or from a file. */
export function useClipboard(board: Board): void {
  const handle = useEffectEvent((event: ClipboardEvent) => {
    if (isTyping(event)) return;
    if (event.type === "paste") {
      if (board.paste(parseJson(event.clipboardData?.getData("text/plain") ?? ""))) event.preventDefault();
    } else if (board.selected.length > 0 && !getSelection()?.toString()) {
      const copied = studioGraph(board.file.draft.value, board.positions, (id) => board.selection.has(id));
      event.clipboardData?.setData("text/plain", writeJson(copied, 2));
      event.preventDefault();
      if (event.type === "cut") board.remove([...board.selection]);
    }
  });
  useEffect(() => {
    const control = new AbortController();
    for (const type of ["copy", "cut", "paste"] as const) {
      document.addEventListener(type, (event) => handle(event), { signal: control.signal });
    }
    return () => control.abort();
  }, []);
}

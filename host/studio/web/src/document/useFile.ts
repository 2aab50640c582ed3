import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useMemo, useSyncExternalStore } from "react";
import { hasStatus } from "../api/client";
import { checkText, readFile, type Address } from "../api/files";
import { useSession } from "../api/queries";
import type { Problem, Text } from "../api/types";
import { isEqual } from "../json";
import { useKeyed, useSettled } from "../ui/hooks";
import { Draft } from "./Draft";
import { fileKey, OpenFile } from "./OpenFile";
import { allUnsaved, guardUnstored } from "./unsaved";

const CHECK_AFTER_MS = 300;
const NO_PROBLEMS: Problem[] = [];
const followNothing = () => () => undefined;

/** A file that is gone can still be opened for its unsaved edits. */
async function readOrRecall(project: string, address: Address): Promise<Text & { isDeleted?: true }> {
  try {
    return await readFile(address);
  } catch (error) {
    const edits = allUnsaved(project).find((other) => isEqual(fileKey(other.address), fileKey(address)));
    if (edits && hasStatus(error, 404)) return { ...edits.base, isDeleted: true };
    throw error;
  }
}

/** Opens a file, and draws the component again at each change of it. */
export function useFile(address: Address, isWanted = true): { data: OpenFile | undefined; error: unknown } {
  const project = useSession().data?.project ?? "";
  const { data, error } = useQuery({
    queryKey: fileKey(address),
    queryFn: () => readOrRecall(project, address),
    enabled: isWanted,
    // An editor never opens on what an earlier visit read.
    gcTime: 0,
  });
  const onDisk = isWanted ? data : undefined;
  // A file that gets another ending stays open, with its edits.
  const file = useKeyed(!!onDisk, () => onDisk && new OpenFile(address, project, onDisk));
  useSyncExternalStore(file?.state.subscribe ?? followNothing, () => file?.state.get());

  const latest = hasStatus(error, 404) || onDisk?.isDeleted ? "deleted" : onDisk;
  useEffect(() => void (latest && file?.see(latest)), [file, latest]);
  useEffect(() => {
    const onLeave = (event: Event) => {
      file?.keep();
      guardUnstored(event);
    };
    addEventListener("beforeunload", onLeave);
    return () => {
      removeEventListener("beforeunload", onLeave);
      file?.keep();
    };
  }, [file]);
  return { data: file, error };
}

export interface Checked {
  problems: Problem[];
  /** The text that has them, which may be a moment behind the editor. */
  text: string;
}

/** The problems that a definition would have with the text of `draft`, which is read only when edits pause. */
export function useCheck(address: Address, file: string, draft: Draft | { text: string } | undefined): Checked {
  const settled = useSettled(draft, CHECK_AFTER_MS);
  const text = useMemo(() => (settled instanceof Draft ? settled.withoutTypos : settled)?.text, [settled]);
  const { data } = useQuery({
    queryKey: ["project", "check", address, text],
    queryFn: async ({ signal }) => ({ text: text ?? "", problems: await checkText(address, file, text ?? "", signal) }),
    enabled: text !== undefined,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  return (text !== undefined && data) || { problems: NO_PROBLEMS, text: "" };
}

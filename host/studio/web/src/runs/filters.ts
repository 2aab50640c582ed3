/** The filter of the Runs page. It is in the address, so that Back, a reload and a link keep it. */
import { link, useRoute } from "../app/route";
import { useState } from "react";

const KEYS = ["status", "workflow", "message", "thread"] as const;

export type Filter = Partial<Record<(typeof KEYS)[number], string>>;

export function runsLink(filter: Filter): string {
  const query = new URLSearchParams(Object.entries(filter).filter(([, value]) => value)).toString();
  return link("runs") + (query && `?${query}`);
}

function readFilter(): Filter {
  const query = new URLSearchParams(/\?.*/.exec(location.hash)?.[0]);
  return Object.fromEntries(KEYS.map((key) => [key, query.get(key) || undefined]));
}

export function useFilter(): [Filter, (change: Filter) => void] {
  const route = useRoute();
  const [changed, setChanged] = useState<{ route: unknown; filter: Filter }>();
  const filter = changed?.route === route ? changed.filter : readFilter();
  const change = (part: Filter) => {
    const next = { ...filter, ...part };
    setChanged({ route, filter: next });
    // Back leaves the page, and does not undo each letter of a search.
    history.replaceState(null, "", runsLink(next));
  };
  return [filter, change];
}

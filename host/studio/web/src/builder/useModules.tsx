/** The project's files that are edited beside a body, which imports them. */
import { useQuery } from "@tanstack/react-query";
import { useCallback, useEffect, useState } from "react";
import { listModules, type Address } from "../api/files";
import type { OpenFile } from "../document/OpenFile";
import { useUnsaved } from "../document/unsaved";
import { useFile } from "../document/useFile";
import { useRemembered } from "../ui/remembered";

type Loading = ReturnType<typeof useFile>;

export type Modules = ReturnType<typeof useModules>;

/** `source` is the file that holds the body itself, if it has one. */
export function useModules({ kind, name }: Address, source: string | undefined) {
  const listed = useQuery({ queryKey: ["project", "modules"], queryFn: listModules }).data ?? [];
  const [shown, show] = useRemembered<string | undefined>(`${kind}/${name} module`, undefined);
  const unsaved = useUnsaved().flatMap(({ address }) =>
    address.kind === kind && address.name === name ? (address.module ?? []) : [],
  );
  const [loaded, setLoaded] = useState<ReadonlyMap<string, Loading>>(new Map());
  const report = useCallback(
    (path: string, loading: Loading) => setLoaded((all) => new Map(all).set(path, loading)),
    [],
  );

  const edited = [...loaded].filter(([, { data }]) => data?.isDirty).map(([path]) => path);
  const open = [...new Set([...unsaved, ...edited, ...(shown ? [shown] : [])])];
  const addressOf = (module: string): Address => ({ kind, name, isSource: true, module });
  return {
    paths: [...new Set([...listed, ...open])].filter((path) => path !== source).sort(),
    edited,
    shown,
    show,
    addressOf,
    current: shown ? loaded.get(shown) : undefined,
    files: open.flatMap((path): OpenFile | [] => loaded.get(path)?.data ?? []),
    /** These must be drawn for as long as the page is, whichever view it shows. */
    loaders: open.map((path) => <Loader key={path} address={addressOf(path)} path={path} onChange={report} />),
  };
}

interface LoaderProps {
  address: Address;
  path: string;
  onChange: (path: string, loading: Loading) => void;
}

/** A hook can open only one file, so each has a component. */
function Loader({ address, path, onChange }: LoaderProps) {
  const { data, error } = useFile(address);
  const state = data?.state.get();
  useEffect(() => onChange(path, { data, error }), [onChange, path, data, error, state]);
  useEffect(() => () => onChange(path, { data: undefined, error: undefined }), [onChange, path]);
  return null;
}

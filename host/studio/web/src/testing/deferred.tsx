import { useEffect, useState, type ComponentType } from "react";
import { Failed, Loading } from "../ui/states";

/** A page whose code is loaded when it is first shown. `Suspense` would hold it back for 300 ms. */
export function deferred<Props extends object>(load: () => Promise<{ default: ComponentType<Props> }>) {
  let loaded: { default: ComponentType<Props> } | undefined;
  return function Deferred(props: Props) {
    const [page, setPage] = useState<typeof loaded | "failed">(loaded);
    useEffect(() => {
      load().then(
        (module) => setPage((loaded = module)),
        () => setPage("failed"),
      );
    }, []);
    if (page === "failed") return <Failed error="This page could not be loaded; reload it" />;
    return page ? <page.default {...props} /> : <Loading />;
  };
}

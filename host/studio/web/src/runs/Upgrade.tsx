/** Moving unfinished runs to the present definitions. Only the runs that the dry run showed are moved. */
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import { queryClient } from "../api/queries";
import type { components } from "../api/schema";
import { link } from "../app/route";
import { Switch } from "../form/controls";
import { Field } from "../form/Field";
import { capitalized, count } from "../format";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Loading } from "../ui/states";
import { Prose } from "../ui/text";
import { useAction } from "../ui/useAction";

type Request = components["schemas"]["Upgrade"];
type Report = components["schemas"]["UpgradeReport"];

const MOST_LISTED = 50;

const upgrade = (body: Request) => bodyOf(api.POST("/api/upgrades", { body }));

/** With neither `runs` nor `workflow`, it concerns every unfinished run. */
export function Upgrade({ onClose, ...chosen }: Pick<Request, "runs" | "workflow"> & { onClose: () => void }) {
  const [allowsChanged, setAllowsChanged] = useState(false);
  const request = { ...chosen, allow_changed_tools: allowsChanged };
  const move = useAction({
    mutationFn: (runs: string[]) => upgrade({ runs, allow_changed_tools: allowsChanged }),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: ["trace"] }),
  });
  const dryRun = useQuery({
    queryKey: ["upgrade", request],
    queryFn: () => upgrade({ ...request, dry_run: true }),
    // The list must not change between reading it and pressing the button.
    staleTime: "static",
    gcTime: 0,
  });
  const [report, movable] = [move.data ?? dryRun.data, dryRun.data?.upgraded ?? []];
  return (
    <Dialog title={chosen.runs ? "Upgrade this run" : "Upgrade unfinished runs"} isWide onClose={onClose}>
      <div className="stack">
        <p>
          A run keeps the definitions that it began with. An upgrade moves it to the present ones, if they lead to the
          requests that it has already made. Nothing is sent.
        </p>
        {!move.data && (
          <Field
            label="Allow changed tools"
            help="Also move runs that wait for approval of a tool that has changed"
            isInline
          >
            {(id) => <Switch id={id} value={allowsChanged} onChange={(allows) => setAllowsChanged(!!allows)} />}
          </Field>
        )}
        {report ? <Findings report={report} /> : !dryRun.error && <Loading />}
        <ErrorNotice error={move.error ?? dryRun.error} />
        <footer className="row end">
          <Button onClick={onClose}>{move.data ? "Done" : "Cancel"}</Button>
          {dryRun.isError && <Button onClick={() => void dryRun.refetch()}>Try again</Button>}
          {!move.data && movable.length > 0 && (
            <Button look="primary" isBusy={move.isPending} onClick={() => move.mutate(movable)}>
              Upgrade {count(movable.length, "run")}
            </Button>
          )}
        </footer>
      </div>
    </Dialog>
  );
}

function Findings({ report: { dry_run: isDry, upgraded, current, left } }: { report: Report }) {
  const moved = count(upgraded.length, "run");
  const rows = [
    ...left.map(({ run_id: id, reason }) => ({ id, text: `Stays. ${capitalized(reason)}` })),
    ...upgraded.map((id) => ({ id, text: isDry ? "Would move" : "Moved" })),
  ];
  return (
    <>
      <Notice tone={left.length > 0 ? "warning" : isDry ? "info" : "success"}>
        {isDry ? `Dry run: ${moved} would move` : `${moved} moved`}
        {left.length > 0 && `, and ${left.length} cannot`}.
        {current > 0 && ` ${count(current, "run")} already had the present definitions.`}
      </Notice>
      <dl className="facts upgrades">
        {rows.slice(0, MOST_LISTED).map(({ id, text }) => (
          <div key={id}>
            <dt>
              <a className="clip mono" href={link("runs", id)}>
                {id}
              </a>
            </dt>
            <dd>
              <Prose text={text} />
            </dd>
          </div>
        ))}
      </dl>
      {rows.length > MOST_LISTED && <small>And {count(rows.length - MOST_LISTED, "more run")}.</small>}
    </>
  );
}

import { useInfiniteQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import type { Status } from "../api/types";
import { link } from "../app/route";
import { Choice } from "../form/controls";
import { useNames } from "../form/references";
import { Button } from "../ui/Button";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { RunTable } from "./RunTable";
import { STATUSES } from "./StatusBadge";

const PAGE = 50;

export function Runs() {
  const [status, setStatus] = useState<Status>();
  const [workflow, setWorkflow] = useState<string>();
  const names = [...useNames("workflow"), ...useNames("agent").map((agent) => `chat ${agent}`)];
  const runs = useInfiniteQuery({
    queryKey: ["runs", "list", status, workflow],
    queryFn: ({ pageParam: after }) =>
      bodyOf(api.GET("/api/runs", { params: { query: { status: status && [status], workflow, after, limit: PAGE } } })),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page[PAGE - 1]?.run_id,
  });
  const filters = (
    <>
      <Choice label="Workflow" placeholder="Any workflow" choices={names} value={workflow} onChange={setWorkflow} />
      <Choice
        label="Status"
        placeholder="Any status"
        choices={Object.keys(STATUSES) as Status[]}
        nameOf={(key) => STATUSES[key].label}
        value={status}
        onChange={setStatus}
      />
    </>
  );
  return (
    <Page title="Runs" about="Every run of this project, from here, the command line or the API." actions={filters}>
      <Loaded query={runs}>
        {({ pages }) =>
          pages[0]?.length ? (
            <RunTable runs={pages.flat()} />
          ) : (
            <Empty icon="activity" title={(status ?? workflow) ? "No run matches" : "No runs yet"}>
              Open a <a href={link("workflows")}>workflow</a> and press Run, or talk to an{" "}
              <a href={link("agents")}>agent</a>.
            </Empty>
          )
        }
      </Loaded>
      {runs.hasNextPage && (
        <Button isBusy={runs.isFetchingNextPage} onClick={() => void runs.fetchNextPage()}>
          Show older runs
        </Button>
      )}
    </Page>
  );
}

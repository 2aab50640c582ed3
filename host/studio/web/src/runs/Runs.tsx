import { useInfiniteQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import type { Status } from "../api/types";
import { link } from "../app/route";
import { Choice } from "../form/controls";
import { useNames } from "../form/references";
import { Button } from "../ui/Button";
import { useSettled } from "../ui/hooks";
import { Icon } from "../ui/Icon";
import { Page } from "../ui/Page";
import { SearchBox } from "../ui/SearchBox";
import { Empty, Loaded } from "../ui/states";
import { useFilter } from "./filters";
import { RunTable } from "./RunTable";
import { STATUSES } from "./StatusBadge";
import { Upgrade } from "./Upgrade";

const PAGE = 50;
const SEARCH_DELAY_MS = 300;

export function Runs() {
  const [filter, change] = useFilter();
  const [isUpgrading, setUpgrading] = useState(false);
  const statuses = Object.keys(STATUSES) as Status[];
  const { workflow, thread } = filter;
  const [status, message] = [
    statuses.find((key) => key === filter.status),
    useSettled(filter.message, SEARCH_DELAY_MS),
  ];
  const names = [...useNames("workflow"), ...useNames("agent").map((agent) => `chat ${agent}`)];
  const query = { status: status && [status], workflow, message, thread, limit: PAGE, details: true };
  const runs = useInfiniteQuery({
    // A search may read the start of every journal, so it is not repeated at each change of a run.
    queryKey: [(message ?? thread) ? "search" : "runs", "list", query],
    queryFn: ({ pageParam: after }) => bodyOf(api.GET("/api/runs", { params: { query: { ...query, after } } })),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page[PAGE - 1]?.run_id,
  });
  const upgrade = (
    <Button icon="circle-arrow-up" onClick={() => setUpgrading(true)}>
      Upgrade runs
    </Button>
  );
  return (
    <Page title="Runs" about="Every run of this project, from here, the command line or the API." actions={upgrade}>
      <div className="row wrap">
        <SearchBox
          label="Find a message"
          value={filter.message ?? ""}
          onChange={(text) => change({ message: text || undefined })}
        />
        <Choice
          label="Workflow"
          placeholder="Any workflow"
          choices={names}
          value={workflow}
          onChange={(workflow) => change({ workflow })}
        />
        <Choice
          label="Status"
          placeholder="Any status"
          choices={statuses}
          nameOf={(key) => STATUSES[key].label}
          value={status}
          onChange={(status) => change({ status })}
        />
        {thread && (
          <button
            type="button"
            className="badge"
            aria-label={`Remove the filter by the thread ${thread}`}
            onClick={() => change({ thread: undefined })}
          >
            <span className="clip">Thread {thread}</span>
            <Icon name="x" />
          </button>
        )}
      </div>
      {isUpgrading && <Upgrade workflow={workflow} onClose={() => setUpgrading(false)} />}
      <Loaded query={runs}>
        {({ pages }) =>
          pages[0]?.length ? (
            <RunTable runs={pages.flat()} />
          ) : (
            <Empty icon="activity" title={(status ?? workflow ?? message ?? thread) ? "No run matches" : "No runs yet"}>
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

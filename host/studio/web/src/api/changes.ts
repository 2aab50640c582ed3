/** Keeps what the page shows up to date with the files and the runs. */
import { useEffect } from "react";
import { fieldsOf, parseJson, textOf } from "../json";
import { Signal, useSignal } from "../signal";
import { api, hasStatus } from "./client";
import { queryClient } from "./queries";
import { AS_EVENTS, RECONNECT_MS, readEvents, sleep } from "./stream";
import { token } from "./token";

/** A busy server changes many runs a second. */
const RUNS_REFRESH_MS = 200;

export const connection = new Signal<"open" | "lost" | "signed out">("open");

const isVisible = new Signal(!document.hidden);
document.addEventListener("visibilitychange", () => isVisible.set(!document.hidden));

const changedRuns = new Set<string>();

function noteRun(id: string): void {
  if (changedRuns.size === 0) setTimeout(refreshRuns, RUNS_REFRESH_MS);
  changedRuns.add(id);
}

function refreshRuns(): void {
  void queryClient.invalidateQueries({ queryKey: ["runs"] }, { cancelRefetch: false });
  changedRuns.forEach((id) => void queryClient.invalidateQueries({ queryKey: ["trace", id] }));
  changedRuns.clear();
}

async function watch(signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    try {
      const { response } = await api.GET("/api/changes", { ...AS_EVENTS, signal });
      connection.set("open");
      await readEvents(response, ({ event, data }) => {
        if (event === "run") noteRun(textOf(fieldsOf(parseJson(data)).run_id));
        else void queryClient.invalidateQueries({ queryKey: event === "definitions" ? ["project"] : [] });
      });
    } catch (error) {
      if (hasStatus(error, 401)) return connection.set("signed out");
      if (!signal.aborted) connection.set("lost");
    }
    await sleep(RECONNECT_MS);
  }
}

/** A browser opens only six connections to a server, so a hidden tab gives its own up. */
export function useChanges(): void {
  const [isWatching, secret] = [useSignal(isVisible), useSignal(token)];
  useEffect(() => {
    const control = new AbortController();
    if (isWatching) void watch(control.signal);
    return () => control.abort();
  }, [isWatching, secret]);
}

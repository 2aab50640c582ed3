/** What several pages read. Keys that begin with `project` or `runs` are read again when those change. */
import { QueryClient, useQuery } from "@tanstack/react-query";
import { api, bodyOf } from "./client";
import type { Waiting } from "./types";

export const queryClient = new QueryClient({
  defaultOptions: {
    // The server is on loopback, so it does not matter whether the machine is online.
    queries: { retry: false, networkMode: "always", staleTime: 2000 },
    mutations: { networkMode: "always" },
  },
});

/** Of the runs that other processes advance, the server announces only the newest. */
export const POLL_RUNS_MS = 2500;
queryClient.setQueryDefaults(["runs"], { refetchInterval: POLL_RUNS_MS });

export const INBOX_LIMIT = 100;

export const refreshProject = () => queryClient.invalidateQueries({ queryKey: ["project"] });
const refreshRuns = () => queryClient.invalidateQueries({ queryKey: ["runs"] });

function projectQuery<T>(name: string, read: () => Promise<{ data?: T }>) {
  return function useProjectQuery() {
    return useQuery({ queryKey: ["project", name], queryFn: () => bodyOf(read()) });
  };
}

export const useSession = projectQuery("session", () => api.GET("/api/session"));
export const useLanguages = () => useSession().data?.languages ?? [];
export const useDefinitions = projectQuery("definitions", () => api.GET("/api/definitions"));
export const useProjectCheck = projectQuery("problems", () => api.GET("/api/check"));
export const useTools = projectQuery("tools", () => api.GET("/api/tools"));
export const useNodeTypes = projectQuery("nodes", () => api.GET("/api/nodes"));
export const usePlugins = projectQuery("plugins", () => api.GET("/api/plugins"));
export const useServices = projectQuery("services", () => api.GET("/api/services"));
export const useTemplates = projectQuery("templates", () => api.GET("/api/templates"));
export const useKnowledgeBases = projectQuery("knowledge", () => api.GET("/api/knowledge"));
export const useVariables = projectQuery("variables", () => api.GET("/api/variables"));

/** Takes an answered pause out of the inbox at once, so that it is not offered again. */
export function dropFromInbox(runId: string, pauseId?: string): void {
  const without = (run: Waiting) => ({ ...run, pauses: run.pauses.filter(({ id }) => id !== pauseId) });
  queryClient.setQueryData<Waiting[]>(["runs", "inbox"], (runs) =>
    runs
      ?.map((run) => (run.run_id === runId ? without(run) : run))
      .filter((run) => run.run_id !== runId || run.pauses.length > 0),
  );
  void refreshRuns();
}

export function useInbox(refetchOnMount: true | "always" = true) {
  const queryFn = () => bodyOf(api.GET("/api/inbox", { params: { query: { limit: INBOX_LIMIT } } }));
  return useQuery({ queryKey: ["runs", "inbox"], queryFn, refetchOnMount, structuralSharing: false });
}

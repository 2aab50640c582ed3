/** What the pages of tests and evaluations read and send. */
import { useQuery } from "@tanstack/react-query";
import { api, bodyOf, hasStatus } from "../api/client";
import { writeFile, type Address } from "../api/files";
import { queryClient } from "../api/queries";
import type { components } from "../api/schema";
import type { Kind } from "../api/types";
import { useRemembered } from "../ui/remembered";
import { useAction } from "../ui/useAction";

type Schemas = components["schemas"];

export type CaseResult = Schemas["TestCaseResult"];
export type CaseSide = Schemas["CaseSide"];
export type Comparison = Schemas["Comparison"];
export type EvaluationCase = Schemas["EvaluationCase"];
export type FileSummary = Schemas["TestingFile"];
export type Plan = Schemas["EvaluationPlan"];
export type Progress = Schemas["EvaluationProgress"];
export type ScoreChange = Schemas["ScoreChange"];
export type Summary = Schemas["EvaluationSummary"];
export type TestReport = Schemas["TestReport"];

export type FileKind = "tests" | "evaluations" | "datasets";

/** The server announces no changes to these files. */
const POLL_FILES_MS = 2500;
const POLL_PROGRESS_MS = 500;

for (const kind of ["tests", "evaluations", "datasets"] satisfies FileKind[]) {
  queryClient.setQueryDefaults(["project", "file", kind], { refetchInterval: POLL_FILES_MS });
}

/** These files have routes of the same shape as definitions, so the same code opens, keeps and saves them. */
export const addressOf = (kind: FileKind, name: string): Address => ({ kind: kind as Kind, name });

/** Returns false, and writes nothing, if the file exists. */
export async function createFile(kind: FileKind, name: string, text: string): Promise<boolean> {
  try {
    await writeFile(addressOf(kind, name), name, text, {});
    return true;
  } catch (error) {
    if (hasStatus(error, 412)) return false;
    throw error;
  }
}

export function useTestFiles() {
  const queryFn = () => bodyOf(api.GET("/api/tests"));
  return useQuery({ queryKey: ["project", "tests"], queryFn, refetchInterval: POLL_FILES_MS });
}

/** Runs one file of tests, or all. The last report stays while other pages are visited. */
export function useTestRun(name?: string, prepare = () => Promise.resolve(true)) {
  const [report, setReport] = useRemembered<TestReport | undefined>(`test report ${name ?? ""}`, undefined);
  const run = useAction({
    mutationFn: async () => {
      if (!(await prepare())) return;
      // An old verdict must not stand beside the failure of a new run.
      setReport(undefined);
      setReport(await bodyOf(api.POST("/api/test-runs", { body: { names: name ? [`tests/${name}`] : [] } })));
    },
  });
  return { report, run };
}

export function useEvaluations() {
  return useQuery({
    queryKey: ["project", "evaluations"],
    queryFn: () => bodyOf(api.GET("/api/evaluations")),
    refetchInterval: ({ state }) =>
      state.data?.some(({ progress }) => progress?.running) ? POLL_PROGRESS_MS : POLL_FILES_MS,
  });
}

export const refreshEvaluations = () => queryClient.invalidateQueries({ queryKey: ["project", "evaluations"] });

/** Fails if the evaluation is running already, also in another tab. */
export async function startEvaluation(name: string, body: Schemas["StartEvaluation"]): Promise<void> {
  try {
    await api.POST("/api/evaluations/{name}/start", { params: { path: { name } }, body });
  } finally {
    // Even a request whose answer was lost may have started it.
    await refreshEvaluations();
  }
}

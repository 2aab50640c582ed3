/** An agent's threads. A thread stores a turn only once it has ended, so the other turns are found among the runs. */
import { useQuery } from "@tanstack/react-query";
import { api, bodyOf, hasStatus } from "../api/client";
import type { components } from "../api/schema";
import { sleep } from "../api/stream";
import type { Status } from "../api/types";
import { moment } from "../format";
import { textOf } from "../json";
import { LiveRun } from "./LiveRun";
import { spelt, type DetailedRun } from "./words";

const MOST_THREADS = 1000;
const MOST_RUNS = 100;
const MOST_UNSTORED_TURNS = 20;
const UNFINISHED: Status[] = ["running", "paused", "interrupted"];
/** A turn's last words arrive a moment before its run ends. */
const ENDING_WAITS_MS = [100, 300, 600];

export type StoredTurn = components["schemas"]["Conversation"]["turns"][number];

export interface LiveTurn {
  message: string;
  attachments: unknown;
  run: LiveRun;
}

/** `speaker` is the agent, or the history that it shares. */
export interface Chatter {
  agent: string;
  speaker: string;
}

async function runsOf(
  agent: string,
  query: { thread?: string; status?: Status[]; limit: number },
): Promise<DetailedRun[]> {
  const params = { query: { ...query, workflow: `chat ${agent}`, details: true } };
  return (
    await bodyOf(api.GET("/api/runs", { params, querySerializer: { array: { style: "form", explode: false } } }))
  ).filter((run) => !run.forks_thread);
}

/** The name of each thread by its id, the last used first. */
export function useThreadNames({ agent, speaker }: Chatter): Map<string, string> {
  const read = () =>
    Promise.all([
      runsOf(agent, { limit: MOST_RUNS }),
      bodyOf(api.GET("/api/threads", { params: { query: { limit: MOST_THREADS } } })),
    ]);
  const [runs, threads] = useQuery({ queryKey: ["runs", "threads", agent], queryFn: read, refetchInterval: false })
    .data ?? [[], []];
  const names = new Map<string, string>();
  // The runs are newest first, so a thread ends up with its earliest message.
  for (const { thread_id: id, message = "" } of runs) {
    if (id) names.set(id, [spelt(message.slice(0, 60)), nameOfThread(id)].filter(Boolean).join(" · "));
  }
  for (const { thread_id: id, agents } of threads.toReversed()) {
    if (agents.includes(speaker) && !names.has(id)) names.set(id, nameOfThread(id));
  }
  return names;
}

export const nameOfThread = (id: string) => (/^studio-\d{13}$/.test(id) ? moment(Number(id.slice(7))) : id);

/** The run of a turn in this thread that has not ended, whichever tab or client began it. */
export async function unfinishedTurn(agent: string, thread: string): Promise<DetailedRun | undefined> {
  for (const wait of [...ENDING_WAITS_MS, undefined]) {
    const [run] = await runsOf(agent, { thread, status: UNFINISHED, limit: MOST_UNSTORED_TURNS });
    if (run?.status !== "running" || wait === undefined) return run;
    await sleep(wait);
  }
  return undefined;
}

async function storedTurns(id: string, speaker: string): Promise<StoredTurn[]> {
  try {
    const conversations = await bodyOf(api.GET("/api/threads/{id}", { params: { path: { id } } }));
    return conversations.find(({ agent }) => agent === speaker)?.turns ?? [];
  } catch (error) {
    if (hasStatus(error, 404)) return [];
    throw error;
  }
}

async function liveTurn(id: string): Promise<LiveTurn> {
  const { state } = await bodyOf(api.GET("/api/runs/{id}", { params: { path: { id } } }));
  return { message: textOf(state.input), attachments: state.attachments, run: new LiveRun(id) };
}

/** All turns of a thread, oldest first. */
export async function readTurns({ agent, speaker }: Chatter, thread: string): Promise<(StoredTurn | LiveTurn)[]> {
  // In this order, a run that ends between the two requests is in both and not in neither.
  const runs = await runsOf(agent, { thread, status: [...UNFINISHED, "failed"], limit: MOST_UNSTORED_TURNS });
  const stored = await storedTurns(thread, speaker);
  const unstored = runs.filter(({ run_id: id }) => !stored.some((turn) => turn.run_id === id));
  const live = await Promise.all(
    unstored.map(async (run) => ({ time: run.started_ms, turn: await liveTurn(run.run_id) })),
  );
  const all = [...stored.map((turn) => ({ time: (turn.ended_us ?? 0) / 1000, turn })), ...live];
  return all.sort((a, b) => a.time - b.time).map(({ turn }) => turn);
}

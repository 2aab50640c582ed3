import { useEffect } from "react";
import { api, bodyOf, hasStatus } from "../api/client";
import { dropFromInbox, POLL_RUNS_MS } from "../api/queries";
import { AS_EVENTS, RECONNECT_MS, readEvents, sleep } from "../api/stream";
import type { Chat, ResumeRun, RunEvent, StartRun, Status } from "../api/types";
import { fieldsOf, textOf } from "../json";
import { readJson } from "../jsonText";
import { Signal, useSignal } from "../signal";
import { advance, NOT_BEGUN, type Progress } from "./progress";

const REDRAW_MS = 30;

export async function resumeRun(id: string, answer: ResumeRun): Promise<void> {
  await api.POST("/api/runs/{id}/resume", { params: { path: { id } }, body: { ...answer, background: true } });
  dropFromInbox(id, answer.pause);
}

/** A failed run goes on with the present definitions, since its cause may have been corrected. */
export const continueRun = (id: string, status: Status) => resumeRun(id, { latest: status === "failed" });

/** The id of a run that is started in the background. */
export async function idOf(call: Promise<{ data?: unknown }>): Promise<string> {
  return textOf(fieldsOf(await bodyOf(call)).run_id);
}

export async function cancelRun(id: string): Promise<void> {
  await api.POST("/api/runs/{id}/cancel", { params: { path: { id } } });
}

/** A run that this page began or has found. It goes on whatever becomes of the page, and is followed across lost connections. */
export class LiveRun {
  readonly progress = new Signal(NOT_BEGUN);
  private lastEvent = 0;
  private unseen: RunEvent[] = [];
  private following?: AbortController;
  private isWatched = false;
  private redrawing?: ReturnType<typeof setTimeout>;

  /** Fails if no run was started. */
  static async ofWorkflow(input: StartRun): Promise<LiveRun> {
    return new LiveRun(await idOf(api.POST("/api/runs", { body: { ...input, background: true } })));
  }

  /** Fails if the message was not taken. */
  static async ofChat(input: Chat): Promise<LiveRun> {
    return new LiveRun(await idOf(api.POST("/api/chat", { body: { ...input, background: true } })));
  }

  constructor(readonly id: string) {}

  /** Follows the run until the function that it returns is called. */
  watch(): () => void {
    this.isWatched = true;
    void this.follow();
    // It may be answered or continued elsewhere, as in the inbox.
    const timer = setInterval(() => {
      const { status, error } = this.progress.get();
      if (status !== "completed" && status !== "cancelled" && !error && !this.following) void this.follow();
    }, POLL_RUNS_MS);
    return () => {
      clearInterval(timer);
      this.isWatched = false;
      this.following?.abort();
    };
  }

  readonly answer = async (answer: ResumeRun): Promise<void> => {
    await resumeRun(this.id, answer);
    this.update({ pauses: this.progress.get().pauses.filter(({ id }) => id !== answer.pause) });
    void this.follow();
  };

  /** Continues a run that has failed or was interrupted. */
  readonly continue = async (): Promise<void> => {
    await continueRun(this.id, this.progress.get().status);
    void this.follow();
  };

  readonly cancel = async (): Promise<void> => {
    await cancelRun(this.id);
    void this.follow();
  };

  private async follow(): Promise<void> {
    if (!this.isWatched) return;
    this.following?.abort();
    const control = (this.following = new AbortController());
    while (!control.signal.aborted) {
      try {
        const params = { path: { id: this.id }, header: { "Last-Event-ID": this.lastEvent } };
        const { response } = await api.GET("/api/runs/{id}/events", { params, ...AS_EVENTS, signal: control.signal });
        if (response.status === 204) break;
        const before = this.lastEvent;
        await readEvents(response, ({ id, data }) => id && !control.signal.aborted && this.take(Number(id), data));
        if (this.lastEvent > before) continue;
      } catch (error) {
        if (hasStatus(error, 404)) return this.update({ status: "failed", error });
      }
      this.redraw();
      await sleep(RECONNECT_MS);
    }
    if (this.following === control) this.following = undefined;
    this.redraw();
  }

  private take(id: number, data: string): void {
    this.lastEvent = id;
    this.unseen.push(readJson(data) as RunEvent);
    this.redrawing ??= setTimeout(() => {
      this.redrawing = undefined;
      // A stream ends at every stop. Until the next request says that it was the last, its pauses may be long answered.
      if (!this.unseen.slice(-1).some((event) => "outcome" in event)) this.redraw();
    }, REDRAW_MS);
  }

  private redraw(): void {
    if (this.unseen.length > 0) this.progress.set(advance(this.progress.get(), this.unseen.splice(0)));
  }

  private update(change: Partial<Progress>): void {
    this.progress.set({ ...this.progress.get(), ...change });
  }
}

const NO_RUN = new Signal(NOT_BEGUN);

/** Follows `run` for as long as the component is shown. */
export function useProgress(run: LiveRun | undefined): Progress {
  useEffect(() => run?.watch(), [run]);
  return useSignal(run?.progress ?? NO_RUN);
}

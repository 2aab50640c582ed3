/** What the host gives a call, beside `fetch`, `console` and the other web APIs. */

import type { FromSchema, Schema } from "./schema.ts";

/** An integer past 2^53 is a `bigint`. */
export type Json = null | boolean | number | bigint | string | readonly Json[] | { readonly [key: string]: Json };

/** What the host throws. If nothing catches it, the call fails with the same kind. */
export interface HostError extends Error {
  /** `denied`, `invalid_input`, `network`, `guest_error` and so on. */
  kind: string;
}

/** The state of the run, by path: keys and list positions joined by dots, as in `lead.tags.0`. */
export interface State {
  /** A copy of the value. With no path, all that the plugin may read. */
  get<T = Json>(path?: string): T | undefined;
  get<T = Json>(path: string, fallback: T): T;
  has(path: string): boolean;
  /** Only nodes may write, and their writes apply only if they succeed. */
  set(path: string, value: unknown): void;
}

/** Where in a run this call is made. */
export interface Context {
  readonly run_id: string;
  readonly node_id: string;
  readonly attempt: number;
  /** The same for every attempt at one step. Send it to a service that discards duplicates. */
  readonly idempotency_key: string;
  get: State["get"];
}

/** JSON values that outlive the run, private to the plugin. A write stays even if the call then fails. */
export interface Kv {
  get<T = Json>(key: string): T | undefined;
  get<T = Json>(key: string, fallback: T): T;
  set(key: string, value: unknown): void;
  delete(key: string): void;
  /** Writes only if the key holds `expected`, and returns whether it did. `undefined` is an absent key. */
  swap(key: string, expected: unknown, value: unknown): boolean;
  keys(prefix?: string): string[];
}

/** A stored file as a value. A `File` or a `Blob` in a result or a state write becomes one. */
export interface FileEntry {
  type: "image" | "audio" | "video" | "document";
  storage_key: string;
  mime_type: string;
  name: string;
}

export interface Files {
  /** The file behind an entry that this call was handed, such as one of `attachments` in the state. */
  read(entry: FileEntry): Promise<File>;
}

export interface ModelRequest {
  prompt?: string;
  attachments?: (FileEntry | Blob)[];
  messages?: { role: "system" | "user" | "assistant"; content: string }[];
  system?: string;
  provider?: string;
  model?: string;
  temperature?: number;
  top_p?: number;
  max_tokens?: number;
  reasoning?: "none" | "low" | "medium" | "high";
}

export interface Host {
  /** Pauses the run until a person answers. The call then runs again from its start. */
  ask(prompt: string): Promise<string>;
  /** Calls a model, under the `model` grant. With a `schema`, the result is a value that fits it. */
  model<const S extends Schema>(request: ModelRequest & { schema: S }): Promise<FromSchema<S>>;
  model(request: string | ModelRequest): Promise<string>;
  /** Calls a tool that the `tools` grant names. */
  tool<T = Json>(name: string, input?: unknown): Promise<T>;
  /**
   * In a node, runs the path behind `handle` on a private copy of the state, with `state` over it. The result is
   * what the path wrote. A branch that is still open when the node returns is cancelled.
   */
  branch<T = Json>(handle: string, state?: Record<string, unknown>): Promise<T>;
  /** Signs data with the key of a connection that the `sign` grant names. Text is signed as UTF-8. */
  sign(connection: string, data: string | ArrayBuffer | ArrayBufferView): Uint8Array;
}

import createClient from "openapi-fetch";
import { fieldsOf, listOf, parseJson, textOf } from "../json";
import { readJson, writeJson } from "../jsonText";
import { refuseTypos } from "../typos";
import type { paths } from "./schema";
import { token } from "./token";
import type { Problem } from "./types";

/** A refusal by the server or, with the status 0, a failure to reach it. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly problems: Problem[] = [],
  ) {
    super(message);
  }
}

export const hasStatus = (error: unknown, status: number): boolean =>
  error instanceof ApiError && error.status === status;

async function send(request: Request): Promise<Response> {
  request.headers.set("Authorization", `Bearer ${token.get() ?? ""}`);
  const response = await fetch(request).catch((cause: unknown) => {
    if (request.signal.aborted) throw cause;
    throw new ApiError(0, "Tenon cannot be reached; check that `tenon studio` is running");
  });
  if (response.ok) return Object.assign(response, { json: () => response.text().then(readJson) });
  const refusal = fieldsOf(parseJson(await response.text()));
  const message = textOf(fieldsOf(refusal.error).message) || `the server answered ${response.status}`;
  throw new ApiError(response.status, message, listOf(refusal.problems) as Problem[]);
}

function serialize(body: unknown): string {
  refuseTypos(body, "nothing was sent");
  return writeJson(body);
}

/** Its paths, parameters and bodies are checked against the OpenAPI document. Refusals are thrown. */
export const api = createClient<paths>({ fetch: send, bodySerializer: serialize });

export async function bodyOf<T>(call: Promise<{ data?: T }>): Promise<T> {
  return (await call).data as T;
}

/** Options that send `content` as it is, where the client would make JSON of a value. */
export function verbatim(content: string | Blob, type: string) {
  return { body: content as never, bodySerializer: () => content, headers: { "Content-Type": type } };
}

import { createParser, type EventSourceMessage } from "eventsource-parser";

export const RECONNECT_MS = 1000;
export const AS_EVENTS = { parseAs: "stream", headers: { Accept: "text/event-stream" } } as const;

/** Reads server-sent events to their end. `EventSource` cannot send a token. */
export async function readEvents(response: Response, onEvent: (event: EventSourceMessage) => void): Promise<void> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  const parser = createParser({ onEvent });
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) parser.feed(chunk.value);
}

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

// The web's streams, from web-streams-polyfill.

import { defineInterfaces, extensions } from "tenon:prelude";
import "./abort.js";
import * as streams from "vendor:web-streams-polyfill-4.1.0.js";

export * from "vendor:web-streams-polyfill-4.1.0.js";

const CHUNK_BYTES = 65_536;

/** A byte stream takes over each chunk's buffer, so the chunks are copies. */
extensions.streamOfBytes = (bytes) => {
  let at = 0;
  return new streams.ReadableStream({
    type: "bytes",
    pull(controller) {
      if (at < bytes.length) controller.enqueue(bytes.slice(at, (at += CHUNK_BYTES)));
      if (at < bytes.length) return;
      controller.close();
      controller.byobRequest?.respond(0);
    },
  });
};

/** The functions whose arguments are all optional, or all but the first. */
const LENGTHS = {
  ReadableStream: 0, TransformStream: 0, WritableStream: 0,
  abort: 0, cancel: 0, error: 0, getReader: 0, pipeThrough: 1, pipeTo: 1, values: 0, write: 0,
};

// The polyfill is compiled to ES5, whose functions have other lengths than the standard's.
for (const type of Object.values(streams)) {
  for (const { value } of Object.values(Object.getOwnPropertyDescriptors(type.prototype))) {
    if (Object.hasOwn(LENGTHS, value?.name)) Object.defineProperty(value, "length", { value: LENGTHS[value.name] });
  }
}

defineInterfaces({ ...streams });

// The web's streams, from web-streams-polyfill.

import { define, extensions } from "tenon:prelude";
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

define({ ...streams });

// Streams as the bodies of requests and responses.

import { bodies, EMPTY_STATUSES, encodeText, extensions, joinBytes, Message } from "tenon:prelude";
import { ReadableStream, TransformStream } from "./streams.js";

/** The content of a message whose body is a stream. */
class StreamedBody {
  constructor(stream) {
    this.stream = stream;
  }

  /** The standard gives no public way to learn this. */
  get isUsed() {
    return this.stream._disturbed;
  }

  checked() {
    if (this.stream.locked || this.isUsed) throw new TypeError("the body's stream has been read already, or has a reader");
    return this;
  }

  /** Reads the stream to its end, unless the signal is aborted first. */
  async read(signal) {
    const reader = this.checked().stream.getReader();
    const cancel = () => void reader.cancel(signal.reason).catch(() => {});
    if (signal?.aborted) cancel();
    signal?.addEventListener("abort", cancel);
    const chunks = [];
    for (let next; !(next = await reader.read()).done; chunks.push(next.value)) {
      if (!(next.value instanceof Uint8Array)) {
        throw new TypeError("a body's stream must give Uint8Array chunks; pipe text through a TextEncoderStream");
      }
    }
    signal?.removeEventListener("abort", cancel);
    return joinBytes(chunks);
  }

  /** Moves the content to another request. */
  take() {
    return new StreamedBody(this.checked().stream.pipeThrough(new TransformStream()));
  }

  clone() {
    const [kept, copy] = this.checked().stream.tee();
    this.stream = kept;
    return new StreamedBody(copy);
  }
}

async function* encoded(chunks) {
  for await (const chunk of chunks) yield typeof chunk === "string" ? encodeText(chunk) : chunk;
}

extensions.streamedBody = (source) => {
  return new StreamedBody(source instanceof ReadableStream ? source : ReadableStream.from(encoded(source))).checked();
};

Object.defineProperty(Message.prototype, "body", {
  enumerable: true,
  configurable: true,
  get() {
    let content = bodies.contentOf(this);
    if (!content || EMPTY_STATUSES.includes(this.status)) return null;
    if (content instanceof Uint8Array) {
      content = new StreamedBody(extensions.streamOfBytes(content));
      if (this.bodyUsed) content.stream.getReader().cancel();
      bodies.setContent(this, content);
    }
    return content.stream;
  },
  // Libraries that wrap a response assign their own body.
  set(value) {
    Object.defineProperty(this, "body", { value, writable: true, enumerable: true, configurable: true });
  },
});

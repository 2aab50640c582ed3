// TextEncoderStream and TextDecoderStream.

import { bytesOf, encodeText } from "tenon:prelude";
import { TransformStream } from "./streams.js";
import { expose } from "./webidl.js";

export class TextEncoderStream {
  #transform;

  constructor() {
    // A chunk may end in the first half of a surrogate pair.
    let held = "";
    const emit = (text, controller) => void (text && controller.enqueue(encodeText(text)));
    this.#transform = new TransformStream({
      transform(chunk, controller) {
        const text = `${held}${chunk}`;
        held = text.charCodeAt(text.length - 1) >> 10 === 0x36 ? text.slice(-1) : "";
        emit(text.slice(0, text.length - held.length), controller);
      },
      flush: (controller) => emit(held, controller),
    });
  }

  get encoding() {
    return this.#transform && "utf-8";
  }

  get readable() {
    return this.#transform.readable;
  }

  get writable() {
    return this.#transform.writable;
  }
}

export class TextDecoderStream {
  #decoder;
  #transform;

  constructor(label = "utf-8", options = undefined) {
    const decoder = (this.#decoder = new TextDecoder(label, options));
    const emit = (text, controller) => void (text && controller.enqueue(text));
    this.#transform = new TransformStream({
      transform: (chunk, controller) => emit(decoder.decode(bytesOf(chunk), { stream: true }), controller),
      flush: (controller) => emit(decoder.decode(), controller),
    });
  }

  get encoding() {
    return this.#decoder.encoding;
  }

  get fatal() {
    return this.#decoder.fatal;
  }

  get ignoreBOM() {
    return this.#decoder.ignoreBOM;
  }

  get readable() {
    return this.#transform.readable;
  }

  get writable() {
    return this.#transform.writable;
  }
}

expose({ TextDecoderStream, TextEncoderStream });

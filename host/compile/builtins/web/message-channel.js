// MessageChannel and MessagePort, within one call.

import { cloneWithTransfer } from "tenon:prelude";
import { defineHandler, EventTarget, fire, MessageEvent } from "./events.js";
import { setImmediate } from "./immediate.js";
import { expose, INTERNAL, requireInternal } from "./webidl.js";

let connect;

export class MessagePort extends EventTarget {
  #other;
  /** The messages that wait for `start`. */
  #waiting = [];
  #isClosed = false;

  static {
    connect = (a, b) => void ([a.#other, b.#other] = [b, a]);
    defineHandler(this.prototype, "messageerror");
    defineHandler(this.prototype, "message");
    const handler = Object.getOwnPropertyDescriptor(this.prototype, "onmessage");
    Object.defineProperty(this.prototype, "onmessage", {
      set(value) {
        handler.set.call(this, value);
        this.start();
      },
    });
  }

  constructor(key = undefined) {
    requireInternal(key);
    super();
  }

  postMessage(message, options = undefined) {
    const transfer = [...(options?.[Symbol.iterator] ? options : (options?.transfer ?? []))];
    const data = cloneWithTransfer(message, transfer);
    this.#other?.#receive(new MessageEvent("message", { data, ports: transfer.filter((item) => item instanceof MessagePort) }));
  }

  start() {
    const waiting = this.#waiting ?? [];
    this.#waiting = undefined;
    for (const event of waiting) this.#receive(event);
  }

  close() {
    this.#isClosed = true;
    if (this.#other) this.#other.#other = undefined;
    this.#other = undefined;
  }

  #receive(event) {
    if (this.#waiting) this.#waiting.push(event);
    else setImmediate(() => this.#isClosed || fire(this, event));
  }
}

export class MessageChannel {
  #ports = [new MessagePort(INTERNAL), new MessagePort(INTERNAL)];

  constructor() {
    connect(...this.#ports);
  }

  get port1() {
    return this.#ports[0];
  }

  get port2() {
    return this.#ports[1];
  }
}

expose({ MessageChannel, MessagePort });

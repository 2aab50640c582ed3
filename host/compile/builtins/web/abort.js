// AbortController and AbortSignal.

import { defineHandler, Event, EventTarget, fire } from "./events.js";
import { expose, INTERNAL, requireInternal, sequence } from "./webidl.js";

let abort;

export class AbortSignal extends EventTarget {
  #isAborted = false;
  #reason;
  /** For a signal from `any`, the original signals that it follows. */
  #sources;
  #dependents = [];

  static {
    abort = (signal, reason = new DOMException("the operation was aborted", "AbortError")) => {
      if (signal.#isAborted) return signal;
      const all = [signal, ...signal.#dependents.filter((dependent) => !dependent.#isAborted)];
      for (const each of all) [each.#isAborted, each.#reason] = [true, reason];
      for (const each of all) fire(each, new Event("abort"));
      return signal;
    };
    defineHandler(this.prototype, "abort");
  }

  static abort(reason = undefined) {
    return abort(new AbortSignal(INTERNAL), reason);
  }

  static timeout(milliseconds) {
    const signal = new AbortSignal(INTERNAL);
    setTimeout(() => abort(signal, new DOMException("the operation timed out", "TimeoutError")), milliseconds);
    return signal;
  }

  static any(signals) {
    const [signal, given] = [new AbortSignal(INTERNAL), [...sequence(signals)]];
    const aborted = given.find((source) => source.#isAborted);
    if (aborted) return abort(signal, aborted.#reason);
    signal.#sources = [...new Set(given.flatMap((source) => source.#sources ?? source))];
    for (const source of signal.#sources) source.#dependents.push(signal);
    return signal;
  }

  constructor(key = undefined) {
    requireInternal(key);
    super();
  }

  get aborted() {
    return this.#isAborted;
  }

  get reason() {
    return this.#reason;
  }

  throwIfAborted() {
    if (this.#isAborted) throw this.#reason;
  }
}

export class AbortController {
  #signal = new AbortSignal(INTERNAL);

  get signal() {
    return this.#signal;
  }

  abort(reason = undefined) {
    abort(this.#signal, reason);
  }
}

expose({ AbortController, AbortSignal });

// `node:timers`, whose timers are objects. They also replace the global timers, which are numbers.

import { define } from "tenon:prelude";
import { clearImmediate, setImmediate } from "../web/immediate.js";

const numbered = { setTimeout, setInterval, clearTimeout };

/** Timers never keep a call alive, so `ref` and `unref` only change what `hasRef` says. */
class Timeout {
  #start;
  #id;
  #hasRef = true;

  constructor(set, callback, delay, values) {
    if (typeof callback !== "function") throw new TypeError("a timer needs a function to call");
    this.#start = () => set(() => callback.apply(this, values), delay);
    this.#id = this.#start();
  }

  ref() {
    this.#hasRef = true;
    return this;
  }

  unref() {
    this.#hasRef = false;
    return this;
  }

  hasRef() {
    return this.#hasRef;
  }

  refresh() {
    numbered.clearTimeout(this.#id);
    if (this.#start) this.#id = this.#start();
    return this;
  }

  close() {
    this.#start = undefined;
    return this.refresh();
  }

  [Symbol.toPrimitive]() {
    return this.#id;
  }

  [Symbol.dispose]() {
    this.close();
  }
}

function clear(timer) {
  if (timer instanceof Timeout) timer.close();
  else numbered.clearTimeout(timer);
}

const timers = {
  setTimeout: (callback, delay, ...values) => new Timeout(numbered.setTimeout, callback, delay, values),
  setInterval: (callback, delay, ...values) => new Timeout(numbered.setInterval, callback, delay, values),
  clearTimeout: clear,
  clearInterval: clear,
};

Object.assign(timers.setTimeout, numbered.setTimeout);
define(timers);

export default { ...timers, clearImmediate, setImmediate };

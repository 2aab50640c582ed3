// The event loop: the host's tasks as promises and timers.

import jobs from "tenon:js/jobs";
import tasks from "tenon:plugin/tasks@0.1.0";
import { define } from "./core.js";

export { jobs };

// The runtime's own wrapper of the export by which `jobs.drain` works makes promises that nothing needs.
globalThis.__cqjs.asyncExports.idle = () => {};

/** What to do when each task completes. */
const reactions = new Map();
/** By id, in the order in which they were set. */
const timers = new Map();
let lastTimerId = 0;

/** Counts tasks and stored writes, after each of which a retried call may go another way. */
export const progress = { effects: 0 };

export function onCompletion(task, reaction) {
  progress.effects++;
  reactions.set(task, reaction);
}

export function forget(task) {
  if (reactions.delete(task)) tasks.forget(task);
}

/** Rejections that nothing has handled so far, by promise. */
const unhandled = new Map();
let hasReturned = false;

/** A promise of the host's. The engine does not report unhandled rejections, so these keep count. */
export class HostPromise extends Promise {
  constructor(executor) {
    let self;
    let early;
    const note = (reason) => (self ? self.#isHandled || unhandled.set(self, reason) : (early = { reason }));
    super((resolve, reject) => {
      const fail = (reason) => {
        note(reason);
        reject(reason);
      };
      try {
        // Left to the engine, the rejection of a promise that a callback returns would not be noted.
        executor((value) => (value instanceof Promise && value !== self ? value.then(resolve, fail) : resolve(value)), fail);
      } catch (error) {
        fail(error);
      }
    });
    self = this;
    if (early) note(early.reason);
  }

  #isHandled = false;
  #isDeriving = false;

  static {
    // Both `await` and `then` ask for this. Told that it has a plain promise, `await` does not wrap it in two more.
    Object.defineProperty(this.prototype, "constructor", {
      get() {
        if (!(#isHandled in this)) return HostPromise;
        this.#isHandled = true;
        if (unhandled.size) unhandled.delete(this);
        return this.#isDeriving ? HostPromise : Promise;
      },
    });
  }

  then(onValue, onReason) {
    this.#isDeriving = true;
    const derived = super.then(onValue, onReason);
    this.#isDeriving = false;
    return derived;
  }

  toString() {
    throw new TypeError("this is a promise; await it");
  }

  toJSON() {
    this.toString();
  }
}

/** Notes a failure that the host reports. After the body has returned, no result can show it. */
export function noteFailure(error) {
  if (hasReturned) console.warn(`after the body returned: ${error.message}`);
  return error;
}

// `forEach` drops the promises of an async callback, which is the commonest way to lose a failure.
const AsyncFunction = (async () => {}).constructor;
const forEach = Array.prototype.forEach;
Array.prototype.forEach = function (callback, self) {
  if (!(callback instanceof AsyncFunction)) return forEach.call(this, callback, self);
  const watched = (...values) => callback.apply(self, values).catch((reason) => unhandled.set({}, reason));
  return forEach.call(this, watched);
};

function react() {
  const task = tasks.next();
  if (task === null) throw new Error("the body awaits a promise that nothing will ever settle");
  const reaction = reactions.get(task);
  reactions.delete(task);
  reaction();
  jobs.drain();
}

/** Runs the loop until `returned` has settled and only timers are left, then gives its value or throws. */
export function settle(returned) {
  let outcome;
  Promise.resolve(returned).then(
    (value) => (outcome = { value }),
    (reason) => (outcome = { reason }),
  );
  jobs.drain();
  while (!outcome) react();
  if ("reason" in outcome) throw outcome.reason;
  hasReturned = true;
  if (timers.size) for (const id of timers.keys()) clearTimer(id);
  while (reactions.size > timers.size) react();
  if (unhandled.size) throw unhandled.values().next().value;
  return outcome.value;
}

function arm(id, timer) {
  timer.task = tasks.sleep(timer.delay);
  timers.set(id, timer);
  onCompletion(timer.task, () => {
    // The host may report timers that are due together in any order; the standard fixes one.
    const due = [];
    for (const [otherId, other] of timers) {
      if (other.delay <= timer.delay) due.push([otherId, other]);
      if (otherId === id) break;
    }
    for (const [dueId, dueTimer] of due.sort(([, a], [, b]) => a.delay - b.delay)) fire(dueId, dueTimer);
  });
}

function fire(id, timer) {
  if (!timers.has(id)) return;
  clearTimer(id);
  if (timer.repeats) arm(id, timer);
  timer.callback(...timer.args);
  jobs.drain();
}

function setTimer(repeats, callback, delay, ...args) {
  if (typeof callback !== "function") throw new TypeError("a timer needs a function to call");
  arm(++lastTimerId, { repeats, callback, args, delay: Math.max(delay | 0, repeats ? 1 : 0) });
  return lastTimerId;
}

function clearTimer(id) {
  if (timers.has(id)) forget(timers.get(id).task);
  timers.delete(id);
}

define({
  setTimeout: setTimer.bind(null, false),
  setInterval: setTimer.bind(null, true),
  clearTimeout: clearTimer,
  clearInterval: clearTimer,
});

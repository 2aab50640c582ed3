// The event loop: the host's tasks as promises and timers.

import jobs from "tenon:js/jobs";
import tasks from "tenon:plugin/tasks@0.1.0";
import { define, extensions, hooks } from "./core.js";

export { jobs };

// The runtime's wrapper of the export behind `jobs.drain` creates needless promises, so it is replaced.
globalThis.__cqjs.asyncExports.idle = () => {};

/** What to do when each task completes. */
const reactions = new Map();
/** The pending timers by id, in the order in which they were set. */
const timers = new Map();
let lastTimerId = 0;
/** The tasks that are branches. The host cancels those that are open when the body returns. */
export const branches = [];

/** `effects` counts tasks and stored writes. A retried call may behave differently after any of them. */
export const progress = { effects: 0, hasRejected: false };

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

hooks.trackRejection = (promise, reason, isHandled) => {
  progress.hasRejected = true;
  if (isHandled) unhandled.delete(promise);
  else unhandled.set(promise, reason);
};

export function throwUnhandled() {
  if (!progress.hasRejected) return;
  for (const [promise, reason] of unhandled) {
    unhandled.delete(promise);
    if (!extensions.handleRejection?.(promise, reason)) throw reason;
  }
}

/** A promise from the host, which throws if the body uses it as its result without `await`. */
export class HostPromise extends Promise {
  #isDeriving = false;

  static {
    // Both `await` and `then` read this property. If it is `Promise`, `await` avoids creating two more promises.
    Object.defineProperty(this.prototype, "constructor", {
      get() {
        return #isDeriving in this && !this.#isDeriving ? Promise : HostPromise;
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

/** Records a failure from the host, because the body's result cannot show one that comes after it has returned. */
export function noteFailure(error) {
  if (hasReturned) console.warn(`after the body returned: ${error.message}`);
  return error;
}

function react() {
  if (extensions.runImmediates?.(reactions.size > 0)) return;
  const task = tasks.next();
  if (task === null) {
    throwUnhandled();
    throw new Error("the body awaits a promise that nothing will ever settle");
  }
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
  if (branches.length) branches.forEach(forget);
  while (reactions.size > timers.size) react();
  throwUnhandled();
  return outcome.value;
}

function arm(id, timer) {
  timer.task = tasks.sleep(timer.delay);
  timers.set(id, timer);
  onCompletion(timer.task, () => {
    // The host may report timers that are due together in any order, but the standard requires this order.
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

/** The engine's own version aborts the instance if the callback throws. Here that is an unhandled rejection. */
function queueMicrotask(callback) {
  if (typeof callback !== "function") throw new TypeError("queueMicrotask needs a function to call");
  Promise.resolve().then(() => void callback());
}

define({
  queueMicrotask,
  setTimeout: setTimer.bind(null, false),
  setInterval: setTimer.bind(null, true),
  clearTimeout: clearTimer,
  clearInterval: clearTimer,
});

setTimeout[Symbol.for("nodejs.util.promisify.custom")] = (delay, value) => new Promise((go) => setTimeout(go, delay, value));

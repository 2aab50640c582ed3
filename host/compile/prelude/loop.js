// The event loop: the host's tasks as promises and timers.

import jobs from "tenon:js/jobs";
import tasks from "tenon:plugin/tasks@0.1.0";
import { define } from "./core.js";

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

/** Runs the loop until `promise` settles, then returns its value or throws its reason. */
export function settle(promise) {
  let outcome;
  promise.then(
    (value) => (outcome = { value }),
    (reason) => (outcome = { reason }),
  );
  for (jobs.drain(); !outcome; jobs.drain()) {
    const task = tasks.next();
    if (task === null) throw new Error("the body awaits a promise that nothing will ever settle");
    const reaction = reactions.get(task);
    reactions.delete(task);
    reaction();
  }
  if ("reason" in outcome) throw outcome.reason;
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

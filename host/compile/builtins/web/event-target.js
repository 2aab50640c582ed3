// Event and EventTarget. There is no tree of targets, so an event neither bubbles nor is captured.

import { dictionary, expose, requireArguments } from "./webidl.js";

const PHASES = { NONE: 0, CAPTURING_PHASE: 1, AT_TARGET: 2, BUBBLING_PHASE: 3 };

let stateOf;

const { get: getIsTrusted } = Object.getOwnPropertyDescriptor({
  get isTrusted() {
    return stateOf(this).isTrusted;
  },
}, "isTrusted");

export class Event {
  #state;

  static {
    stateOf = (event) => event.#state;
    for (const [name, value] of Object.entries(PHASES)) {
      for (const holder of [this, this.prototype]) Object.defineProperty(holder, name, { value, enumerable: true });
    }
  }

  constructor(type, init = undefined) {
    requireArguments("Event", arguments.length, 1);
    type = `${type}`;
    const { bubbles, cancelable, composed } = dictionary(init);
    this.#state = { type, bubbles, cancelable, composed, target: null, currentTarget: null, isTrusted: false };
    Object.defineProperty(this, "isTrusted", { get: getIsTrusted, enumerable: true });
  }

  get type() {
    return this.#state.type;
  }

  get target() {
    return this.#state.target;
  }

  get srcElement() {
    return this.#state.target;
  }

  get currentTarget() {
    return this.#state.currentTarget;
  }

  get eventPhase() {
    return this.#state.currentTarget ? PHASES.AT_TARGET : PHASES.NONE;
  }

  get bubbles() {
    return Boolean(this.#state.bubbles);
  }

  get cancelable() {
    return Boolean(this.#state.cancelable);
  }

  get composed() {
    return Boolean(this.#state.composed);
  }

  get defaultPrevented() {
    return Boolean(this.#state.isCancelled);
  }

  /** The clock is read only if the time is wanted, because each reading is recorded. */
  get timeStamp() {
    return (this.#state.timeStamp ??= performance.now());
  }

  get returnValue() {
    return !this.#state.isCancelled;
  }

  set returnValue(value) {
    if (!value) this.preventDefault();
  }

  get cancelBubble() {
    return Boolean(this.#state.isStopped);
  }

  set cancelBubble(value) {
    if (value) this.stopPropagation();
  }

  composedPath() {
    return this.#state.currentTarget ? [this.#state.currentTarget] : [];
  }

  preventDefault() {
    if (this.#state.cancelable && !this.#state.isPassive) this.#state.isCancelled = true;
  }

  stopPropagation() {
    this.#state.isStopped = true;
  }

  stopImmediatePropagation() {
    this.#state.isStopped = this.#state.isStoppedAtOnce = true;
  }

  initEvent(type, bubbles = false, cancelable = false) {
    if (this.#state.currentTarget) return;
    this.#state = { type: `${type}`, bubbles, cancelable, target: null, currentTarget: null, isTrusted: false };
  }
}

/** Each target's listeners by type, in order. A list is replaced and never changed, since it may be being called. */
const targets = new WeakMap();

/** What to do with an error that a listener throws. `events.js` sets it. */
export const reporter = { report: undefined };

/** Makes an event target of an object that exists already. */
export function adoptTarget(target) {
  targets.set(target, new Map());
}

function listenersOf(target = globalThis) {
  if (!targets.has(target)) throw new TypeError("this object is not an EventTarget");
  return targets.get(target);
}

function remove(listeners, type, listener) {
  listener.isRemoved = true;
  listeners.set(type, listeners.get(type).filter((other) => other !== listener));
}

function find(listeners, type, callback, capture) {
  return listeners.get(type)?.find((listener) => listener.callback === callback && listener.capture === capture);
}

function listenerOptions(options) {
  return Object(options) === options ? options : { capture: options };
}

function dispatch(target, event, isTrusted) {
  const [listeners, state] = [listenersOf(target), stateOf(event)];
  if (state.currentTarget) throw new DOMException("the event is already being dispatched", "InvalidStateError");
  Object.assign(state, { target, currentTarget: target, isTrusted });
  for (const capture of [true, false]) {
    for (const listener of (!state.isStopped && listeners.get(state.type)) || []) {
      if (listener.capture !== capture || listener.isRemoved || state.isStoppedAtOnce) continue;
      if (listener.once) remove(listeners, state.type, listener);
      state.isPassive = listener.passive;
      try {
        if (typeof listener.callback === "function") listener.callback.call(target, event);
        else listener.callback.handleEvent(event);
      } catch (error) {
        reporter.report(error);
      }
    }
  }
  Object.assign(state, { currentTarget: null, isPassive: false, isStopped: false, isStoppedAtOnce: false });
  return !state.isCancelled;
}

/** Dispatches an event that the runtime made. It returns false if a listener cancelled the event. */
export function fire(target, event) {
  return dispatch(target, event, true);
}

export class EventTarget {
  constructor() {
    adoptTarget(this);
  }

  addEventListener(type, callback, options = undefined) {
    const listeners = listenersOf(this);
    type = `${type}`;
    const { capture, once, passive, signal } = listenerOptions(options);
    if (signal !== undefined && typeof signal?.aborted !== "boolean") throw new TypeError("`signal` must be an AbortSignal");
    if (callback === null || callback === undefined) return;
    if (Object(callback) !== callback) throw new TypeError("a listener is a function, or an object with `handleEvent`");
    if (signal?.aborted || find(listeners, type, callback, Boolean(capture))) return;
    const listener = { callback, capture: Boolean(capture), once, passive, isRemoved: false };
    listeners.set(type, [...(listeners.get(type) ?? []), listener]);
    signal?.addEventListener("abort", () => remove(listeners, type, listener));
  }

  removeEventListener(type, callback, options = undefined) {
    const listeners = listenersOf(this);
    const listener = find(listeners, `${type}`, callback, Boolean(listenerOptions(options).capture));
    if (listener) remove(listeners, `${type}`, listener);
  }

  dispatchEvent(event) {
    return dispatch(this ?? globalThis, event, false);
  }
}

/** Adds a property such as `onabort`. `call` passes an event to the handler. */
export function defineHandler(holder, type, call = (handler, event) => handler.call(event.currentTarget, event)) {
  const handlers = new WeakMap();
  const listen = (event) => {
    if (call(handlers.get(event.currentTarget), event) === false) event.preventDefault();
  };
  Object.defineProperty(holder, `on${type}`, {
    configurable: true,
    get() {
      return handlers.get(this ?? holder) ?? null;
    },
    set(handler) {
      const [target, isSet] = [this ?? holder, typeof handler === "function"];
      handlers.set(target, isSet ? handler : null);
      EventTarget.prototype[isSet ? "addEventListener" : "removeEventListener"].call(target, type, listen);
    },
  });
}

expose({ Event, EventTarget });

// The kinds of event, and the global object as the target of errors.

import { define, extensions } from "tenon:prelude";
import { adoptTarget, defineHandler, Event, EventTarget, fire, reporter } from "./event-target.js";
import { dictionary, expose, requireArguments } from "./webidl.js";

export { defineHandler, Event, EventTarget, fire };

/** A subclass of Event with read-only fields. `fields` has the function that converts each. */
function eventClass(name, fields) {
  const { [name]: type } = {
    [name]: class extends Event {
      #values = {};

      static {
        for (const field of Object.keys(fields)) {
          Object.defineProperty(this.prototype, field, {
            configurable: true,
            get() {
              return this.#values[field];
            },
          });
        }
      }

      constructor(type, init = undefined) {
        requireArguments(name, arguments.length, 1);
        super(type, init);
        for (const [field, convert] of Object.entries(fields)) this.#values[field] = convert(dictionary(init)[field]);
      }
    },
  };
  return type;
}

const any = (value) => value;
const orNull = (value = null) => value;
const text = (value = "") => `${value}`;
const count = (value) => value >>> 0;

export const CustomEvent = eventClass("CustomEvent", { detail: orNull });
export const ErrorEvent = eventClass("ErrorEvent", { message: text, filename: text, lineno: count, colno: count, error: any });
export const PromiseRejectionEvent = eventClass("PromiseRejectionEvent", { promise: any, reason: any });
export const MessageEvent = eventClass("MessageEvent", {
  data: orNull,
  origin: text,
  lastEventId: text,
  source: orNull,
  ports: (ports = []) => Object.freeze([...ports]),
});

let isReporting = false;

/** Offers an error to the listeners for `error`. Unless one cancels the event, the error fails the call. */
export function reportError(error) {
  let isHandled = false;
  if (!isReporting) {
    isReporting = true;
    const message = error instanceof Error ? error.message : typeof error === "object" ? "" : String(error);
    isHandled = !fire(globalThis, new ErrorEvent("error", { message, error, cancelable: true }));
    isReporting = false;
  }
  if (!isHandled) Promise.reject(error);
}

reporter.report = reportError;
extensions.handleRejection = (promise, reason) => {
  return !fire(globalThis, new PromiseRejectionEvent("unhandledrejection", { promise, reason, cancelable: true }));
};

adoptTarget(globalThis);
// Unlike every other handler, `onerror` gets the event's parts, and returns true to cancel it.
defineHandler(globalThis, "error", (handler, { message, filename, lineno, colno, error }) => {
  return handler(message, filename, lineno, colno, error) !== true;
});
defineHandler(globalThis, "unhandledrejection");
defineHandler(globalThis, "rejectionhandled");

const { addEventListener, removeEventListener, dispatchEvent } = EventTarget.prototype;
define({ addEventListener, removeEventListener, dispatchEvent, reportError });
expose({ CustomEvent, ErrorEvent, MessageEvent, PromiseRejectionEvent });

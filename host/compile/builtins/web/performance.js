// Makes the prelude's `performance` an instance of Performance.

import { adoptTarget } from "./event-target.js";
import { EventTarget } from "./events.js";
import { expose } from "./webidl.js";

export class Performance extends EventTarget {
  constructor() {
    super();
    throw new TypeError("Illegal constructor");
  }

  toJSON() {
    return { timeOrigin: this.timeOrigin };
  }
}

adoptTarget(Object.setPrototypeOf(performance, Performance.prototype));
expose({ Performance });

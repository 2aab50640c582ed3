// `node:timers/promises`.

import { setImmediate } from "../../web/immediate.js";
import timers from "vendor:timers_promises.js";

export default {
  ...timers,
  setImmediate: (value) => new Promise((resolve) => setImmediate(resolve, value)),
  scheduler: {
    wait: (delay, options) => timers.setTimeout(delay, undefined, options),
    yield: () => new Promise((resolve) => setImmediate(resolve)),
  },
};

// What the built-in modules may use of the prelude, as `import { … } from "tenon:prelude"`.

import hostIntl from "tenon:plugin/intl@0.1.0";
import { define, fallible, toText } from "./core.js";
import { jobs, progress } from "./loop.js";
import { hostContext } from "./random.js";
import { bytesOf, web } from "./text.js";

export const internals = {
  bytesOf,
  define,
  fallible,
  hostContext,
  hostIntl,
  jobs,
  progress,
  toText,
  web,
};

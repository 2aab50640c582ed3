// What the built-in modules may use of the prelude, as `import { … } from "tenon:prelude"`.

import { define, fallible, toText } from "./core.js";
import { hostFiles } from "./host.js";
import { parse, toJson, whenCrossing } from "./json.js";
import { jobs, progress } from "./loop.js";
import { hostContext } from "./random.js";
import { bytesOf, web } from "./text.js";

export const internals = {
  bytesOf,
  define,
  fallible,
  hostContext,
  hostFiles,
  jobs,
  parse,
  progress,
  toJson,
  toText,
  web,
  whenCrossing,
};

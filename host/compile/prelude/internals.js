// What the built-in modules may use of the prelude, as `import { … } from "tenon:prelude"`.

import { cloneWithTransfer } from "./clone.js";
import { blobContents, bytesOfBlob, define, defineInterfaces, extensions, fallible, isBlob, toText } from "./core.js";
import { refuseAsJson } from "./json.js";
import { jobs, progress } from "./loop.js";
import { bodies, EMPTY_STATUSES, Message } from "./messages.js";
import { modules } from "./modules.js";
import { hostContext } from "./random.js";
import { bytesOf, encodeText, joinBytes, web, withoutMark } from "./text.js";

export const internals = {
  blobContents,
  bodies,
  bytesOf,
  bytesOfBlob,
  cloneWithTransfer,
  define,
  defineInterfaces,
  EMPTY_STATUSES,
  encodeText,
  extensions,
  fallible,
  hostContext,
  isBlob,
  jobs,
  joinBytes,
  Message,
  progress,
  refuseAsJson,
  requireOfFile: (path) => modules.list.find((record) => record.path === path)?.module.require ?? globalThis.require,
  toText,
  web,
  withoutMark,
};

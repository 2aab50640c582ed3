// What the built-in modules may use of the prelude, as `import { … } from "tenon:prelude"`.

import hostIntl from "tenon:plugin/intl@0.1.0";
import hostCompression from "tenon:plugin/compression@0.1.0";
import hostCrypto from "tenon:plugin/crypto@0.1.0";
import { compileBody } from "./body.js";
import { cloneWithTransfer } from "./clone.js";
import { blobContents, bytesOfBlob, define, defineInterfaces, extensions, fallible, isBlob, toText } from "./core.js";
import { hostFiles, results } from "./host.js";
import { parse, refuseAsJson, toJson, whenCrossing } from "./json.js";
import { jobs, progress } from "./loop.js";
import { bodies, EMPTY_STATUSES, Message } from "./messages.js";
import { modules } from "./modules.js";
import { hostContext } from "./random.js";
import { bytesOf, encodeText, joinBytes, web, withoutMark } from "./text.js";

export const internals = {
  aliasModule: (key, sameAs) => void (modules.bodyLinks[key] = modules.bodyLinks[sameAs]),
  blobContents,
  bodies,
  bytesOf,
  bytesOfBlob,
  cloneWithTransfer,
  compileBody,
  define,
  defineInterfaces,
  EMPTY_STATUSES,
  encodeText,
  extensions,
  fallible,
  hostCompression,
  hostContext,
  hostIntl,
  hostCrypto,
  hostFiles,
  isBlob,
  jobs,
  joinBytes,
  Message,
  parse,
  progress,
  refuseAsJson,
  requireOfFile: (path) => modules.list.find((record) => record.path === path)?.module.require ?? globalThis.require,
  results,
  toJson,
  toText,
  web,
  whenCrossing,
  withoutMark,
};

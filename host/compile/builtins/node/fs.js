// `node:fs`, for the folders of a `dirs` grant. It has no file descriptors, streams, links or watchers.

import * as operations from "./fs/operations.js";
import promises from "./fs/promises.js";

/** Makes the form of an operation that takes a callback last. */
function callingBack(operation) {
  return (...given) => {
    const callback = given.pop();
    if (typeof callback !== "function") throw new TypeError("the last argument must be a callback; or use node:fs/promises");
    operation(...given).then((result) => callback(null, result), callback);
  };
}

const fs = {
  promises,
  constants: operations.constants,
  Dirent: operations.Dirent,
  Stats: operations.Stats,
  existsSync: operations.exists,
};
for (const [name, operation] of Object.entries(operations.byName)) {
  fs[name] = callingBack(promises[name]);
  fs[`${name}Sync`] = operation;
}

export default fs;

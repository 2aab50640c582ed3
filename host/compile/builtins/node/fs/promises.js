// `node:fs/promises`, for the folders of a `dirs` grant.

import * as operations from "./operations.js";

const promises = { constants: operations.constants };
for (const [name, operation] of Object.entries(operations.byName)) {
  promises[name] = async (...given) => operation(...given);
}

export default promises;

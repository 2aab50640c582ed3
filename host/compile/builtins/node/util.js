// `node:util`.

import util, { innerDeepEqual } from "vendor:util.js";

// The upstream `assert` imports this from here.
export { innerDeepEqual };

util.types.isKeyObject = (value) => value?.[Symbol.toStringTag] === "KeyObject";

export default Object.assign(util, { debug: util.debuglog });

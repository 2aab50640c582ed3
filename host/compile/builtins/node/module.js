// `node:module`.

import { requireOfFile } from "tenon:prelude";

export default { createRequire: (url) => requireOfFile(String(url).replace(/^(file:\/\/)?\//, "")) };

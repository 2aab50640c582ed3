// `node:path`.

export { default } from "vendor:path.js";

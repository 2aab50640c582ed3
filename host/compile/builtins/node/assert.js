// `node:assert`.

export { default } from "vendor:assert.js";

// `node:events`.

export { default } from "vendor:events.js";

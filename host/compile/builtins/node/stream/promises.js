// `node:stream/promises`.

export { default } from "vendor:stream_promises.js";

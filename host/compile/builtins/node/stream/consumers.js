// `node:stream/consumers`.

export { default } from "vendor:stream_consumers.js";

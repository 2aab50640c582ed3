// `node:diagnostics_channel`.

export { default } from "vendor:diagnostics_channel.js";

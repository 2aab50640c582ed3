// `node:punycode`.

export { default } from "vendor:punycode.js";

// `node:querystring`.

export { default } from "vendor:querystring.js";

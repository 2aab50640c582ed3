// `node:string_decoder`.

import { StringDecoder } from "vendor:string_decoder.js";

export default { StringDecoder };

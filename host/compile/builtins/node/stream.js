// `node:stream`.

import { isErrored, isReadable } from "vendor:internal/streams/utils.js";
import Stream from "vendor:stream.js";

export default Object.assign(Stream, { isErrored, isReadable });

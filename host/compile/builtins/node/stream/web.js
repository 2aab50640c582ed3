// `node:stream/web`.

import "../../web/body.js";
import * as streams from "../../web/streams.js";
import * as textStreams from "../../web/text-streams.js";

export default { ...streams, ...textStreams };

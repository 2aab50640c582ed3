// The other names of the global object, and `navigator`.

import { define } from "tenon:prelude";

define({ self: globalThis, global: globalThis, navigator: { userAgent: "Tenon", hardwareConcurrency: 1 } });

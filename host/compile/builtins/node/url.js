// `node:url`.

import url from "vendor:url.js";

export default { ...url, URL, URLSearchParams };

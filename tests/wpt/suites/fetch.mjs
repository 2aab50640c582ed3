export default {
  source: "node-undici",
  paths: ["fetch/api/headers", "fetch/api/request", "fetch/api/response"],
  skip: [
    [/header-values|request-cache|request-bad-port|request-keepalive\.|response\/json|headers-guard/, "They need the tests' own server"],
    [/headers-no-cors|request-headers|forbidden-method/, "They test what a browser forbids a page. Tenon's egress has its own rules"],
  ],
};

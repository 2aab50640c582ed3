export default {
  // Tenon is more lenient than the standard on purpose, as the manual says, so this score is only for information.
  isRequired: false,
  source: "node-undici",
  paths: ["fetch/api/headers", "fetch/api/request", "fetch/api/response"],
  skip: [
    [/source: fetch|with fetch|fetch\(\) with|Cancelling (a \w+ Response )?stream|Cloned responses|after canceling|header-values|request-cache|request-bad-port|request-keepalive\.|response\/json|headers-guard/, "They need the tests' own server"],
    [/headers-no-cors|request-headers|forbidden-method/, "They test what a browser forbids a page. Tenon's egress has its own rules"],
  ],
};

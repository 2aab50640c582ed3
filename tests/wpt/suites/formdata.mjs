export default {
  source: "node-undici",
  paths: ["xhr/formdata", "fetch/api/body/formdata.any.js"],
};

export default {
  paths: ["urlpattern"],
  skip: [[/urlpattern\.https/, "It repeats urlpattern.any.js"]],
};

export default {
  paths: ["encoding"],
  skip: [[/^encoding\/(replacement|unsupported)-encodings/, "They need XMLHttpRequest"]],
};

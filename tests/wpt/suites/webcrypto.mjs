export default {
  paths: ["WebCryptoAPI"],
  skip: [[/historical/, "They test a page that is not a secure context"]],
};

export default {
  paths: ["FileAPI/blob", "FileAPI/file"],
  skip: [[/send-file-formdata/, "They need the tests' own server"]],
};

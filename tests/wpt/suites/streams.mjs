export default {
  paths: ["streams"],
  skip: [
    [/owning-type/, "They test a proposal that is not in the standard"],
    [/non-transferable-buffers/, "They need WebAssembly"],
  ],
};

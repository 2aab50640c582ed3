export default {
  paths: ["compression"],
  // Debian leaves out pako, with which the tests read what was compressed.
  scripts: {
    "third_party/pako/pako_inflate.min.js": `
      const zlib = require("node:zlib");
      const pako = { inflate: (data) => new Uint8Array(zlib.unzipSync(data)), inflateRaw: (data) => new Uint8Array(zlib.inflateRawSync(data)) };`,
  },
  skip: [
    [/SharedArrayBuffer|shared Uint8Array/, "They need WebAssembly"],
    [/output-length|(small|large) amount data/, "They need media files that Node's copy of the tests lacks"],
    [/brotli/, "Tenon has no Brotli"],
  ],
};

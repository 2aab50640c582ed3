import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

const inBodies = { input: "readonly", data: "readonly", state: "readonly", context: "readonly", kv: "readonly", host: "readonly" };

export default [
  { ignores: ["**/target/", "**/node_modules/", "**/.tenon/", "host/studio/web/"] },
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  { files: ["plugins/**/*.js"], languageOptions: { globals: globals["shared-node-browser"] } },
  { files: ["**/*.{cjs,mjs}"], languageOptions: { globals: globals.node } },
  { files: ["tests/studio/*.mjs"], languageOptions: { globals: globals.browser } },
  {
    files: ["host/compile/prelude/*.js", "host/compile/builtins/**/*.js"],
    languageOptions: { globals: globals["shared-node-browser"] },
    // The prelude is what defines the web's globals.
    rules: { "no-redeclare": ["error", { builtinGlobals: false }], "no-unused-vars": ["error", { argsIgnorePattern: "^_" }] },
  },
  {
    // These bodies both import and return.
    files: ["tests/npm/tools/*.js"],
    languageOptions: {
      parser: typescript.parser,
      globals: { ...globals["shared-node-browser"], ...inBodies, require: "readonly" },
    },
  },
  {
    // A body is the inside of a function.
    files: ["examples/**/*.js", "tests/bench/programs/*.js"],
    languageOptions: { sourceType: "commonjs", globals: { ...globals["shared-node-browser"], ...inBodies } },
  },
];

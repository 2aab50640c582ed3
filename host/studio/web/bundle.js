// Usage: node bundle.js OUT. Writes the page into that folder.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { argv } from "node:process";
import { fileURLToPath, URL } from "node:url";
import { build } from "esbuild";

const out = resolve(argv[2]);
const here = fileURLToPath(new URL(".", import.meta.url));
rmSync(out, { recursive: true, force: true });
mkdirSync(out, { recursive: true });

// As text for `JSON.parse`, which browsers read much faster than the same data as code.
const icons = {
  name: "icons",
  setup(bundler) {
    bundler.onLoad({ filter: /icon-nodes\.json$/ }, ({ path }) => {
      const compact = JSON.stringify(JSON.parse(readFileSync(path, "utf8")));
      return { contents: `export default JSON.parse(${JSON.stringify(compact)})` };
    });
  },
};

const { metafile } = await build({
  absWorkingDir: here,
  entryPoints: ["src/main.tsx", "src/styles/main.css", "src/logo.svg"],
  outdir: out,
  entryNames: "[name]-[hash]",
  loader: { ".woff2": "file", ".svg": "copy" },
  mainFields: ["browser", "module", "main"],
  // This package's build for browsers sets `innerHTML`, which the page's policy forbids.
  alias: { "decode-named-character-reference": "./node_modules/decode-named-character-reference/index.js" },
  bundle: true,
  splitting: true,
  format: "esm",
  target: ["chrome123", "firefox125", "safari17.5"],
  jsx: "automatic",
  minify: true,
  metafile: true,
  legalComments: "none",
  logLevel: "warning",
  plugins: [icons],
});

const outputs = Object.entries(metafile.outputs);
const address = (file) => `/assets/${basename(file)}`;
const made = (source) => outputs.find(([, output]) => source in output.inputs);
const [script, { imports }] = made("src/main.tsx");
const needed = imports.filter(({ kind }) => kind === "import-statement");

writeFileSync(
  join(out, "index.html"),
  `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tenon</title>
<link rel="icon" href="${address(made("src/logo.svg")[0])}">
<link rel="stylesheet" href="${address(made("src/styles/main.css")[0])}">
${needed.map(({ path }) => `<link rel="modulepreload" href="${address(path)}">`).join("\n")}
<script type="module" src="${address(script)}"></script>
<div id="root"></div>
<noscript>The studio needs JavaScript.</noscript>
`,
);

// The binary carries these packages, so it carries their licences.
const packages = new Set(
  Object.keys(metafile.inputs).flatMap((file) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
);
const notices = [...packages].sort().flatMap((folder) => {
  const texts = readdirSync(resolve(here, folder)).filter((file) => /^licen[cs]e/i.test(file));
  return texts.map(
    (file) => `${folder.replace(/.*node_modules\//, "")}\n\n${readFileSync(resolve(here, folder, file), "utf8")}`,
  );
});
writeFileSync(join(out, "licenses.txt"), notices.join("\n\n"));

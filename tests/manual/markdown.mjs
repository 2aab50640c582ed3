// The pages of the manual, parsed.
import fs from "node:fs";
import path from "node:path";

import Slugger from "github-slugger";
import { marked } from "marked";

export const REPOSITORY = path.resolve(import.meta.dirname, "../..");

const PATH_COMMENT = /^(?:#|(?:<\?php )?\/\/) ([\w./-]+\.[a-z]+)(?:, (.*))?\n/;

export function manual() {
  const docs = fs.readdirSync(path.join(REPOSITORY, "docs")).filter((name) => name.endsWith(".md"));
  return ["README.md", ...docs.map((name) => `docs/${name}`)].map((file) => read(path.join(REPOSITORY, file)));
}

export function read(file) {
  const tokens = [];
  marked.walkTokens(marked.lexer(fs.readFileSync(file, "utf8")), (token) => void tokens.push(token));
  const all = (...types) => tokens.filter((token) => types.includes(token.type));
  const slugger = new Slugger();
  return {
    file,
    name: path.basename(file),
    blocks: all("code").map(({ lang, text }) => block(lang, `${text}\n`)),
    spans: all("codespan").map((span) => span.text),
    links: all("link", "image").map((link) => link.href),
    anchors: all("heading").map((heading) => slugger.slug(heading.text)),
    rows: all("table").flatMap((table) => table.rows.map((row) => row.map((cell) => cell.text))),
  };
}

function block(language, text) {
  const [comment, file, remark] = (language !== "sh" && text.match(PATH_COMMENT)) || [];
  // JSON and CSV have no comments, so there the path is no part of the file.
  const content = ["json", "csv"].includes(language) && comment ? text.slice(comment.length) : text;
  return { language, text: content, title: text.split("\n")[0], file, isAppended: remark === "at its end" };
}

import { createDocument } from "@mixmark-io/domino";
import { InvalidInput } from "tenon-sdk";
import Turndown from "turndown";

const UNSEEN = "script, style, noscript, template, svg, iframe, [hidden], [aria-hidden=true]";
/** Other schemes run code, or hold a whole file. */
const KEPT_SCHEMES = ["http:", "https:", "mailto:", "tel:"];

// Made at the top level, so the build pays for it and no call does.
const turndown = new Turndown({ headingStyle: "atx", codeBlockStyle: "fenced", bulletListMarker: "-" })
  .addRule("strikethrough", { filter: ["del", "s"], replacement: (content) => `~~${content}~~` })
  .addRule("cell", {
    filter: ["td", "th"],
    replacement: (content, cell) =>
      ` ${content.trim().replace(/\s*\n\s*/g, " ").replaceAll("|", "\\|")} |${" |".repeat(widthOf(cell) - 1)}`,
  })
  .addRule("row", { filter: "tr", replacement: (content) => `|${content}\n` })
  .addRule("rows", { filter: ["thead", "tbody", "tfoot"], replacement: (content) => content })
  .addRule("table", { filter: "table", replacement: (content) => `\n\n${withRule(content)}\n\n` });

function widthOf(cell: Element): number {
  return Math.min(Math.max(Number.parseInt(cell.getAttribute("colspan") ?? "") || 1, 1), 100);
}

/** Markdown wants a rule under a table's first row. */
function withRule(table: string): string {
  return table.replace(/^\|.*$/m, (row) => `${row}\n|${" --- |".repeat(row.split(/(?<!\\)\|/).length - 2)}`);
}

export function toMarkdown({ html, base_url, selector }: { html: string; base_url?: string; selector?: string }): string {
  if (base_url && !URL.canParse(base_url)) throw new InvalidInput(`\`${base_url}\` is not an absolute URL`);
  const page = createDocument(html, true);
  for (const element of select(page, UNSEEN)) element.remove();
  for (const attribute of ["href", "src"]) {
    for (const element of select(page, `[${attribute}]`)) resolve(element, attribute, base_url);
  }
  const parts: Element[] = [];
  for (const element of selector ? select(page, selector) : [page.body]) {
    if (element && !parts.at(-1)?.contains(element)) parts.push(element);
  }
  const wrapper = page.createElement("div");
  for (const part of parts) wrapper.appendChild(page.createElement("div")).appendChild(part);
  return turndown.turndown(wrapper);
}

function select(page: Document, selector: string): Element[] {
  try {
    return Array.from(page.querySelectorAll(selector));
  } catch {
    throw new InvalidInput(`\`${selector}\` is not a CSS selector`);
  }
}

function resolve(element: Element, attribute: string, base: string | undefined): void {
  const address = element.getAttribute(attribute) ?? "";
  if (!URL.canParse(address, base)) return;
  const url = new URL(address, base);
  if (KEPT_SCHEMES.includes(url.protocol)) element.setAttribute(attribute, url.href);
  else element.removeAttribute(attribute);
}

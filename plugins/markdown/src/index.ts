import { node, plugin, state, tool } from "tenon-sdk";
import { toMarkdown } from "./convert.ts";

const page = {
  type: "object",
  properties: {
    html: { type: "string", description: "A page, or a part of one." },
    base_url: { type: "string", description: "The page's address, against which links are resolved." },
    selector: { type: "string", description: "A CSS selector for the parts to keep, such as `article`." },
  },
  required: ["html"],
} as const;

export default plugin({
  name: "markdown",
  tools: {
    from_html: tool({
      description: "Turns HTML into Markdown, without its scripts, styles and hidden parts.",
      input_schema: page,
      idempotent: true,
      run: toMarkdown,
    }),
  },
  nodes: {
    convert: node({
      description: "Turns HTML into Markdown. Leaves by `empty` if no text is left.",
      label: "HTML to Markdown",
      icon: "file-text",
      category: "data",
      handles: ["default", "empty"],
      config_schema: { ...page, properties: { ...page.properties, output_key: { type: "string", default: "markdown" } } },
      idempotent: true,
      run(data) {
        const markdown = toMarkdown(data);
        state.set(data.output_key, markdown);
        return markdown ? "default" : "empty";
      },
    }),
  },
});

/** The fields of tools and nodes, which docs/tools.md describes, as schemas for their forms. */

const description = { type: "string", "x-template": true };
const idempotent = { type: "boolean", description: "Sending its requests twice does no harm" };
const aliases = { type: "array", items: { type: "string" }, description: "Its other names, such as Studio’s ids" };
const needs = {
  description: "Asking grants nothing. Grant it in the Access tab",
  properties: {
    http: { type: "array", title: "Addresses", items: {} },
    tools: { type: "array", items: { type: "string", "x-ref": "tool" } },
    model: { type: "boolean", title: "Calls a model" },
  },
};

export const TOOL = {
  properties: {
    description: { ...description, description: "Tells a model when to use it" },
    require_approval: { type: "boolean", description: "Each call waits for a person" },
    idempotent,
    output_schema: {
      type: "object",
      title: "Schema of the result",
      description: "A JSON Schema, which a model in code mode sees as a type",
    },
    needs,
    aliases,
  },
};

export const NODE = {
  properties: {
    label: { type: "string" },
    description,
    icon: { type: "string", description: "The name of a Lucide icon, such as `gauge`" },
    category: { type: "string", default: "custom", description: "Its group in the palette" },
    handles: {
      type: "array",
      items: { type: "string" },
      description: "What the body may return. By default only `default`",
    },
    toolable: { type: "boolean", title: "Has a Tool Mode", description: "Agents can be given it as a tool" },
    require_approval: { type: "boolean", description: "Each step or call waits for a person" },
    idempotent,
    needs,
    aliases,
  },
};

/** The `config` of tools that have no body, by their `type`. */
export const WITHOUT_CODE = new Map<unknown, object>([
  [
    "webhook",
    {
      required: ["url"],
      properties: {
        url: {
          type: "string",
          title: "Address",
          description: "`{NAME}` is an argument. It needs an `http` grant under this tool’s name",
        },
        method: { enum: ["GET", "POST", "PUT", "PATCH", "DELETE"], default: "POST" },
        headers: { type: "object", description: 'As in `{"Authorization": "Bearer {{var.SHOP_KEY}}"}`' },
      },
    },
  ],
  [
    "rag",
    {
      properties: {
        knowledge_base_id: {
          type: "string",
          title: "Knowledge base",
          "x-ref": "knowledge_base",
          description: "Needed if there are several",
        },
        top_k: { type: "integer", title: "Most hits", default: 5 },
        threshold: { type: "number", title: "Lowest score", description: "From 0 to 1" },
      },
    },
  ],
]);

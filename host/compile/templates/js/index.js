import { InvalidInput, node, plugin, state, tool } from "tenon-sdk";

// The types of `run`'s arguments come from the schemas.
const greet = tool({
  description: "Greets a person by name.",
  input_schema: {
    type: "object",
    properties: { name: { type: "string", description: "Whom to greet." } },
    required: ["name"],
  },
  idempotent: true,
  run({ name }) {
    if (!name) throw new InvalidInput("the name is empty");
    return `Hello, ${name}!`;
  },
});

const measure = node({
  description: "Counts the words of a text. Leaves by `long` if there are more than ten.",
  label: "Measure text",
  handles: ["short", "long"],
  config_schema: {
    type: "object",
    properties: {
      text: { type: "string" },
      output_key: { type: "string", description: "The state key that receives the count." },
    },
    required: ["text", "output_key"],
  },
  run({ text, output_key }) {
    const words = text.match(/\S+/g)?.length ?? 0;
    state.set(output_key, words);
    return words > 10 ? "long" : "short";
  },
});

export default plugin({ name: "PLUGIN_NAME", tools: { greet }, nodes: { measure } });

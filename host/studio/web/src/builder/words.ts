/** What a body is given, and the names that its editor offers. */
import { asJsonSchema } from "../form/schema";
import { fieldsOf } from "../json";

const HOST = [
  "context.get",
  "context.run_id",
  "context.idempotency_key",
  "files.read",
  "kv.get",
  "kv.set",
  "kv.delete",
  "kv.swap",
  "kv.keys",
  "host.ask",
  "host.model",
  "host.sign",
  "host.tool",
];

export const ROLES = {
  tool: {
    key: "input_schema",
    argument: "input",
    title: "Input",
    words: HOST,
    about: "Gets `input`, and returns any JSON value",
  },
  node: {
    key: "config_schema",
    argument: "data",
    title: "Data",
    words: [...HOST, "state.get", "state.set", "state.has", "host.branch"],
    about: "Gets `data` and `state`, and returns a handle",
  },
};

export type Role = (typeof ROLES)["tool"];

export function wordsOf({ argument, words }: Role, language: string, schema: unknown): string[] {
  const fields = Object.keys(fieldsOf(asJsonSchema(schema).properties));
  if (language === "php") return fields.map((field) => `$${argument}['${field}']`);
  if (language === "python" || language === "rust") return fields.map((field) => `${argument}["${field}"]`);
  return [...fields.map((field) => `${argument}.${field}`), ...words];
}

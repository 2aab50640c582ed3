/** What a form needs to know of a JSON Schema. Schemas come from strangers, so none is trusted to be well formed. */
import { fieldsOf, getIn, isFields, isList, listOf, textOf, withField, type Fields } from "../json";

const MOST_HOPS = 8;

export interface Shape {
  /** `json` is an object with no listed fields, and `any` what no one control fits. */
  type: "string" | "number" | "boolean" | "choice" | "array" | "object" | "json" | "any";
  title: string;
  description: string;
  default: unknown;
  choices: unknown[];
  /** What the schema calls some of them. */
  choiceTitles: Map<unknown, string>;
  properties: Fields;
  required: string[];
  items: unknown;
  /** The sort of thing that it names, from `x-ref`. */
  names: string;
  isLong: boolean;
  /** From `x-name`: others refer to it, so it counts only once it is complete. */
  isName: boolean;
}

/** Follows references within `root`, and reads "this or null" as this. */
function resolve(schema: unknown, root: unknown, hops = 0): Fields {
  const { $ref, anyOf, oneOf, allOf, ...own } = fieldsOf(schema);
  if (hops > MOST_HOPS) return own;
  if (typeof $ref === "string" && $ref.startsWith("#")) {
    const path = $ref
      .split("/")
      .slice(1)
      .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
    return { ...resolve(getIn(root, path), root, hops + 1), ...own };
  }
  const options = listOf(anyOf ?? oneOf ?? allOf)
    .map(fieldsOf)
    .filter(({ type }) => type !== "null");
  if (options.length === 1) return { ...resolve(options[0], root, hops + 1), ...own };
  const values = options.map((option) => ("const" in option ? [option.const] : option.enum));
  return values.length > 0 && values.every(isList) ? { enum: values.flat(), oneOf: options, ...own } : own;
}

function typeOf(schema: Fields): Shape["type"] {
  if (isList(schema.enum)) return "choice";
  const types = [schema.type].flat().filter((type) => type !== "null");
  const type = types.length === 1 ? (types[0] ?? (schema.properties && "object")) : "any";
  if (type === "integer") return "number";
  if (type === "object") return Object.keys(fieldsOf(schema.properties)).length > 0 ? type : "json";
  return type === "string" || type === "number" || type === "boolean" || type === "array" ? type : "any";
}

export function shapeOf(written: unknown, root: unknown): Shape {
  const schema = resolve(written, root);
  return {
    type: typeOf(schema),
    title: textOf(schema.title),
    description: textOf(schema.description),
    default: schema.default,
    choices: listOf(schema.enum).filter((choice) => choice !== null),
    choiceTitles: new Map(
      listOf(schema.oneOf)
        .map(fieldsOf)
        .map((option) => [option.const, textOf(option.title)]),
    ),
    properties: fieldsOf(schema.properties),
    required: listOf(schema.required).map(String),
    items: schema.items,
    names: textOf(schema["x-ref"]),
    isLong: schema.type === "string" && schema["x-template"] === true,
    isName: schema["x-name"] === true,
  };
}

/** Whether the control for `shape` can show `value` without changing it. */
export function fits({ type }: Shape, value: unknown): boolean {
  if (value === undefined || value === null || type === "choice") return true;
  if (type === "array") return isList(value);
  if (type === "object" || type === "json") return isFields(value) || (isList(value) && value.length === 0);
  return typeof value === type;
}

/** A switch that has never been touched shows as off, so a required one is `false`. */
export function withSwitchesOff(schema: unknown, fields: Fields, root = schema, level = 0): Fields {
  const { properties, required } = shapeOf(schema, root);
  return required.reduce((filled, key) => {
    const [shape, value] = [shapeOf(getIn(properties, [key]), root), getIn(filled, [key])];
    if (value !== undefined || shape.default !== undefined) return filled;
    if (shape.type === "boolean") return withField(filled, key, false);
    const inner = shape.type === "object" && level < 2 ? withSwitchesOff(shape, {}, root, level + 1) : {};
    return Object.keys(inner).length > 0 ? withField(filled, key, inner) : filled;
  }, fields);
}

/** A JSON Schema for either that or Studio's list of fields. */
export function asJsonSchema(schema: unknown): Fields {
  if (!isList(schema)) return fieldsOf(schema);
  const fields = schema.map(fieldsOf);
  const properties = fields.map(({ name, type, description }) => [textOf(name), { type, description }] as const);
  const required = fields.filter((field) => field.required).map(({ name }) => name);
  return { type: "object", properties: Object.fromEntries(properties), required };
}

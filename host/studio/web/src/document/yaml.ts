/** YAML as the server reads it: keys are text, and only what JSON would call a number is one, so `007` is text. */
import { parse, Scalar, type ScalarTag, type Tags } from "yaml";
import { isList } from "../json";
import { orderedFields } from "../jsonText";
import { ExactNumber, isNumber, isOutOfRange, numberOf } from "../numbers";

const NUMBERS = ["int", "float"].map((name): ScalarTag => ({
  tag: `tag:yaml.org,2002:${name}`,
  default: true,
  identify: isNumber,
  test: /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?$/,
  resolve: (text) => (isOutOfRange(text) ? text : numberOf(text)),
  stringify: ({ value }) => String(value),
}));

const isNumberTag = (other: Tags[number]) => typeof other === "object" && NUMBERS.some(({ tag }) => tag === other.tag);

export const DIALECT = {
  schema: "core",
  merge: true,
  logLevel: "error",
  customTags: (tags: Tags): Tags => [...tags.filter((tag) => !isNumberTag(tag)), ...NUMBERS],
} as const;

/** For what the library gives with `mapAsMap`, which keeps the order of keys. */
export function fromMaps(value: unknown): unknown {
  if (isList(value)) return value.map(fromMaps);
  return value instanceof Map ? orderedFields([...value].map(([key, part]) => [String(key), fromMaps(part)])) : value;
}

/** A replacer, without which the library would round an exact number. */
export const keepDigits = (_: unknown, value: unknown): unknown =>
  value instanceof ExactNumber ? new Scalar(value) : value;

export const parseYaml = (text: string): unknown =>
  fromMaps(parse(text, { ...DIALECT, stringKeys: true, mapAsMap: true }));

/** YAML as the server reads it: keys are text, and only what JSON would call a number is one, so `007` is text. */
import { parse, type Scalar, type ScalarTag, type Tags } from "yaml";
import { integerOf } from "../numbers";

function readNumber(text: string): unknown {
  if (/[.eE]/.test(text)) return Number.isFinite(Number(text)) ? Number(text) : text;
  return text === "-0" ? text : (integerOf(text) ?? text);
}

function writeNumber({ source, value }: Scalar): string {
  const isHuge = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return source ?? (isHuge ? value.toExponential() : String(value));
}

const NUMBERS = ["int", "float"].map((name): ScalarTag => ({
  tag: `tag:yaml.org,2002:${name}`,
  default: true,
  identify: (value) => typeof value === "number" || typeof value === "bigint",
  test: /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?$/,
  resolve: readNumber,
  stringify: writeNumber,
}));

const isNumberTag = (other: Tags[number]) => typeof other === "object" && NUMBERS.some(({ tag }) => tag === other.tag);

export const DIALECT = {
  schema: "core",
  merge: true,
  logLevel: "error",
  customTags: (tags: Tags): Tags => [...tags.filter((tag) => !isNumberTag(tag)), ...NUMBERS],
} as const;

export const parseYaml = (text: string): unknown => parse(text, { ...DIALECT, stringKeys: true });

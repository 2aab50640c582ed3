/** The TypeScript type that a JSON Schema describes. */

import type { FileEntry } from "./host.ts";

export interface Schema {
  readonly [keyword: string]: unknown;
}

/** Follows `const`, `enum`, `anyOf`, `type`, `items`, `properties` and `format: "file"`. Anything else is `unknown`. */
export type FromSchema<S> = S extends { const: infer Value }
  ? Value
  : S extends { enum: readonly (infer Value)[] }
    ? Value
    : S extends { anyOf: readonly (infer Choice)[] }
      ? FromSchema<Choice>
      : S extends { type: infer Name }
        ? FromType<Name extends readonly (infer One)[] ? One : Name, S>
        : unknown;

type FromType<Name, S> = Name extends keyof Scalars
  ? Scalars[Name]
  : Name extends "array"
    ? (S extends { items: infer Item } ? FromSchema<Item> : unknown)[]
    : S extends { format: "file" }
      ? FileEntry
      : S extends { properties: infer Properties }
        ? FromProperties<Properties, Required<S> | Defaulted<Properties>>
        : Record<string, unknown>;

interface Scalars {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}

type Required<S> = S extends { required: readonly (infer Key)[] } ? Key : never;

/** The host fills in defaults, so these are always there. */
type Defaulted<Properties> = {
  [Key in keyof Properties]: Properties[Key] extends { default: unknown } ? Key : never;
}[keyof Properties];

type FromProperties<Properties, Present> = {
  -readonly [Key in keyof Properties & Present]: FromSchema<Properties[Key]>;
} & {
  -readonly [Key in Exclude<keyof Properties, Present>]?: FromSchema<Properties[Key]>;
};

/** Seeded random values and edits. */
import { isFields, isList, setIn, type Path } from "../src/json";

// Every browser that the page runs in has it, and Node 20 does not.
const groupBy = <K, T>(items: Iterable<T>, keyOf: (item: T, index: number) => K) => {
  const groups = new Map<K, T[]>();
  [...items].forEach((item, index) =>
    groups.set(keyOf(item, index), [...(groups.get(keyOf(item, index)) ?? []), item]),
  );
  return groups;
};
Object.assign(Map, { groupBy });

const TEXTS = [
  "",
  "a",
  "true",
  "007",
  "1e3",
  "null",
  "{{x}}",
  "a: b",
  "# no",
  "two\nlines\n",
  " lead\n\n",
  "é😀",
  "'\"",
  "a, b]",
  "*x",
];

export class Random {
  constructor(private seed = Number(process.env.TENON_TEST_SEED ?? 7)) {}

  below(limit: number): number {
    this.seed = (Math.imul(this.seed, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.seed / 2 ** 32) * limit);
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)] as T;
  }

  value(depth = 2): unknown {
    const several = () => Array.from({ length: this.below(4) }, () => this.value(depth - 1));
    if (depth <= 0 || this.below(2) === 0) return this.pick<unknown>([...TEXTS, 0, -1.5, 12, true, null]);
    return this.below(2)
      ? several()
      : Object.fromEntries(several().map((item) => [this.pick(["id", "k", "true", "a b", "7"]), item]));
  }

  /** Replaces, adds or removes something within `value`. */
  edit(value: unknown): unknown {
    const path: (string | number)[] = [];
    for (let inner = value; (isList(inner) || isFields(inner)) && (path.length === 0 || this.below(5) > 0);) {
      const key: Path[number] = isList(inner)
        ? this.below(inner.length + 1)
        : this.pick([...Object.keys(inner), "new"]);
      path.push(key);
      inner = (inner as Record<string, unknown>)[key];
    }
    return setIn(value, path, this.below(3) === 0 ? undefined : this.value());
  }
}

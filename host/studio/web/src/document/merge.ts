/** Three-way merges of values and of texts. Nothing here knows how a file is written. */
import { diff3Merge } from "node-diff3";
import { fieldsOf, getIn, isEqual, isFields, isList, textOf, type Fields } from "../json";
import { orderedFields, writeJson } from "../jsonText";

export type Side = "mine" | "theirs";

/** Something that both sides have changed, each in its own way. `undefined` means that a side has removed it. */
export interface Clash extends Record<Side, unknown> {
  /** The same for as long as the three versions are. */
  id: string;
  /** Its keys, with the ids of nodes and the like in place of their positions. */
  path: string[];
}

export type Choices = ReadonlyMap<string, Side>;

interface Versions<T = unknown> extends Record<Side, T> {
  base: T;
}

/** Lists of names, which gain and lose members one by one. Any other list of plain values is one value. */
const SETS = new Set(["tools", "required", "enum", "handles", "aliases", "only", "exclude", "require_tool_approval"]);
/** Where a node is drawn changes no run, so nobody is asked about it. */
const LAYOUT = new Set(["position", "positionAbsolute"]);

const each = <T, U>({ base, mine, theirs }: Versions<T>, change: (version: T) => U): Versions<U> => ({
  base: change(base),
  mine: change(mine),
  theirs: change(theirs),
});

/** One merge. A clash that has no choice yet comes out as theirs. */
export class Merge {
  readonly clashes: Clash[] = [];

  constructor(private readonly choices: Choices = new Map()) {}

  value(versions: Versions, path: string[] = []): unknown {
    const { base, mine, theirs } = versions;
    if (isEqual(mine, theirs) || isEqual(base, mine)) return theirs;
    if (isEqual(base, theirs)) return mine;
    const isOnCanvas =
      path.at(-3) === "nodes" ? LAYOUT.has(path.at(-1) ?? "") : /^(graph,)?viewport$/.test(path.join());
    if (isOnCanvas) return mine ?? theirs;
    const areAll = (isSuch: (value: unknown) => boolean) =>
      isSuch(mine) && isSuch(theirs) && (base === undefined || isSuch(base));
    if (areAll(isFields)) return this.fields(each(versions, fieldsOf), path);
    if (areAll(isList)) return this.list(versions as Versions<unknown[] | undefined>, path);
    if (areAll((text) => typeof text === "string") && textOf(base).trimEnd().includes("\n"))
      return this.lines(each(versions, textOf), path);
    return this.clash(versions, path);
  }

  lines(versions: Versions<string>, path: string[] = []): string {
    const { base, mine, theirs } = each(versions, (text) => text.split(/\r?\n/));
    const ending = versions.theirs.includes("\r\n") ? "\r\n" : "\n";
    const joined = (lines: string[]) => (lines.length > 0 ? lines.join(ending) : undefined);
    const regions = diff3Merge(mine, base, theirs).flatMap(({ ok, conflict }) => {
      if (!conflict) return ok ?? [];
      const sides = { mine: joined(conflict.a), theirs: joined(conflict.b) };
      return this.clash(sides, [...path, `line ${conflict.oIndex + 1}`]) ?? [];
    });
    return regions.join(ending);
  }

  private fields(versions: Versions<Fields>, path: string[]): Fields {
    const entries = inOrder(each(versions, Object.keys)).map((key) => {
      const inner = each(versions, (fields) => getIn(fields, [key]));
      return [key, this.value(inner, [...path, key])] as const;
    });
    return orderedFields(entries.filter(([, value]) => value !== undefined));
  }

  private list(versions: Versions<unknown[] | undefined>, path: string[]): unknown {
    const members = each(versions, (list = []) => byName(list, path.at(-1) ?? ""));
    if (!members.base || !members.mine || !members.theirs) return this.clash(versions, path);
    const named = members as Versions<Map<string, unknown>>;
    const names = each(named, (list) => [...list.keys()]);
    const isOrderFree = ["nodes", "edges", ...SETS].includes(path.at(-1) ?? "");
    // The first case that matches wins, so neither side's new order may be dropped unseen.
    if (!isOrderFree && areRivalOrders(names)) return this.clash(versions, path);
    return inOrder(names).flatMap((name) => {
      const inner = each(named, (list) => list.get(name));
      // Two new nodes that happen to have one id are not two edits of one node.
      const areRivals = inner.base === undefined && inner.mine && inner.theirs && !isEqual(inner.mine, inner.theirs);
      const merged = areRivals ? this.clash(inner, [...path, name]) : this.value(inner, [...path, name]);
      return merged === undefined ? [] : [merged];
    });
  }

  private clash<T>({ mine, theirs }: Record<Side, T>, path: string[]): T {
    const id = JSON.stringify(path);
    this.clashes.push({ id, path, mine, theirs });
    return this.choices.get(id) === "mine" ? mine : theirs;
  }
}

/** The members of the list under `key`, or `undefined` unless each has a name of its own. */
function byName(list: unknown[], key: string): Map<string, unknown> | undefined {
  const names = list.flatMap((member) => nameOf(member, key) ?? []);
  const members = new Map(names.map((name, index) => [name, list[index]]));
  return members.size === list.length ? members : undefined;
}

function nameOf(member: unknown, key: string): string | undefined {
  if (!isFields(member)) return SETS.has(key) ? (typeof member === "string" ? member : writeJson(member)) : undefined;
  if (key === "edges") {
    // One edge leaves by each handle, but a tool can be given to many agents.
    const isBinding = member.targetHandle === "tools" || member.sourceHandle === "toolset";
    const way = isBinding ? `for ${textOf(member.target)}` : `by ${textOf(member.sourceHandle) || "default"}`;
    return `${textOf(member.source)} ${way}`;
  }
  return textOf(member.id ?? member.ref ?? (key === "state_map" ? member.key : undefined)) || undefined;
}

/** Whether the names that both lists have are in different orders. */
function differInOrder(one: string[], other: string[]): boolean {
  const [inOne, inOther] = [new Set(one), new Set(other)];
  return !isEqual(
    one.filter((name) => inOther.has(name)),
    other.filter((name) => inOne.has(name)),
  );
}

const areRivalOrders = ({ base, mine, theirs }: Versions<string[]>): boolean =>
  differInOrder(base, mine) && differInOrder(base, theirs) && differInOrder(mine, theirs);

/** Every name, in the order of the side that has reordered them. The other side's new ones follow their neighbours. */
function inOrder({ base, mine, theirs }: Versions<string[]>): string[] {
  const [leading, other] = differInOrder(base, mine) ? [mine, theirs] : [theirs, mine];
  const [placed, followers] = [new Set(leading), new Map<string | undefined, string[]>()];
  let neighbour: string | undefined;
  for (const name of other) {
    if (placed.has(name)) neighbour = name;
    else followers.set(neighbour, [...(followers.get(neighbour) ?? []), name]);
  }
  return [...(followers.get(undefined) ?? []), ...leading.flatMap((name) => [name, ...(followers.get(name) ?? [])])];
}

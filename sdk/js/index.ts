/**
 * Write tools and workflow nodes for Tenon in JavaScript or TypeScript.
 *
 * A plugin's entry file default-exports `plugin({…})`. Its top-level code runs once, during the
 * build and with nothing granted. Every call starts from a fresh copy of the memory that this left.
 */

import type { Context, Files, Host, Json, Kv, State } from "./host.ts";
import type { FromSchema, Schema } from "./schema.ts";

export type { Context, FileEntry, Files, Host, HostError, Json, Kv, ModelRequest, State } from "./host.ts";
export type { FromSchema, Schema } from "./schema.ts";

/** `tenon plugin build` fills this in from `package.json`. */
declare const TENON_PACKAGE: { version: string; description: string };

// The engine's own, which bodies use as globals.
export const { context, host, kv, state } = globalThis as unknown as {
  context: Context;
  host: Host;
  kv: Kv;
  state: State;
};

// This wrapper is dropped from a plugin that never uses it, which then loads no code for files.
export const files: Files = { read: (entry) => (globalThis as unknown as { files: Files }).files.read(entry) };

/** Blames the caller's input. Say what is wrong with it, so that a person or a model can retry. */
export class InvalidInput extends Error {
  readonly kind = "invalid_input";
}

/** A function that a workflow, a model or another guest can call. */
export interface Tool<S extends Schema = Schema> {
  description: string;
  /** The host fills in its defaults, and checks the input before the call. */
  input_schema?: S;
  /** The schema of the result, which a model in code mode sees as a type. */
  output_schema?: Schema;
  /** Whether sending the tool's requests twice does no more than sending them once. */
  idempotent?: boolean;
  /** Whether each call waits for a person. */
  require_approval?: boolean;
  /** Returns any JSON value or a promise of one, and fails by throwing. */
  run(input: FromSchema<S>): unknown;
}

type Exit<H extends string> = H | ("default" extends H ? void : never);

/** A type of workflow step. */
export interface Node<S extends Schema = Schema, H extends string = string> {
  description: string;
  /** The name shown on a canvas. */
  label?: string;
  icon?: string;
  /** The palette group. */
  category?: string;
  /** The ways out of the node; `default` alone if left out. */
  handles?: readonly H[];
  config_schema?: S;
  /** Whether an agent may use the node as a tool. */
  toolable?: boolean;
  /** How it then looks to the model. */
  tool_exposure?: { slug?: string; description?: string; parameters?: Json };
  idempotent?: boolean;
  /** Whether each use, as a step or as a tool, waits for a person. */
  require_approval?: boolean;
  /** Returns the handle to leave by, or nothing for `default`. Templates in `data` are already rendered. */
  run(data: FromSchema<S>): Exit<NoInfer<H>> | Promise<Exit<NoInfer<H>>>;
}

/** What a plugin asks the operator for. Asking grants nothing. */
export interface Needs {
  http?: (string | { url: string; methods?: string[] })[];
  model?: boolean;
  tools?: string[];
  dirs?: (string | { path: string; write?: boolean })[];
  state?: { read?: string[]; write?: string[] };
  credentials?: {
    name: string;
    host: string;
    help?: string;
    placement?: "bearer" | "path" | `header:${string}` | `query:${string}`;
    prefix?: string;
  }[];
}

export interface Plugin {
  name: string;
  tools?: Record<string, Tool>;
  nodes?: Record<string, Node>;
  needs?: Needs;
}

const PLUGIN_OPTIONS: (keyof Plugin)[] = ["name", "tools", "nodes", "needs"];
const SHARED_OPTIONS = ["description", "idempotent", "require_approval", "run"] as const;
const TOOL_OPTIONS: (keyof Tool)[] = [...SHARED_OPTIONS, "input_schema", "output_schema"];
const NODE_OPTIONS: (keyof Node)[] = [
  ...SHARED_OPTIONS,
  "config_schema",
  "handles",
  "label",
  "icon",
  "category",
  "toolable",
  "tool_exposure",
];

/** Defines a tool, with the type of its input inferred from its schema. */
export function tool<const S extends Schema>(definition: Tool<S>): Tool {
  return definition as Tool;
}

/** Defines a node type, with the type of its data inferred from its schema. */
export function node<const S extends Schema, const H extends string = "default">(definition: Node<S, H>): Node {
  return definition as unknown as Node;
}

/** Makes the plugin's default export. Its version and description are those in `package.json`. */
export function plugin(definition: Plugin): object {
  const { name, tools = {}, nodes = {}, needs = {} } = definition;
  if (typeof name !== "string") throw new TypeError("a plugin needs a `name`");
  checkOptions(name, definition, PLUGIN_OPTIONS);
  const manifest = {
    ...TENON_PACKAGE,
    name,
    tools: Object.entries(tools).map(([name, tool]) => ({
      ...describe(name, tool, TOOL_OPTIONS),
      inputSchema: JSON.stringify(tool.input_schema ?? { type: "object" }),
    })),
    nodes: Object.entries(nodes).map(([name, node]) => ({
      ...describe(name, node, NODE_OPTIONS),
      label: node.label ?? name,
      icon: node.icon ?? "puzzle",
      category: node.category ?? "custom",
      handles: node.handles ?? [],
      configSchema: JSON.stringify(node.config_schema ?? { type: "object" }),
      toolable: Boolean(node.toolable),
      toolExposure: node.tool_exposure ? JSON.stringify(node.tool_exposure) : null,
    })),
    needs: JSON.stringify(needs),
    extra: "{}",
  };
  return { manifest, tools, nodes };
}

/** A misspelt `require_approval` or `input_schema` would leave a tool unguarded, and JS has no compiler to say so. */
function checkOptions(name: string, definition: object, known: string[]): void {
  const stray = Object.keys(definition).find((key) => !known.includes(key));
  if (stray) throw new TypeError(`\`${name}\` has no option \`${stray}\`; choose from ${known.join(", ")}`);
}

function describe(name: string, definition: Tool | Node, options: string[]) {
  checkOptions(name, definition, options);
  const { description, idempotent, require_approval, run } = definition;
  if (typeof description !== "string") throw new TypeError(`\`${name}\` needs a \`description\``);
  if (typeof run !== "function") throw new TypeError(`\`${name}\` needs a \`run\` function`);
  const { output_schema } = definition as Tool;
  const extra = JSON.stringify({ require_approval: Boolean(require_approval), output_schema });
  return { name, description, idempotent: Boolean(idempotent), extra };
}

/** What a new file of tests, a new evaluation and a new data set hold. */
import type { DefinitionSummary } from "../api/types";
import { KINDS } from "../app/sections";

export type Target = Pick<DefinitionSummary, "kind" | "name">;

export const labelOfTarget = ({ kind, name }: Target): string => `${name} (${KINDS[kind].noun})`;

const takesInput = ({ kind }: Target) => kind === "tools" || kind === "nodes";
/** The quotes keep a name such as `2024` a text. */
const lineOf = ({ kind, name }: Target) => `${KINDS[kind].noun}: ${JSON.stringify(name)}\n`;

export function testsFor(target: Target): string {
  const given = takesInput(target) ? "input: {}" : "message: Hello";
  const replies = target.kind === "agents" ? "    model: [Hello to you too.]\n" : "";
  return `${lineOf(target)}cases:\n  - name: it completes\n    ${given}\n${replies}    expect: {status: completed}\n`;
}

export function evaluationOf(target: Target, dataSet: string): string {
  const rules = { tools: 'result: "{{expected}}"', nodes: 'handle: "{{expected}}"' };
  const rule = takesInput(target) ? rules[target.kind as keyof typeof rules] : 'reply: {$icontains: "{{expected}}"}';
  const scorers = `scorers:\n  - {name: right, expect: {${rule}}}\n`;
  return `${lineOf(target)}data: ${dataSet}\n# US dollars after which no further case starts.\n# max_cost: 1\n${scorers}`;
}

export const rowsFor = (target: Target): string =>
  takesInput(target) ? "input:json,expected\n{},default\n" : "message,expected\nHello,hello\n";

/** What a new definition holds. Each runs as it is. Those with a body come from the server. */
import type { Kind, Language } from "../api/types";

const INPUT = "input_schema:\n  type: object\n  properties:\n    name: {type: string}\n  required: [name]\n";
const WEBHOOK = `type: webhook\ndescription: Looks someone up\n${INPUT}config:\n  method: GET\n  url: https://api.example.com/people/{name}\n`;
const SEARCH = "type: rag\ndescription: Searches the documents\nconfig: {top_k: 5}\n";
const WORKFLOW =
  'nodes:\n  - {id: start, type: start, next: done}\n\n  - {id: done, type: stop, data: {reply: "{{input}}"}}\n';

interface Starter {
  label?: string;
  help?: string;
  /** `NAME` stands for the definition's name. */
  text: string;
}

export function startersOf(kind: Kind, languages: readonly Language[]): Starter[] {
  const withBody = (role: "tool" | "node") =>
    languages.map((language) => ({ label: language.label, help: language.toolchain, text: language[role] }));
  return {
    workflows: [{ text: WORKFLOW }],
    agents: [{ text: "instructions: |\n  You are a helpful assistant.\n" }],
    tools: [
      ...withBody("tool"),
      { label: "A webhook, with no code", text: WEBHOOK },
      { label: "A knowledge search, with no code", text: SEARCH },
    ],
    nodes: withBody("node"),
    schemas: [{ text: "type: object\nproperties:\n  answer: {type: string}\nrequired: [answer]\n" }],
  }[kind];
}

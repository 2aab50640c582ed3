/** The names that a field with `x-ref` can take. */
import { useDefinitions, useKnowledgeBases, useServices, useTools } from "../api/queries";
import type { Kind, Tool } from "../api/types";

export const refOf = ({ name, origin }: Tool): string =>
  origin === "project" && !name.includes(":") ? `tool:${name}` : name;

export function findTool(tools: readonly Tool[] | undefined, ref: unknown): Tool | undefined {
  return tools?.find((tool) => refOf(tool) === ref || tool.name === ref);
}

export function useNames(sort: string): string[] {
  const definitions = useDefinitions().data ?? [];
  const [tools, services, bases] = [useTools().data ?? [], useServices().data, useKnowledgeBases().data];
  const named = (kind: Kind) => definitions.filter((file) => file.kind === kind).map(({ name }) => name);
  switch (sort) {
    case "agent":
      return named("agents");
    case "workflow":
      return named("workflows");
    case "schema":
      return named("schemas");
    case "tool":
      return tools.map(refOf);
    case "provider":
      return services?.providers ?? [];
    case "mcp_server":
      return services?.mcp_servers ?? [];
    case "knowledge_base":
      return bases ?? [];
    default:
      return [];
  }
}

/** The form for a node's `data`, made from its type's schema. */
import { Bindings } from "../agent/Bindings";
import { Approval } from "../agent/Approval";
import { CodeMode } from "../agent/CodeMode";
import { AGENT, MEMORY } from "../agent/schemas";
import { useTools } from "../api/queries";
import type { NodeType, Problem } from "../api/types";
import { findTool } from "../form/references";
import { SchemaForm } from "../form/SchemaForm";
import { fieldsOf, getIn, setIn, type Fields } from "../json";
import { Disclosure } from "../ui/text";
import { isInToolMode, type GraphNode } from "./graph";

/** Other parts of the inspector show these. */
const SHOWN_ELSEWHERE = ["tool_mode", "tool_exposure"];
/** Of a model's fields, those to fill in first. */
const FIRST = ["agent_ref", "instructions", "prompt", "message", "intents", "provider", "model"];
/** Of the built-in types' fields, those that most nodes leave alone. */
const RARE = [
  "temperature",
  "top_p",
  "max_tokens",
  "reasoning",
  "publish_reasoning",
  "fallback",
  "provider_options",
  "tool_choice",
  "vision",
  "output_class",
  "output_schema",
  "find_tools",
  "tool_max_runs",
  "parallel_tool_calls",
  "memory_config",
  "value_type",
  "strict",
];

const EXPOSURE = {
  properties: {
    tool_exposure: {
      title: "How the model sees it",
      properties: {
        slug: { type: "string", title: "Name" },
        description: { type: "string", description: "When to use it" },
      },
    },
  },
};

interface Props {
  node: GraphNode;
  type?: NodeType;
  problems: Problem[];
  onChange: (data: Fields, key: string) => void;
}

/** The id of a case or an intent names an edge too, so it must never be half typed. */
function schemaOf(type: NodeType | undefined): unknown {
  const id = ["properties", type?.handles_from ?? "", "items", "properties", "id"];
  const schema = type?.config_schema;
  return getIn(schema, id) ? setIn(schema, [...id, "x-name"], true) : schema;
}

export function NodeForm({ node, type, problems, onChange }: Props) {
  const tool = findTool(useTools().data, node.data.tool_ref);
  const written = fieldsOf(schemaOf(type));
  const isBuiltIn = type?.origin === "built_in";
  const properties = {
    ...fieldsOf(written.properties),
    ...(isBuiltIn && node.type === "tool" && tool && { parameters: tool.input_schema }),
    ...(isBuiltIn &&
      node.type === "agent" && {
        memory_config: MEMORY,
        code_mode: AGENT.properties.code_mode,
        find_tools: AGENT.properties.find_tools,
      }),
  };
  const keys = [
    ...new Set([
      ...FIRST.filter((key) => isBuiltIn && "model" in properties && key in properties),
      ...Object.keys(properties),
      ...Object.keys(node.data),
    ]),
  ].filter((key) => !SHOWN_ELSEWHERE.includes(key));
  const rare = keys.filter((key) => isBuiltIn && (RARE.includes(key) || !(key in properties)));
  const form = { schema: { ...written, properties }, value: node.data, problems, onChange };
  const controls =
    node.type === "agent" ? { tools: Bindings, require_tool_approval: Approval, code_mode: CodeMode } : undefined;
  return (
    <>
      {isInToolMode(node) && <SchemaForm {...form} schema={EXPOSURE} only={["tool_exposure"]} />}
      <SchemaForm {...form} controls={controls} only={keys.filter((key) => !rare.includes(key))} />
      {rare.length > 0 && (
        <Disclosure summary="More fields" isOpen={rare.some((key) => key in node.data)}>
          <SchemaForm {...form} only={rare} />
        </Disclosure>
      )}
    </>
  );
}

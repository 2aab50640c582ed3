import { useServices } from "../api/queries";
import type { Problem } from "../api/types";
import type { OpenFile } from "../document/OpenFile";
import { problemsAt, SchemaForm } from "../form/SchemaForm";
import { getIn, isFields, setIn, type Path } from "../json";
import { Section } from "../ui/Page";
import { Disclosure, Prose } from "../ui/text";
import { Approval } from "./Approval";
import { Bindings } from "./Bindings";
import { CodeMode } from "./CodeMode";
import { AGENT, MEMORY } from "./schemas";

const CONTROLS = { tools: Bindings, require_tool_approval: Approval, code_mode: CodeMode };
const SAMPLING = ["temperature", "top_p", "max_tokens"];

/** Several fields may stand in more than one place. An edit goes where the file has it, or else to the first. */
function placeOf(file: unknown, key: string): Path {
  const at = isFields(getIn(file, ["definition"])) ? ["definition"] : [];
  const places: Path[] = [[...at, key]];
  if (key in MEMORY.properties) places.unshift([...at, "memory_config", key]);
  if (SAMPLING.includes(key)) places.push([...at, "parameters", key]);
  if (key === "description") places.push([key], ["meta", key]);
  return places.find((path) => getIn(file, path) !== undefined) ?? places[0] ?? [];
}

export function AgentForm({ file, problems }: { file: OpenFile; problems: Problem[] }) {
  const { value } = file.draft;
  const services = useServices().data;
  const { provider, model } = AGENT.properties;
  const properties = {
    ...AGENT.properties,
    ...MEMORY.properties,
    provider: { ...provider, default: services?.default_provider },
    model: { ...model, default: getIn(value, placeOf(value, "provider")) ? undefined : services?.default_model },
  };
  const form = (...keys: string[]) => (
    <SchemaForm
      schema={{ properties }}
      only={keys}
      controls={CONTROLS}
      value={Object.fromEntries(keys.map((key) => [key, getIn(value, placeOf(value, key))]))}
      problems={keys.flatMap((key) =>
        problemsAt(problems, `/${placeOf(value, key).join("/")}`).map((problem) => ({
          ...problem,
          pointer: `/${key}`,
        })),
      )}
      onChange={(fields, key) => file.edit((current) => setIn(current, placeOf(current, key), fields[key]), key)}
    />
  );
  return (
    <div className="scroll">
      <Section title="Prompt">{form("description", "instructions")}</Section>
      <Section title="Model">
        <div className="columns">{form("provider", "model")}</div>
        <Disclosure summary="Sampling, key and structured answer">
          <div className="columns">{form("temperature", "top_p", "api_key", "output_class")}</div>
          {form("output_schema")}
        </Disclosure>
        <Disclosure summary="Reasoning, fallback and provider options">
          {form("reasoning", "publish_reasoning", "fallback", "provider_options")}
        </Disclosure>
      </Section>
      <Section title="Tools and approval">
        {form("tools", "mcp_bindings", "require_tool_approval", "tool_choice")}
      </Section>
      <Section title="Programs">{form("code_mode", "find_tools")}</Section>
      <Section title="Limits">
        <div className="columns">{form("tool_max_runs", "max_tokens")}</div>
        {form("parallel_tool_calls")}
      </Section>
      <Section title="Memory">
        <div className="columns">{form("driver", "context_window")}</div>
        {form("shared_history", "summarization_enabled")}
        <Disclosure summary="How to summarize">
          <div className="columns">{form("summarizer_provider", "summarizer_model", "summarization_threshold")}</div>
        </Disclosure>
      </Section>
      <Section title="Budgets">
        <div className="columns">{form("budget_tool_results", "budget_rag", "budget_state")}</div>
        <p className="muted">
          <Prose text="What a whole run may spend is `max_tokens` and `max_cost` under `[limits]` in `tenon.toml`." />
        </p>
      </Section>
    </div>
  );
}

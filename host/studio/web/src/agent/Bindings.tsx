/** An agent's `tools`: refs, each perhaps with filters and fixed arguments. */
import { useTools } from "../api/queries";
import { Choice, type ControlProps } from "../form/controls";
import { findTool, refOf, useNames } from "../form/references";
import { SchemaForm } from "../form/SchemaForm";
import { fieldsOf, isFields, listOf, textOf, unlessEmpty, type Fields } from "../json";
import { IconButton } from "../ui/Button";
import { Icon } from "../ui/Icon";
import { Badge } from "../ui/Notice";
import { Disclosure } from "../ui/text";

const refIn = (binding: unknown) => textOf(isFields(binding) ? binding.ref : binding);

/** Every ref that can be bound: single tools, then whole toolkits, plugins, APIs and servers, then agents and workflows. */
function useRefs(): string[] {
  const tools = useTools().data ?? [];
  const prefixed = (prefix: string, names: string[]) => names.map((name) => `${prefix}:${name}`);
  const kits = tools.flatMap(({ name }) => /^toolkit:([^:]+):/.exec(name)?.[1] ?? /^([^/]+)\//.exec(name)?.[1] ?? []);
  const apis = tools.flatMap(({ name }) => /^api:[^:]+/.exec(name)?.[0] ?? []);
  return [
    ...tools.filter(({ origin }) => origin !== "built_in").map(refOf),
    ...prefixed("toolkit", [...new Set(kits)]),
    ...new Set(apis),
    ...prefixed("mcp", useNames("mcp_server")),
    ...prefixed("agent", useNames("agent")),
    ...prefixed("workflow", useNames("workflow")),
  ];
}

export function Bindings({ id, value, onChange }: ControlProps) {
  const bindings = listOf(value);
  const free = useRefs().filter((ref) => !bindings.some((binding) => refIn(binding) === ref));
  return (
    <div className="items">
      {bindings.map((binding, index) => (
        <div key={index} className="item" data-boxed>
          <Binding binding={binding} onChange={(next) => onChange(bindings.with(index, next))} />
          <IconButton
            icon="x"
            label={`Remove ${refIn(binding)}`}
            onClick={() => onChange(unlessEmpty(bindings.toSpliced(index, 1)))}
          />
        </div>
      ))}
      <Choice
        id={id}
        isAction
        placeholder="Add a tool…"
        choices={free}
        value={undefined}
        onChange={(ref) => ref && onChange([...bindings, ref])}
      />
    </div>
  );
}

function Binding({ binding, onChange }: { binding: unknown; onChange: (binding: unknown) => void }) {
  const [ref, tools] = [refIn(binding), useTools().data];
  const tool = findTool(tools, ref);
  const prefixes = [`${ref}:`, `${ref.replace(/^toolkit:/, "")}/`];
  const members = (tools ?? []).flatMap(({ name }) =>
    prefixes.flatMap((prefix) => (name.startsWith(prefix) ? name.slice(prefix.length) : [])),
  );
  const names = { type: "array", items: members.length > 0 ? { enum: members } : { type: "string" } };
  const isSet = members.length > 0 || /^(toolkit|mcp|api):[^:]+$/.test(ref);
  const properties = {
    ref: { type: "string" },
    ...(isSet && { only: { ...names, title: "Only these tools" }, exclude: { ...names, title: "Leave out" } }),
    parameters: {
      type: "object",
      title: "Fixed arguments",
      description: "The model neither sees nor sets these",
      properties: fieldsOf(tool?.input_schema).properties,
    },
  };
  const fields: Fields = isFields(binding) ? binding : { ref };
  const summary = (
    <>
      <Icon name={isSet ? "boxes" : "wrench"} />
      <strong className="clip">{ref}</strong>
      <small className="grow clip">{tool?.description}</small>
      {!!(fields.only ?? fields.exclude) && <Badge>filtered</Badge>}
      {tool?.require_approval && <Badge tone="warning">approval</Badge>}
    </>
  );
  return (
    <Disclosure summary={summary}>
      <SchemaForm
        schema={{ properties }}
        value={fields}
        onChange={(next) => onChange(Object.keys(next).some((key) => key !== "ref") ? next : textOf(next.ref))}
      />
    </Disclosure>
  );
}

import { useState } from "react";
import type { Problem } from "../api/types";
import { link } from "../app/route";
import { Code } from "../code/Code";
import { CommittedInput, TypoNote, useJsonText } from "../form/controls";
import { Field } from "../form/Field";
import { problemsAt, SchemaForm } from "../form/SchemaForm";
import { fieldsOf, listOf, setIn, textOf, unlessEmpty, type Fields } from "../json";
import { isTypo } from "../typos";
import { IconButton } from "../ui/Button";
import { Tile } from "../ui/Icon";
import { Section } from "../ui/Page";
import { ProblemList } from "../ui/ProblemList";
import { Tabs } from "../ui/Tabs";
import { Disclosure, Prose, Value } from "../ui/text";
import { toast } from "../ui/toast";
import { Connections } from "./Connections";
import { categoryOf, iconOf } from "./drawn";
import { renameNode, setListedHandles, setToolMode } from "./edits";
import { idOf, isInToolMode, isNote, mayExpire, whyNotHandle, type GraphNode } from "./graph";
import { NodeForm } from "./NodeForm";
import type { Board } from "./useBoard";

const SETTINGS = {
  title: { type: "string", description: "Shown in place of the id" },
  retry: { title: "Retries", description: 'A number, or `{"max_attempts": 3, "backoff_ms": 200}`' },
  timeout_ms: { type: "integer", title: "Time limit, in ms" },
  approval_timeout_ms: {
    type: "integer",
    title: "Time for an approval, in ms",
    description: "An approval that expires is refused, and the node leaves by `timeout`",
  },
  checkpoint: { type: "boolean", description: "Reuses its change when a run meets the same state again" },
};
const DEADLINE = {
  timeout_ms: {
    type: "integer",
    title: "Deadline, in ms",
    description: "After this long the node leaves by `timeout`. A day is 86400000",
  },
};

interface Props {
  board: Board;
  node: GraphNode;
  problems: Problem[];
  /** What it wrote in the last run. */
  changes?: Fields;
}

export function Inspector({ board, node, problems, changes }: Props) {
  const [chosen, setView] = useState<"Form" | "JSON">(isTypo(node.data) ? "JSON" : "Form");
  // A form cannot show text that is not JSON.
  const view = isTypo(node.data) ? "JSON" : chosen;
  const { file, graph } = board;
  const type = board.types.get(node.type);
  const change = (key: string, value: unknown, topic = key) =>
    file.edit((current) => setIn(current, [...node.path, key], value), `${node.id} ${topic}`);
  const changeData = (data: Fields, key: string) => {
    if (key !== type?.handles_from) return change("data", unlessEmpty(data), key);
    const [old, next] = [listOf(node.data[key]).map(idOf), listOf(data[key]).map(idOf)];
    const renamed = next.length === old.length && next.find((name, index) => name !== old[index]);
    const refusal = renamed && whyNotHandle(renamed, old);
    if (refusal) toast(refusal, "error");
    else file.edit((current) => setListedHandles(current, node.id, key, data), `${node.id} ${key}`);
  };
  const waits = type?.origin === "built_in" && (node.type === "human" || node.type === "wait");
  const settings = Object.keys(SETTINGS).filter((key) =>
    key === "approval_timeout_ms" ? (mayExpire(type) && !waits) || key in node.written : !waits || key !== "timeout_ms",
  );
  const settingsForm = (properties: Fields, only: string[]) => (
    <SchemaForm
      schema={{ properties }}
      only={only}
      value={node.written}
      onChange={(written, key) => change(key, written[key])}
    />
  );
  const rename = (id: string) => {
    if (graph.byId.has(id)) return toast(`Another node has the id \`${id}\``, "error");
    file.edit((current) => renameNode(current, node.id, id));
    board.select(new Set([id]));
  };
  const inData = problemsAt(problems, `/${node.path.join("/")}/data`);
  const fields = Object.keys(fieldsOf(fieldsOf(type?.config_schema).properties));
  const atNoField = problems.filter(
    ({ pointer }) => view === "JSON" || !fields.some((key) => `${pointer}/`.includes(`/data/${key}/`)),
  );

  return (
    <div className="scroll">
      <div className="section stack">
        <header className="row">
          <Tile icon={iconOf(type)} category={categoryOf(type)} />
          <h2 className="grow clip">
            {type?.origin === "project" ? (
              <a href={link("nodes", type.name)}>{type.label}</a>
            ) : (
              (type?.label ?? node.type)
            )}
          </h2>
          <Tabs label="Inspector" isSwitch tabs={["Form", "JSON"] as const} value={view} onChange={setView} />
          <IconButton icon="trash" label="Delete the node" onClick={() => board.remove([node.id])} />
        </header>
        {type?.description && (
          <p className="muted">
            <Prose text={type.description} />
          </p>
        )}
        {changes && <Value label="In the last run it wrote" value={changes} />}
        <ProblemList problems={atNoField} placeOf={() => ""} />
        {view === "JSON" ? (
          <DataAsJson data={node.data} onChange={(data) => change("data", data)} />
        ) : isNote(node) ? (
          <Field label="Text">
            {(id) => (
              <textarea
                id={id}
                data-tall
                value={textOf(node.data.text)}
                onChange={({ target }) => change("data", { ...node.data, text: target.value })}
              />
            )}
          </Field>
        ) : (
          <>
            {(type?.toolable || isInToolMode(node)) && (
              <Tabs
                label="Mode"
                isSwitch
                tabs={["Step", "Tool Mode"]}
                value={isInToolMode(node) ? "Tool Mode" : "Step"}
                onChange={(mode) => file.edit((current) => setToolMode(current, node.id, mode === "Tool Mode"))}
              />
            )}
            <Field label="Id">{(id) => <CommittedInput id={id} value={node.id} onChange={rename} />}</Field>
            <NodeForm node={node} type={type} problems={inData} onChange={changeData} />
            {waits && !("timeout_ms" in node.data) && settingsForm(DEADLINE, ["timeout_ms"])}
          </>
        )}
      </div>
      {!isNote(node) && <Connections board={board} node={node} />}
      {!isNote(node) && (
        <Section title="Any node">
          <Disclosure summary="Title, retries and time limit" isOpen={settings.some((key) => key in node.written)}>
            {settingsForm(SETTINGS, settings)}
          </Disclosure>
        </Section>
      )}
    </div>
  );
}

function DataAsJson({ data, onChange }: { data: Fields; onChange: (data: unknown) => void }) {
  const { text, type } = useJsonText(data, onChange);
  return (
    <>
      <div className="boxed-code">
        <Code label="The node’s data" language="json" value={text} onChange={type} />
      </div>
      <TypoNote value={data} />
    </>
  );
}

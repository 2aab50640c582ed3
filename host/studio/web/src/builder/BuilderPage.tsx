/** The editor of a tool or a custom node. */
import { useState } from "react";
import { GuestAccess } from "../access/GuestAccess";
import { useLanguages } from "../api/queries";
import type { Kind } from "../api/types";
import { Code } from "../code/Code";
import { FileFrame, saveAll } from "../document/FileFrame";
import type { OpenFile } from "../document/OpenFile";
import { useFile } from "../document/useFile";
import { Choice } from "../form/controls";
import { asJsonSchema } from "../form/schema";
import { SchemaEditor } from "../form/SchemaEditor";
import { problemsAt, SchemaForm } from "../form/SchemaForm";
import { fieldsOf, getIn, setIn, textOf } from "../json";
import { Button } from "../ui/Button";
import { useShortcut } from "../ui/keys";
import { ErrorNotice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { ProblemList } from "../ui/ProblemList";
import { Loaded } from "../ui/states";
import { Tabs } from "../ui/Tabs";
import { Prose } from "../ui/text";
import { bodyPath, isStudioTool, languageOf } from "./body";
import { WITHOUT_CODE } from "./schemas";
import { Settings } from "./Settings";
import { TestCall } from "./TestCall";
import { useBodyProblems } from "./useBodyProblems";
import { useTrial } from "./useTrial";

const PANELS = ["Test", "Schema", "Settings", "Access"] as const;
const HOST = [
  "context.get",
  "context.run_id",
  "context.idempotency_key",
  "kv.get",
  "kv.set",
  "kv.delete",
  "kv.swap",
  "kv.keys",
  "host.ask",
  "host.model",
  "host.tool",
];
const RAG_INPUT = { properties: { query: { type: "string" } } };

const ROLES = {
  tool: {
    key: "input_schema",
    argument: "input",
    title: "Input",
    words: HOST,
    about: "Gets `input`, and returns any JSON value",
  },
  node: {
    key: "config_schema",
    argument: "data",
    title: "Data",
    words: [...HOST, "state.get", "state.set", "state.has", "host.branch"],
    about: "Gets `data` and `state`, and returns a handle",
  },
};

export default function BuilderPage({ kind, name }: { kind: Kind; name: string }) {
  return <Loaded query={useFile({ kind, name })}>{(file) => <Editor file={file} />}</Loaded>;
}

function Editor({ file }: { file: OpenFile }) {
  const value = file.draft.value ?? {};
  const role = ROLES[file.address.kind === "nodes" ? "node" : "tool"];
  const config = WITHOUT_CODE.get(value.type);
  const { data: source, error: sourceError } = useFile({ ...file.address, isSource: true }, value.source !== undefined);
  const inline = textOf(getIn(value, bodyPath(value)));
  const body = config ? undefined : value.source === undefined ? inline : source?.draft.text;
  const { all, inBody, others } = useBodyProblems(file, source, body);
  const trial = useTrial(file.address, () => saveAll(source, file));
  const [panel, setPanel] = useState<(typeof PANELS)[number]>("Test");
  const [goal, setGoal] = useState<{ line: number }>();

  const set = (key: string) => (next: unknown) => file.edit((current) => setIn(current, [key], next), key);
  const setBody = (next: string) => file.edit((current) => setIn(current, bodyPath(value), next), "body");
  const test = () => {
    setPanel("Test");
    trial.call.mutate();
  };
  useShortcut("mod+enter", test);
  const languages = useLanguages();
  const named = (name: unknown) => languages.find(({ names }) => names.includes(textOf(name).toLowerCase()));
  const language = named(languageOf(value))?.names[0] ?? "js";
  const fields = Object.keys(fieldsOf(asJsonSchema(value[role.key]).properties));
  const isScript = language === "js" || language === "ts";

  const side = (
    <aside className="side wide" aria-label="Panel">
      <Tabs label="Panel" tabs={PANELS} value={panel} onChange={setPanel} />
      {panel === "Test" && <TestCall schema={value.type === "rag" ? RAG_INPUT : value[role.key]} trial={trial} />}
      {panel === "Schema" && (
        <div className="scroll">
          <SchemaEditor
            title={role.title}
            hint={`What \`${role.argument}\` must be. Forms for it are made from this.`}
            value={value[role.key]}
            onChange={set(role.key)}
          />
        </div>
      )}
      {panel === "Settings" && <Settings file={file} problems={others} hasBody={!config} />}
      {panel === "Access" && (
        <div className="scroll">
          <GuestAccess kind={file.address.kind === "nodes" ? "nodes" : "tools"} name={file.address.name} />
        </div>
      )}
    </aside>
  );
  return (
    <FileFrame
      file={file}
      source={source}
      problems={all}
      view={config ? "Form" : "Code"}
      side={side}
      action={
        <Button icon="play" look="primary" shortcut="mod+enter" onClick={test}>
          Test
        </Button>
      }
    >
      <div className="pane">
        {config ? (
          <div className="scroll">
            <Section title={value.type === "rag" ? "Knowledge search" : "Webhook"}>
              <SchemaForm
                schema={config}
                value={value.config}
                problems={problemsAt(others, "/config")}
                onChange={set("config")}
              />
            </Section>
          </div>
        ) : (
          <div className="toolbar">
            <Choice
              label="Language"
              choices={isStudioTool(value) ? [language] : languages.map(({ names }) => names[0])}
              nameOf={(name) => named(name)?.label ?? textOf(name)}
              value={language}
              onChange={set("language")}
            />
            <small className="grow clip">
              <Prose text={source ? `${role.about}. Kept in \`${source.state.get().base.file}\`` : role.about} />
            </small>
          </div>
        )}
        {!config && !source && <ErrorNotice error={sourceError} />}
        {body !== undefined && (
          <Code
            label="Body"
            language={language}
            value={body}
            onChange={source?.type ?? setBody}
            problems={inBody}
            goal={goal}
            words={isScript ? [...fields.map((field) => `${role.argument}.${field}`), ...role.words] : undefined}
          />
        )}
        <div className="tray">
          <ProblemList
            problems={inBody}
            placeOf={({ line }) => `Line ${line}`}
            onOpen={({ line }) => setGoal({ line })}
          />
          <ProblemList problems={others} />
        </div>
      </div>
    </FileFrame>
  );
}

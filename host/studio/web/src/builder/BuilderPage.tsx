/** The editor of a tool or a custom node. */
import { useState } from "react";
import { GuestAccess } from "../access/GuestAccess";
import type { Kind, Problem } from "../api/types";
import { FileFrame } from "../document/FileFrame";
import { saveAll } from "../document/FileToolbar";
import type { OpenFile } from "../document/OpenFile";
import { useFile } from "../document/useFile";
import { SchemaEditor } from "../form/SchemaEditor";
import { problemsAt, SchemaForm } from "../form/SchemaForm";
import { getIn, setIn, textOf } from "../json";
import { Button } from "../ui/Button";
import { useShortcut } from "../ui/keys";
import { Section } from "../ui/Page";
import { revealPanel } from "../ui/phone";
import { ProblemList, sentenceOf } from "../ui/ProblemList";
import { Loaded } from "../ui/states";
import { Tabs } from "../ui/Tabs";
import { bodyPath } from "./body";
import { CodePane } from "./CodePane";
import { bodyLines, failureInBody } from "./places";
import { WITHOUT_CODE } from "./schemas";
import { Settings } from "./Settings";
import { TestCall } from "./TestCall";
import { useBodyProblems } from "./useBodyProblems";
import { useModules } from "./useModules";
import { useTrial } from "./useTrial";
import { ROLES } from "./words";

const PANELS = ["Test", "Schema", "Settings", "Access"] as const;
const RAG_INPUT = { properties: { query: { type: "string" } } };

export default function BuilderPage({ kind, name }: { kind: Kind; name: string }) {
  return <Loaded query={useFile({ kind, name })}>{(file) => <Editor file={file} />}</Loaded>;
}

function locate(failure: string, file: OpenFile, source?: OpenFile) {
  if (source) return failureInBody(failure, source.state.get().base.file, 0);
  const { base } = file.state.get();
  const lines = bodyLines(base.text, bodyPath(file.draft.value ?? {}));
  return failureInBody(failure, base.file, lines?.isBlock ? lines.first : undefined);
}

function Editor({ file }: { file: OpenFile }) {
  const value = file.draft.value ?? {};
  const isNode = file.address.kind === "nodes";
  const role = ROLES[isNode ? "node" : "tool"];
  const config = WITHOUT_CODE.get(value.type);
  const { data: source, error: sourceError } = useFile({ ...file.address, isSource: true }, value.source !== undefined);
  const inline = textOf(getIn(value, bodyPath(value)));
  const body = config ? undefined : value.source === undefined ? inline : source?.draft.text;
  const { all, inBody, others } = useBodyProblems(file, source, body);
  const modules = useModules(file.address, source?.state.get().base.file);
  const schema = value.type === "rag" ? RAG_INPUT : value[role.key];
  const trial = useTrial(file.address, {
    schema,
    save: () => saveAll(...modules.files, source, file),
    locate: (failure) => locate(failure, file, source),
  });
  const [panel, setPanel] = useState<(typeof PANELS)[number]>("Test");

  const set = (key: string) => (next: unknown) => file.edit((current) => setIn(current, [key], next), key);
  const openPanel = (name: typeof panel) => {
    setPanel(name);
    revealPanel();
  };
  const offerAccess = (problem: Problem) =>
    sentenceOf(problem).includes("[grants.") && <Button onClick={() => openPanel("Access")}>Open Access</Button>;
  const otherProblems = <ProblemList problems={others} actionOf={offerAccess} />;
  const test = () => {
    openPanel("Test");
    trial.call.mutate();
  };
  useShortcut("mod+enter", test);

  const side = (
    <aside className="side wide" aria-label="Panel">
      <Tabs label="Panel" tabs={PANELS} value={panel} onChange={setPanel} />
      {panel === "Test" && <TestCall schema={schema} trial={trial} />}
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
          <GuestAccess
            kind={isNode ? "nodes" : "tools"}
            name={file.address.name}
            onSave={file.isDirty ? () => void saveAll(...modules.files, source, file) : undefined}
          />
        </div>
      )}
    </aside>
  );
  return (
    <FileFrame
      file={file}
      source={source}
      modules={modules.files}
      problems={all}
      view={config ? "Form" : "Code"}
      side={
        <>
          {side}
          {modules.loaders}
        </>
      }
      action={
        <Button icon="play" look="primary" shortcut="mod+enter" onClick={test}>
          Test
        </Button>
      }
    >
      {config ? (
        <div className="pane">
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
          <div className="tray">{otherProblems}</div>
        </div>
      ) : (
        <CodePane
          file={file}
          source={source}
          error={sourceError}
          body={body}
          role={role}
          modules={modules}
          inBody={trial.failure ? [trial.failure, ...inBody] : inBody}
          others={otherProblems}
          onEdit={trial.forgetFailure}
        />
      )}
    </FileFrame>
  );
}

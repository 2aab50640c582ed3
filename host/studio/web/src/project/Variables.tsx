import { useState } from "react";
import { api } from "../api/client";
import { refreshProject, useVariables } from "../api/queries";
import type { Variable } from "../api/types";
import { Choice, TextInput } from "../form/controls";
import { Field } from "../form/Field";
import { RecentChanges } from "../refactor/RecentChanges";
import { RefactorDialog } from "../refactor/RefactorDialog";
import { Button, IconButton } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Badge } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { VariableNameInput } from "./VariableNameInput";

const KINDS = { credential: "Credential", generic: "Plain text" };

export function Variables() {
  const variables = useVariables();
  const [editing, setEditing] = useState<{ old?: Variable }>();
  const [changing, setChanging] = useState<{ action: "rename" | "delete"; name: string }>();
  const add = (
    <Button icon="plus" look="primary" onClick={() => setEditing({})}>
      New variable
    </Button>
  );
  return (
    <Page
      title="Variables"
      about="Written as `{{var.NAME}}`. A credential is never shown again, and never reaches a prompt or a guest."
      actions={!!variables.data?.length && add}
    >
      <Loaded query={variables}>
        {(all) =>
          all.length > 0 ? (
            <table className="card variables">
              <thead>
                <tr>
                  <th>Name</th>
                  <th className="w-m">Kind</th>
                  <th>Value</th>
                  <th className="variable-actions" aria-label="Actions" />
                </tr>
              </thead>
              <tbody>
                {all.map((variable) => (
                  <tr key={variable.name}>
                    <td className="mono">{variable.name}</td>
                    <td>
                      <Badge icon={variable.kind === "credential" ? "lock" : "type"}>{KINDS[variable.kind]}</Badge>
                    </td>
                    <td className="muted">{variable.value ?? "••••••••"}</td>
                    <td className="actions">
                      <IconButton
                        icon="pencil"
                        label={`Change ${variable.name}`}
                        onClick={() => setEditing({ old: variable })}
                      />
                      <IconButton
                        icon="text-cursor-input"
                        label={`Rename ${variable.name}`}
                        onClick={() => setChanging({ action: "rename", name: variable.name })}
                      />
                      <IconButton
                        icon="trash"
                        label={`Delete ${variable.name}`}
                        onClick={() => setChanging({ action: "delete", name: variable.name })}
                      />
                    </td>
                  </tr>
                ))}
              </tbody>
            </table>
          ) : (
            <Empty icon="key-round" title="No variables yet" actions={add}>
              Store your provider’s key first, such as <code>OPENAI_API_KEY</code>.
            </Empty>
          )
        }
      </Loaded>
      <RecentChanges kind="variables" />
      {editing && <EditVariable old={editing.old} taken={variables.data ?? []} onClose={() => setEditing(undefined)} />}
      {changing && (
        <RefactorDialog refactoring={{ ...changing, kind: "variables" }} onClose={() => setChanging(undefined)} />
      )}
    </Page>
  );
}

function EditVariable({ old, taken, onClose }: { old?: Variable; taken: Variable[]; onClose: () => void }) {
  const [name = "", setName] = useState(old?.name);
  const [kind = "credential", setKind] = useState(old?.kind);
  const [value = "", setValue] = useState(old?.value);
  const save = async () => {
    if (!name) throw new Error("give it a name");
    if (!old && taken.some((other) => other.name === name))
      throw new Error(`\`${name}\` exists; change it in the list`);
    await api.PUT("/api/variables/{name}", { params: { path: { name } }, body: { kind, value } });
    await refreshProject();
  };
  return (
    <FormDialog title={old ? `Change ${old.name}` : "New variable"} action="Store" onSubmit={save} onClose={onClose}>
      {!old && (
        <Field label="Name" help="Capitals, digits and `_`">
          {(id) => <VariableNameInput id={id} value={name} onChange={setName} />}
        </Field>
      )}
      <Field label="Kind">
        {(id) => (
          <Choice<Variable["kind"]>
            id={id}
            choices={["credential", "generic"]}
            nameOf={(key) => KINDS[key]}
            value={kind}
            onChange={setKind}
          />
        )}
      </Field>
      <Field label="Value">
        {(id) =>
          kind === "credential" ? (
            <input
              id={id}
              type="password"
              autoComplete="new-password"
              required
              value={value}
              onChange={(event) => setValue(event.target.value)}
            />
          ) : (
            <TextInput id={id} value={value} onChange={setValue} />
          )
        }
      </Field>
    </FormDialog>
  );
}

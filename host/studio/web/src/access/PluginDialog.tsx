/** Installs or updates a plugin: fetch it, choose what it may do, and review the change. */
import { useState } from "react";
import { link } from "../app/route";
import { Choice, NameInput } from "../form/controls";
import { Field } from "../form/Field";
import { FormDialog } from "../ui/Dialog";
import { Notice } from "../ui/Notice";
import { ChangeDialog } from "./ChangeDialog";
import { NeedChoices } from "./NeedChoices";
import { previewOf, useSection, type Change, type PluginOffer } from "./tables";

/** `installed` names the plugin to update. */
export function PluginDialog({ installed, onClose }: { installed?: string; onClose: () => void }) {
  const [source, setSource] = useState<string>();
  const [name, setName] = useState<string>();
  const [signer, setSigner] = useState<string>();
  const [offer, setOffer] = useState<PluginOffer>();
  const [needs, setNeeds] = useState<string[]>([]);
  const signers = Object.keys(useSection("signers"));
  const change = (): Change => {
    if (installed) return { update_plugin: { name: installed, source: source?.trim(), needs } };
    if (!source) throw new Error("give the plugin's source");
    return { add_plugin: { source: source.trim(), name, signer, needs } };
  };
  const action = installed ? "Update" : "Install";
  if (offer) {
    return (
      <ChangeDialog title={`${action} ${offer.report.name}`} action={action} change={change} onClose={onClose}>
        <Summary offer={offer} />
        {offer.questions.length > 0 && <NeedChoices needs={offer.questions} chosen={needs} onChange={setNeeds} />}
      </ChangeDialog>
    );
  }
  return (
    <FormDialog
      title={installed ? `Update ${installed}` : "Install a plugin"}
      action="Fetch"
      staysOpen
      onSubmit={async () => setOffer((await previewOf(change())).plugin)}
      onClose={onClose}
    >
      <Field
        label="Source"
        isRequired={!installed}
        help="`oci://REGISTRY/NAME:TAG`, an `https://` address, or a file in the project."
      >
        {(id) => (
          <NameInput id={id} placeholder={installed && "The same as before"} value={source} onChange={setSource} />
        )}
      </Field>
      {!installed && (
        <Field label="Name">
          {(id) => <NameInput id={id} placeholder="Its own" value={name} onChange={setName} />}
        </Field>
      )}
      {!installed && signers.length > 0 && (
        <Field label="Must be signed by">
          {(id) => <Choice id={id} choices={signers} placeholder="Nobody" value={signer} onChange={setSigner} />}
        </Field>
      )}
    </FormDialog>
  );
}

function Summary({ offer: { report, changes, questions } }: { offer: PluginOffer }) {
  const { version, description, signature, tools, nodes, notes } = report;
  const members = [...tools, ...nodes].map(({ name }) => name);
  return (
    <>
      {signature.status === "verified" ? (
        <Notice tone="success">Signed by {signature.key}</Notice>
      ) : (
        <Notice tone="warning">
          {signature.status === "unsigned" ? (
            "It is not signed."
          ) : (
            <>
              It is signed by the key <code>{signature.key}</code>, which is not among your{" "}
              <a href={link("settings", "signers")}>signers</a>, so the signature is unchecked.
            </>
          )}
        </Notice>
      )}
      {description && <p className="prose muted">Its author says: {description}</p>}
      <p className="prose">
        {version ? `Version ${version}` : "It"} offers {members.join(", ") || "nothing"}.
        {questions.length === 0 && " It asks for nothing new."}
      </p>
      {[...changes, ...notes].map((line, index) => (
        <small key={index} className="prose">
          {line}
        </small>
      ))}
    </>
  );
}

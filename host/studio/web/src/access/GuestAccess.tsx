import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import { link } from "../app/route";
import { capitalized } from "../format";
import { Button } from "../ui/Button";
import { Badge, ErrorNotice, Notice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Loading } from "../ui/states";
import { Prose } from "../ui/text";
import { ChangeDialog } from "./ChangeDialog";
import { GrantDialog } from "./GrantDialog";
import { GrantList } from "./GrantList";
import { NeedChoices } from "./NeedChoices";
import type { GuestKind, Need } from "./tables";

interface Guest {
  kind: GuestKind;
  name: string;
}

interface Props extends Guest {
  /** Is given while the definition has unsaved edits, whose needs cannot be granted yet. */
  onSave?: () => void;
}

/** What a tool, a custom node or a plugin needs, and what it has been granted. */
export function GuestAccess({ kind, name, onSave }: Props) {
  const [dialog, setDialog] = useState<"needs" | "grant">();
  const { data, error } = useQuery({
    queryKey: ["project", "access", kind, name],
    queryFn: () => bodyOf(api.GET("/api/{kind}/{name}/access", { params: { path: { kind, name } } })),
  });
  if (!data) return error ? <ErrorNotice error={error} /> : <Loading />;
  const { needs, grant, missing_keys: missingKeys, problems } = data;
  const [unmet, close] = [needs.filter(({ granted }) => !granted), () => setDialog(undefined)];
  return (
    <>
      <Section title="Needs">
        <ErrorNotice error={error ?? problems.join("\n")} />
        {onSave && (
          <Notice tone="info" action={<Button onClick={onSave}>Save now</Button>}>
            Only the saved file’s needs are shown. Save your edits to see and grant any new ones.
          </Notice>
        )}
        {!onSave && needs.length + problems.length === 0 && (
          <p className="muted">It declares none.{kind !== "plugins" && " A test call shows what it is denied."}</p>
        )}
        {needs.length > 0 && (
          <ul className="entries">
            {needs.map(({ id, description, granted }) => (
              <li key={id} className="row">
                <span className="grow">
                  <Prose text={capitalized(description)} />
                </span>
                <Badge tone={granted ? "success" : "warning"}>{granted ? "Granted" : "Not granted"}</Badge>
              </li>
            ))}
          </ul>
        )}
        {unmet[0] && (
          <Notice tone="warning" action={<Button onClick={() => setDialog("needs")}>Grant its needs</Button>}>
            <Prose text={`It still needs to ${unmet[0].description}${unmet[1] ? ", and more" : ""}.`} />
          </Notice>
        )}
      </Section>
      <Section
        title="Is granted"
        action={
          <Button icon="plus" onClick={() => setDialog("grant")}>
            Grant access
          </Button>
        }
      >
        <GrantList name={name} grant={grant} />
        {missingKeys.map((key) => (
          <Notice key={key} tone="warning">
            The key <code>{key}</code> is not stored. Store it in <a href={link("variables")}>Variables</a>.
          </Notice>
        ))}
      </Section>
      {dialog === "needs" && <NeedsDialog kind={kind} name={name} needs={unmet} onClose={close} />}
      {dialog === "grant" && <GrantDialog name={name} onClose={close} />}
    </>
  );
}

function NeedsDialog({ kind, name, needs, onClose }: Guest & { needs: Need[]; onClose: () => void }) {
  // A plugin's open needs were declined when it was installed.
  const [chosen, setChosen] = useState(kind === "plugins" ? [] : needs.map(({ id }) => id));
  const change = () => {
    if (chosen.length === 0) throw new Error("choose what to grant");
    return { grant_needs: { kind, name, needs: chosen } };
  };
  return (
    <ChangeDialog title={`Grant to ${name}`} action="Grant" change={change} onClose={onClose}>
      <NeedChoices needs={needs} chosen={chosen} onChange={setChosen} />
    </ChangeDialog>
  );
}

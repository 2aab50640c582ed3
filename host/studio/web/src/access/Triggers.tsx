import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import { go, link } from "../app/route";
import { JsonInput } from "../form/controls";
import { Field } from "../form/Field";
import { moment } from "../format";
import { fieldsOf } from "../json";
import { StatusBadge } from "../runs/StatusBadge";
import { Button, IconButton } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Tile } from "../ui/Icon";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { ChangeDialog } from "./ChangeDialog";
import { TableDialog } from "./TableDialog";
import { useSection, useSettings, type Trigger } from "./tables";

export function Triggers() {
  const [isAdding, setAdding] = useState(false);
  const tables = useSection("triggers");
  // Under `runs`, it is read again as runs change and as time passes.
  const triggers = useQuery({
    queryKey: ["runs", "triggers", tables],
    queryFn: () => bodyOf(api.GET("/api/triggers")),
    placeholderData: (previous) => previous,
    enabled: !useSettings().isPending,
  });
  const add = (
    <Button icon="plus" look="primary" onClick={() => setAdding(true)}>
      New trigger
    </Button>
  );
  return (
    <Page
      title="Triggers"
      about="`tenon serve` fires these. The studio fires one only when you ask."
      actions={!!triggers.data?.length && add}
    >
      <Loaded query={triggers}>
        {(all) =>
          all.length > 0 ? (
            all.map((trigger) => <Card key={trigger.name} trigger={trigger} />)
          ) : (
            <Empty icon="alarm-clock" title="No triggers yet" actions={add}>
              Start a workflow on a schedule, on a webhook, or when another run stops.
            </Empty>
          )
        }
      </Loaded>
      {isAdding && <TableDialog section="triggers" onClose={() => setAdding(false)} />}
    </Page>
  );
}

function Card({ trigger: { name, workflow, when, next, recent_runs: runs } }: { trigger: Trigger }) {
  const [dialog, setDialog] = useState<"fire" | "change" | "remove">();
  const table = useSection("triggers")[name];
  const [close, isWebhook, sendsEvent] = [
    () => setDialog(undefined),
    when.startsWith("POST "),
    workflow.startsWith("event "),
  ];
  return (
    <article className="card padded stack" aria-label={name}>
      <header className="row">
        <Tile icon={isWebhook ? "webhook" : next.length > 0 ? "alarm-clock" : "activity"} />
        <h2 className="grow clip">{name}</h2>
        {!sendsEvent && (
          <Button icon="play" onClick={() => setDialog("fire")}>
            Fire now
          </Button>
        )}
        {!!table && <IconButton icon="pencil" label={`Change ${name}`} onClick={() => setDialog("change")} />}
        {!!table && <IconButton icon="trash" label={`Remove ${name}`} onClick={() => setDialog("remove")} />}
      </header>
      <p className="prose">
        <code>{when}</code>{" "}
        {sendsEvent ? (
          `sends the ${workflow}`
        ) : (
          <>
            runs <a href={link("workflows", workflow)}>{workflow}</a>
          </>
        )}
      </p>
      <div className="columns">
        {next.length > 0 && (
          <section aria-label="Next times">
            <h3>Next times, in your zone</h3>
            <ul className="entries">
              {next.map((time) => (
                <li key={time} className="row">
                  <time dateTime={time}>{moment(Date.parse(time))}</time>
                </li>
              ))}
            </ul>
          </section>
        )}
        {!sendsEvent && (
          <section aria-label={isWebhook ? "Deliveries" : "Last runs"}>
            <h3>{isWebhook ? "Deliveries" : "Last runs"}</h3>
            {runs.length === 0 && <p className="muted">None yet</p>}
            <ul className="entries">
              {runs.map(({ run_id: id, status, started_ms: started }) => (
                <li key={id} className="row">
                  <a className="grow" href={link("runs", id)}>
                    {moment(started)}
                  </a>
                  <StatusBadge status={status} />
                </li>
              ))}
            </ul>
          </section>
        )}
      </div>
      {dialog === "fire" && <Fire name={name} isWebhook={isWebhook} onClose={close} />}
      {dialog === "change" && <TableDialog section="triggers" name={name} onClose={close} />}
      {dialog === "remove" && (
        <ChangeDialog
          title={`Remove ${name}`}
          action="Remove"
          isDangerous
          change={() => ({ remove: { section: "triggers", name } })}
          onClose={close}
        />
      )}
    </article>
  );
}

function Fire({ name, isWebhook, onClose }: { name: string; isWebhook: boolean; onClose: () => void }) {
  const [sample, setSample] = useState<unknown>();
  const fire = async () => {
    const body = isWebhook ? { body: sample ?? {} } : fieldsOf(sample);
    const fired = await bodyOf(api.POST("/api/triggers/{name}/fire", { params: { path: { name } }, body }));
    go("runs", fired.run_id);
  };
  return (
    <FormDialog title={`Fire ${name}`} action="Fire" onSubmit={fire} onClose={onClose}>
      <p>The run is a real one, with its grants.</p>
      <Field
        label={isWebhook ? "Body" : "Fields of trigger"}
        help={isWebhook ? undefined : "These replace those of a sample."}
      >
        {(id) => <JsonInput id={id} value={sample} onChange={setSample} />}
      </Field>
    </FormDialog>
  );
}

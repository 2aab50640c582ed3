import { useState } from "react";
import { ChangeDialog } from "../access/ChangeDialog";
import { GuestAccess } from "../access/GuestAccess";
import { PluginDialog } from "../access/PluginDialog";
import { useSection } from "../access/tables";
import { usePlugins } from "../api/queries";
import type { Plugin } from "../api/types";
import { fieldsOf, textOf, type Fields } from "../json";
import { Button, IconButton } from "../ui/Button";
import { Tile } from "../ui/Icon";
import { Badge } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";

export function Plugins() {
  const [isAdding, setAdding] = useState(false);
  const [plugins, tables] = [usePlugins(), useSection("plugins")];
  // Those that do not load are only in the settings.
  const names = [...new Set([...Object.keys(tables), ...(plugins.data ?? []).map(({ name }) => name)])].sort();
  const add = (
    <Button icon="plus" look="primary" onClick={() => setAdding(true)}>
      Install a plugin
    </Button>
  );
  return (
    <Page title="Plugins" about="A plugin asks, and only you grant." actions={names.length > 0 && add}>
      <Loaded query={plugins}>
        {(loaded) =>
          names.length > 0 ? (
            names.map((name) => (
              <Card
                key={name}
                name={name}
                table={fieldsOf(tables[name])}
                plugin={loaded.find((it) => it.name === name)}
              />
            ))
          ) : (
            <Empty icon="puzzle" title="No plugins yet" actions={add}>
              Install one from a registry, an address or a file. Its nodes then appear in the palette, and its tools in
              every agent.
            </Empty>
          )
        }
      </Loaded>
      {isAdding && <PluginDialog onClose={() => setAdding(false)} />}
    </Page>
  );
}

function Card({ name, table, plugin }: { name: string; table: Fields; plugin?: Plugin }) {
  const [dialog, setDialog] = useState<"update" | "remove">();
  const [source, close] = [textOf(table.source ?? table.path), () => setDialog(undefined)];
  return (
    <article className="card padded stack" aria-label={name}>
      <header className="row settings-head">
        <Tile icon="puzzle" category="custom" />
        <h2 className="clip">{name}</h2>
        <small className="grow clip">{plugin?.version}</small>
        {!plugin ? (
          <Badge tone="error">Does not load</Badge>
        ) : (
          <Badge tone={plugin.unmet.length > 0 ? "warning" : "success"}>
            {plugin.unmet.length > 0 ? "Lacks a grant" : "Has all that it needs"}
          </Badge>
        )}
        {source && <IconButton icon="refresh-cw" label={`Update ${name}`} onClick={() => setDialog("update")} />}
        {source && <IconButton icon="trash" label={`Remove ${name}`} onClick={() => setDialog("remove")} />}
      </header>
      {plugin?.description && <p className="prose muted">{plugin.description}</p>}
      <Facts title="From" items={source ? [source] : []} />
      <Facts title="Signed by" items={table.signer ? [textOf(table.signer)] : []} />
      <Facts title="Tools" items={plugin?.tools ?? []} />
      <Facts title="Nodes" items={plugin?.nodes ?? []} />
      {source && (
        <div className="columns plugin-access">
          <GuestAccess kind="plugins" name={name} />
        </div>
      )}
      {dialog === "update" && <PluginDialog installed={name} onClose={close} />}
      {dialog === "remove" && (
        <ChangeDialog
          title={`Remove ${name}`}
          action="Remove"
          isDangerous
          change={() => ({ remove_plugin: { name } })}
          onClose={close}
        />
      )}
    </article>
  );
}

function Facts({ title, items }: { title: string; items: string[] }) {
  if (items.length === 0) return null;
  return (
    <div className="row wrap prose">
      <small>{title}</small>
      {items.map((item) => (
        <code key={item}>{item}</code>
      ))}
    </div>
  );
}

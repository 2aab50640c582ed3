import { usePlugins } from "../api/queries";
import type { Plugin } from "../api/types";
import { labelOf } from "../format";
import { isFields, isList, textOf } from "../json";
import { Tile } from "../ui/Icon";
import { Badge, Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { Prose } from "../ui/text";

const ABILITIES = new Map([
  ["http", "Requests to"],
  ["dirs", "Folders"],
  ["model", "Models"],
]);

export function Plugins() {
  return (
    <Page title="Plugins" about="A plugin asks, and only `tenon.toml` grants. Nothing on this page can widen a grant.">
      <Loaded query={usePlugins()}>
        {(plugins) =>
          plugins.length > 0 ? (
            plugins.map((plugin) => <Card key={plugin.name} plugin={plugin} />)
          ) : (
            <Empty icon="puzzle" title="No plugins yet">
              <Prose text="Install one with `tenon plugin add`, from a file, an address or a registry. Its nodes then appear in the palette, and its tools in every agent." />
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Card({ plugin: { name, version, description, tools, nodes, needs, grant, unmet } }: { plugin: Plugin }) {
  return (
    <article className="card padded stack" aria-label={name}>
      <header className="row">
        <Tile icon="puzzle" category="custom" />
        <h2 className="clip">{name}</h2>
        <small className="grow clip">{version}</small>
        <Badge tone={unmet.length > 0 ? "warning" : "success"}>
          {unmet.length > 0 ? "Lacks a grant" : "Has all that it needs"}
        </Badge>
      </header>
      {description && <p className="prose muted">{description}</p>}
      <div className="columns three">
        <Abilities title="Offers" abilities={{ tools, nodes }} />
        <Abilities title="Needs" abilities={needs} />
        <Abilities title="Is granted" abilities={grant} />
      </div>
      {unmet.map(({ what, remedy }, index) => (
        <Notice key={index} tone="warning">
          <Prose text={`${what}; ${remedy}`} />
        </Notice>
      ))}
    </article>
  );
}

/** Each thing that a need or a grant names, in a few words. */
function itemsOf(value: unknown): string[] {
  if (isList(value)) return value.map((item) => (isFields(item) ? itemsOf(item).join(", ") : textOf(item)));
  if (isFields(value))
    return Object.entries(value).flatMap(([key, inner]) =>
      itemsOf(inner).map((item) => (key === "url" ? item : `${key}: ${item}`)),
    );
  return value ? [value === true ? "yes" : textOf(value)] : [];
}

function Abilities({ title, abilities }: { title: string; abilities: Record<string, unknown> }) {
  const listed = Object.entries(abilities).filter(([, value]) => itemsOf(value).length > 0);
  return (
    <section className="stack" aria-label={title}>
      <h3>{title}</h3>
      {listed.map(([key, value]) => (
        <div key={key} className="row wrap">
          <small>{ABILITIES.get(key) ?? labelOf(key)}</small>
          {itemsOf(value).map((item, index) => (
            <code key={index}>{item}</code>
          ))}
        </div>
      ))}
      {listed.length === 0 && <p className="muted">Nothing</p>}
    </section>
  );
}

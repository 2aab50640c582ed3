import { useEffect, useState, type ReactNode } from "react";
import { api } from "../api/client";
import { useServices } from "../api/queries";
import { Choice, NameInput } from "../form/controls";
import { Field } from "../form/Field";
import { fieldsOf, textOf, type Fields } from "../json";
import { Button, IconButton } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Badge } from "../ui/Notice";
import { Page } from "../ui/Page";
import { ProblemList } from "../ui/ProblemList";
import { Loaded } from "../ui/states";
import { Prose } from "../ui/text";
import { ChangeDialog } from "./ChangeDialog";
import { credentialsOf } from "./Credential";
import { FORMS } from "./forms";
import { wordsOf } from "./GrantDialog";
import { GrantList } from "./GrantList";
import { SignIn } from "./SignIn";
import { TableDialog } from "./TableDialog";
import { useSection, useSettings, type Change, type Packages } from "./tables";

const SERVICES = {
  providers: [
    "Providers",
    "A built-in provider needs only its key. Any server that speaks a known protocol works too.",
  ],
  mcp: ["MCP servers", "An agent takes the tools of one as `mcp:NAME`."],
  apis: ["APIs", "Each operation of an OpenAPI file becomes a tool, under `api:NAME`."],
  connections: ["Connections", "OAuth 2, passwords and signatures, which Tenon adds to requests as they leave."],
} as const;
const REGISTRIES = { npm: "npm", python: "Python", php: "Composer" };

type Service = keyof typeof SERVICES;
type Show = (dialog: (close: () => void) => ReactNode) => void;

export function Settings({ section }: { section?: string }) {
  const settings = useSettings();
  const [dialog, setDialog] = useState<ReactNode>();
  const show: Show = (make) => setDialog(make(() => setDialog(undefined)));
  const isRead = !!settings.data;
  // `scrollIntoView` may return a promise, which React would call as the effect's cleanup.
  useEffect(() => void document.getElementById(`settings-${section}`)?.scrollIntoView(), [section, isRead]);
  return (
    <Page title="Settings" about="What `tenon.toml` says. You review each change before it is written.">
      <Loaded query={settings}>
        {({ problems, packages }) =>
          problems.length > 0 ? (
            <div className="stack">
              <p>Correct the file in your editor. This page follows it.</p>
              <ProblemList problems={problems} />
            </div>
          ) : (
            <>
              <DefaultModel show={show} />
              {(Object.keys(SERVICES) as Service[]).map((section) => (
                <Services key={section} section={section} show={show} />
              ))}
              <PackageLists packages={packages} show={show} />
              <Signers show={show} />
              <Grants />
            </>
          )
        }
      </Loaded>
      {dialog}
    </Page>
  );
}

interface GroupProps {
  id: string;
  title: string;
  about: string;
  actions?: ReactNode;
  children?: ReactNode;
}

function Group({ id, title, about, actions, children }: GroupProps) {
  return (
    <section id={`settings-${id}`} className="card padded stack" aria-label={title}>
      <header className="row settings-head">
        <div className="grow">
          <h2>{title}</h2>
          <p className="muted">
            <Prose text={about} />
          </p>
        </div>
        {actions}
      </header>
      {children}
    </section>
  );
}

function Entry({ name, text, children }: { name: string; text: string; children?: ReactNode }) {
  return (
    <li className="row" aria-label={name}>
      <div className="grow">
        <strong>{name}</strong>
        <small>
          <Prose text={text} />
        </small>
      </div>
      {children}
    </li>
  );
}

function confirming(title: string, action: string, change: Change) {
  return (close: () => void) => (
    <ChangeDialog title={title} action={action} isDangerous change={() => change} onClose={close} />
  );
}

function DefaultModel({ show }: { show: Show }) {
  const { default_provider: provider, default_model: model } = useServices().data ?? {};
  const about = provider ? `Agents and nodes that name none use \`${provider}/${model}\`.` : "None can be used yet.";
  const change = (
    <Button onClick={() => show((close) => <TableDialog section="model" onClose={close} />)}>Choose</Button>
  );
  return <Group id="model" title="Default model" about={about} actions={change} />;
}

function summaryOf(table: Fields): string {
  if (table.command) return "Runs a program, which only `tenon.toml` itself can set";
  const address = textOf(table.base_url ?? table.url ?? table.token_url ?? table.discover);
  const credentials = credentialsOf(table).join(" and ");
  return [textOf(table.type), textOf(table.grant), address && `\`${address}\``, credentials && `With ${credentials}`]
    .filter(Boolean)
    .join(" · ");
}

function Services({ section, show }: { section: Service; show: Show }) {
  const [[title, about], entries] = [SERVICES[section], Object.entries(useSection(section))];
  const edit = (name?: string) => show((close) => <TableDialog section={section} name={name} onClose={close} />);
  const add = (
    <Button icon="plus" onClick={() => edit()}>
      New {FORMS[section].noun}
    </Button>
  );
  return (
    <Group id={section} title={title} about={about} actions={add}>
      <ul className="entries">
        {entries.map(([name, value]) => {
          const table = fieldsOf(value);
          const turnOff = confirming(`Turn ${name} off`, "Turn off", {
            set: { section, name, values: { enabled: false } },
          });
          const isClosed = !!(table.command ?? table.metadata) || table.type === "gcp_metadata";
          return (
            <Entry key={name} name={name} text={summaryOf(table)}>
              {table.enabled === false && <Badge>Off</Badge>}
              {section === "connections" && <ConnectionActions name={name} table={table} show={show} />}
              {!!table.command && table.enabled !== false && <Button onClick={() => show(turnOff)}>Turn off</Button>}
              {!isClosed && <IconButton icon="pencil" label={`Change ${name}`} onClick={() => edit(name)} />}
              <IconButton
                icon="trash"
                label={`Remove ${name}`}
                onClick={() => show(confirming(`Remove ${name}`, "Remove", { remove: { section, name } }))}
              />
            </Entry>
          );
        })}
      </ul>
    </Group>
  );
}

function ConnectionActions({ name, table, show }: { name: string; table: Fields; show: Show }) {
  const needsPerson = table.grant === "authorization_code" || table.grant === "device_code";
  const forget = () => api.DELETE("/api/connections/{name}/sign-in", { params: { path: { name } } });
  const signOut = (close: () => void) => (
    <FormDialog title={`Sign out of ${name}?`} action="Sign out" isDangerous onSubmit={forget} onClose={close}>
      <p>Its stored tokens are deleted. The service is not asked to revoke them.</p>
    </FormDialog>
  );
  return (
    <>
      <Button onClick={() => show((close) => <SignIn name={name} onClose={close} />)}>
        {needsPerson ? "Sign in" : "Try"}
      </Button>
      {needsPerson && <IconButton icon="log-out" label={`Sign out of ${name}`} onClick={() => show(signOut)} />}
    </>
  );
}

function PackageLists({ packages, show }: { packages: Packages; show: Show }) {
  const lists = (Object.keys(REGISTRIES) as (keyof Packages)[]).filter((key) => packages[key]?.length);
  const installAll = (close: () => void) => (
    <ChangeDialog
      title="Install the packages"
      action="Install"
      change={() => ({ install_packages: {} })}
      onClose={close}
    />
  );
  const actions = (
    <>
      {lists.length > 0 && <Button onClick={() => show(installAll)}>Install all</Button>}
      <Button icon="plus" onClick={() => show((close) => <AddPackages onClose={close} />)}>
        Add packages
      </Button>
    </>
  );
  return (
    <Group id="packages" title="Packages" about="What bodies can import. It runs in their sandbox." actions={actions}>
      <ul className="entries">
        {lists.map((key) => (
          <Entry key={key} name={REGISTRIES[key]} text={packages[key]?.map((name) => `\`${name}\``).join(" ") ?? ""} />
        ))}
      </ul>
    </Group>
  );
}

function AddPackages({ onClose }: { onClose: () => void }) {
  const [registry = "npm", setRegistry] = useState<keyof Packages>();
  const [names, setNames] = useState<string>();
  const change = () => {
    // A comma before a comparison belongs to a range of versions.
    const listed = names?.split(/\s+|,(?![<>=!~])/).filter(Boolean) ?? [];
    if (listed.length === 0) throw new Error("name a package");
    return { install_packages: { [registry]: listed } };
  };
  return (
    <ChangeDialog title="Add packages" action="Install" change={change} onClose={onClose}>
      <Field label="From">
        {(id) => (
          <Choice<keyof Packages>
            id={id}
            choices={["npm", "python", "php"]}
            nameOf={(key) => REGISTRIES[key]}
            value={registry}
            onChange={setRegistry}
          />
        )}
      </Field>
      <Field label="Names" isRequired help="Such as `zod@4`, `pyyaml>=6` or `twig/twig:^3`.">
        {(id) => <NameInput id={id} value={names} onChange={setNames} />}
      </Field>
    </ChangeDialog>
  );
}

function Signers({ show }: { show: Show }) {
  const signers = useSection("signers");
  const remove = (name: string) =>
    confirming(`Remove ${name}`, "Remove", { set: { section: "signers", values: { [name]: null } } });
  const add = (
    <Button icon="plus" onClick={() => show((close) => <AddSigner taken={signers} onClose={close} />)}>
      New signer
    </Button>
  );
  return (
    <Group id="signers" title="Signers" about="The publishers whose signatures on plugins you trust." actions={add}>
      <ul className="entries">
        {Object.entries(signers).map(([name, key]) => (
          <Entry key={name} name={name} text={`\`${textOf(key)}\``}>
            <IconButton icon="trash" label={`Remove ${name}`} onClick={() => show(remove(name))} />
          </Entry>
        ))}
      </ul>
    </Group>
  );
}

function AddSigner({ taken, onClose }: { taken: Fields; onClose: () => void }) {
  const [name, setName] = useState<string>();
  const [key, setKey] = useState<string>();
  const change = (): Change => {
    if (!name || !key) throw new Error("give a name and a key");
    if (Object.hasOwn(taken, name)) throw new Error(`\`${name}\` exists; choose another name`);
    return { set: { section: "signers", values: { [name]: wordsOf(key).at(-1) } } };
  };
  return (
    <ChangeDialog title="New signer" action="Trust" change={change} onClose={onClose}>
      <Field label="Name" isRequired>
        {(id) => <NameInput id={id} value={name} onChange={setName} />}
      </Field>
      <Field
        label="Public key"
        isRequired
        help="As `tenon plugin keygen` prints it. Get it from the publisher, and not from the plugin."
      >
        {(id) => <NameInput id={id} value={key} onChange={setKey} />}
      </Field>
    </ChangeDialog>
  );
}

function Grants() {
  return (
    <Group
      id="grants"
      title="Grants"
      about="All that sandboxed code may reach. Grant more on the page of a tool, a node or a plugin."
    >
      {Object.entries(useSection("grants")).map(([name, grant]) => (
        <div key={name} role="group" aria-label={name}>
          <strong>{name}</strong>
          <GrantList name={name} grant={fieldsOf(grant)} />
        </div>
      ))}
    </Group>
  );
}

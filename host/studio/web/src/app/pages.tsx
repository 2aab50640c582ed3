/** Which page an address shows. Those with an editor or a canvas are loaded when they are first needed. */
import { useEffect, useState, type ComponentType, type ReactNode } from "react";
import { Settings } from "../access/Settings";
import { Triggers } from "../access/Triggers";
import { queryClient } from "../api/queries";
import type { Kind } from "../api/types";
import { Definitions } from "../project/Definitions";
import { Knowledge } from "../project/Knowledge";
import { Overview } from "../project/Overview";
import { Plugins } from "../project/Plugins";
import { Templates } from "../project/Templates";
import { Variables } from "../project/Variables";
import { Inbox } from "../runs/Inbox";
import { Runs } from "../runs/Runs";
import { TracePage, traceQuery } from "../runs/TracePage";
import { Evaluations } from "../testing/Evaluations";
import { Tests } from "../testing/Tests";
import { Empty, Failed, Loading } from "../ui/states";
import { route } from "./route";
import { isKind } from "./sections";

type Editor = ComponentType<{ kind: Kind; name: string }>;

const IMPORTS: Record<Kind, () => Promise<{ default: Editor }>> = {
  workflows: () => import("../workflow/WorkflowPage"),
  agents: () => import("../agent/AgentPage"),
  tools: () => import("../builder/BuilderPage"),
  nodes: () => import("../builder/BuilderPage"),
  schemas: () => import("../builder/SchemaPage"),
};

const LISTS = new Map<string, ReactNode>([
  ["", <Overview />],
  ["inbox", <Inbox />],
  ["runs", <Runs />],
  ["triggers", <Triggers />],
  ["knowledge", <Knowledge />],
  ["plugins", <Plugins />],
  ["variables", <Variables />],
  ["templates", <Templates />],
]);

const editors: Partial<Record<Kind, Editor>> = {};

async function loadEditor(kind: Kind): Promise<void> {
  editors[kind] = (await IMPORTS[kind]()).default;
}

/** Begins to load the editor or the trace that the address names. */
export function preloadPage(): void {
  const [section = "", name] = route.get();
  if (isKind(section) && name) loadEditor(section).catch(() => undefined);
  if (section === "runs" && name) void queryClient.prefetchQuery(traceQuery(name));
}

/** Not `Suspense`, which holds back a loaded page for 300 ms once it has shown a fallback. */
function EditorPage({ kind, name }: { kind: Kind; name: string }) {
  const [outcome, setOutcome] = useState<{ error?: unknown }>();
  useEffect(() => {
    loadEditor(kind).then(
      () => setOutcome({}),
      (error: unknown) => setOutcome({ error }),
    );
  }, [kind]);
  const Loaded = editors[kind];
  if (Loaded) return <Loaded kind={kind} name={name} />;
  return outcome?.error ? <Failed error="This editor could not be loaded; reload the page" /> : <Loading />;
}

export function PageAt({ section, name }: { section: string; name?: string }) {
  if (isKind(section)) return name ? <EditorPage kind={section} name={name} /> : <Definitions kind={section} />;
  if (section === "runs" && name) return <TracePage id={name} />;
  if (section === "tests") return <Tests name={name} />;
  if (section === "evaluations") return <Evaluations name={name} />;
  if (section === "settings") return <Settings section={name} />;
  if (LISTS.has(section)) return LISTS.get(section);
  return (
    <Empty icon="compass" title="There is no such page">
      Choose one on the left.
    </Empty>
  );
}

import { useState } from "react";
import { useDefinitions, useProjectCheck } from "../api/queries";
import type { DefinitionSummary, Kind, Problem } from "../api/types";
import { link } from "../app/route";
import { KINDS } from "../app/sections";
import { attempt } from "../attempt";
import { useUnsaved } from "../document/unsaved";
import { count, matches } from "../format";
import { RecentChanges } from "../refactor/RecentChanges";
import { RefactorDialog } from "../refactor/RefactorDialog";
import { isSubmitted, Withdraw } from "../refactor/Withdraw";
import { Button, IconButton } from "../ui/Button";
import { pickFiles } from "../ui/files";
import { Tile } from "../ui/Icon";
import { Badge, TONE_ICONS } from "../ui/Notice";
import { Page } from "../ui/Page";
import { hasErrors } from "../ui/ProblemList";
import { SearchBox } from "../ui/SearchBox";
import { Empty, Loaded } from "../ui/states";
import { toastError } from "../ui/toast";
import { NewDefinition, type Original } from "./NewDefinition";

const MOST_BYTES = 16 << 20;

type Action = "rename" | "delete" | "withdraw";

const ABOUT: Record<Kind, [about: string, first: string]> = {
  workflows: [
    "Graphs of steps: models, tools, rules and people.",
    "Draw one on the canvas, or import one that Studio exported.",
  ],
  agents: ["A model, a prompt and tools.", "Make one, give it tools, and talk to it in the playground."],
  tools: [
    "A few lines of code that agents and workflows call, each time in a fresh sandbox.",
    "Write one, test it, and give it to an agent.",
  ],
  nodes: [
    "Steps of your own, with their own handles and forms.",
    "Write one, and it appears in the palette of every workflow.",
  ],
  schemas: ["The forms of structured answers.", "Make one, and choose it under “Answer as” in an agent."],
};

async function read(file: File): Promise<Original> {
  if (file.size > MOST_BYTES) throw new Error(`\`${file.name}\` is over 16 MB, the most for a definition`);
  const bytes = await file.arrayBuffer();
  // `file.text()` would put a replacement character in place of each byte that it cannot read.
  const text = attempt(() => new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  if (text === undefined || text.includes("\0"))
    throw new Error(`\`${file.name}\` is not in UTF-8, and may be in Latin-1 or UTF-16; save it as UTF-8 in an editor`);
  return { file: file.name, name: file.name.replace(/\.\w+$/, "").replace(/[^\w-]+/g, "_"), text };
}

export function Definitions({ kind }: { kind: Kind }) {
  const [{ title, noun, icon }, [about, first]] = [KINDS[kind], ABOUT[kind]];
  const definitions = useDefinitions();
  const problems = Map.groupBy(useProjectCheck().data?.problems ?? [], ({ file }) => file);
  const [search, setSearch] = useState("");
  const [adding, setAdding] = useState<{ from?: Original }>();
  const [changing, setChanging] = useState<{ action: Action; name: string }>();
  const unsaved = useUnsaved().filter(({ address }) => address.kind === kind);
  const onDisk = definitions.data?.filter((definition) => definition.kind === kind) ?? [];
  const deleted = unsaved
    .filter(({ address }) => !address.isSource && !onDisk.some(({ name }) => name === address.name))
    .map(
      ({ address: { name }, base: { file } }) => [name, { kind, name, file, description: "Deleted on disk" }] as const,
    );
  const all = [...onDisk, ...new Map(deleted).values()];
  const found = all.filter(({ name, description }) => matches(search, name, description));
  const pick = () =>
    pickFiles(
      { accept: ".json,.yaml,.yml" },
      ([file]) => file && void read(file).then((from) => setAdding({ from }), toastError),
    );
  const buttons = (
    <>
      <Button icon="upload" onClick={pick}>
        Import
      </Button>
      <Button icon="plus" look="primary" onClick={() => setAdding({})}>
        New {noun}
      </Button>
    </>
  );
  const actions = all.length > 0 && (
    <>
      <SearchBox label="Search" value={search} onChange={setSearch} />
      {buttons}
    </>
  );
  return (
    <Page title={title} about={about} actions={actions}>
      <Loaded query={definitions}>
        {() =>
          all.length > 0 ? (
            <ul className="card definitions">
              {found.map((definition) => (
                <Row
                  key={definition.file}
                  definition={definition}
                  problems={problems.get(definition.file)}
                  isUnsaved={unsaved.some(({ address }) => address.name === definition.name)}
                  onAct={
                    onDisk.some(({ file }) => file === definition.file)
                      ? (action) => setChanging({ action, name: definition.name })
                      : undefined
                  }
                />
              ))}
              {found.length === 0 && <li className="muted padded">No {noun} matches.</li>}
            </ul>
          ) : (
            <Empty icon={icon} title={`No ${title.toLowerCase()} yet`} actions={buttons}>
              {first} Or start from a <a href={link("templates")}>template</a>.
            </Empty>
          )
        }
      </Loaded>
      <RecentChanges kind={kind} />
      {changing?.action === "withdraw" && (
        <Withdraw address={{ kind, name: changing.name }} onClose={() => setChanging(undefined)} />
      )}
      {changing && changing.action !== "withdraw" && (
        <RefactorDialog
          refactoring={{ action: changing.action, kind, name: changing.name }}
          onClose={() => setChanging(undefined)}
        />
      )}
      {adding && <NewDefinition kind={kind} from={adding.from} onClose={() => setAdding(undefined)} />}
    </Page>
  );
}

function Row({
  definition: { kind, name, description, file },
  problems,
  isUnsaved,
  onAct,
}: {
  definition: Pick<DefinitionSummary, "kind" | "name" | "description" | "file">;
  isUnsaved: boolean;
  problems?: Problem[];
  /** A definition that is gone from the disk has none. */
  onAct?: (action: Action) => void;
}) {
  const tone = problems && (hasErrors(problems) ? "error" : "warning");
  return (
    <li>
      <a href={link(kind, name)} className="row grow">
        <Tile icon={KINDS[kind].icon} />
        <span className="grow">
          <strong className="clip">{name}</strong>
          <small className="clip">{description || "No description"}</small>
        </span>
        {isUnsaved && <Badge tone="warning">Unsaved</Badge>}
        {tone && (
          <Badge tone={tone} icon={TONE_ICONS[tone]}>
            {count(problems.length, "problem")}
          </Badge>
        )}
        <small className="mono">{file}</small>
      </a>
      {onAct && !isSubmitted(file) && (
        <IconButton icon="text-cursor-input" label={`Rename ${name}`} onClick={() => onAct("rename")} />
      )}
      {onAct && (
        <IconButton
          icon="trash"
          label={`Delete ${name}`}
          onClick={() => onAct(isSubmitted(file) ? "withdraw" : "delete")}
        />
      )}
    </li>
  );
}

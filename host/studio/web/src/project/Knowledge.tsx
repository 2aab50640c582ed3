import { useKnowledgeBases } from "../api/queries";
import { link } from "../app/route";
import { Choice } from "../form/controls";
import { Documents } from "../knowledge/Documents";
import { TestSearch } from "../knowledge/TestSearch";
import { Page } from "../ui/Page";
import { useRemembered } from "../ui/remembered";
import { Empty, Loaded } from "../ui/states";

export function Knowledge() {
  const bases = useKnowledgeBases();
  const [chosen, choose] = useRemembered<string | undefined>("knowledge base", undefined);
  const name = bases.data?.find((base) => base === chosen) ?? bases.data?.[0];
  const settings = (
    <a className="button" href={link("settings", "knowledge")}>
      {name ? "Add or set up a base" : "Add a base"}
    </a>
  );
  const actions = name && (
    <>
      <span>
        <Choice label="Knowledge base" choices={bases.data ?? []} value={name} onChange={choose} />
      </span>
      {settings}
    </>
  );
  return (
    <Page title="Knowledge" about="Documents that agents and workflows can search." actions={actions}>
      <Loaded query={bases}>
        {() =>
          name ? (
            // The keys keep one base's hits and uploads from showing under another.
            [<TestSearch key={`search ${name}`} name={name} />, <Documents key={`documents ${name}`} base={name} />]
          ) : (
            <Empty icon="book-open" title="No knowledge bases yet" actions={settings}>
              Add one, and upload text, Markdown, HTML, PDF or Office files. Searching by keyword needs no key.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

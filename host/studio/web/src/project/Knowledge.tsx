import { useEffect, useState } from "react";
import { TableDialog } from "../access/TableDialog";
import { useSettings } from "../access/tables";
import { useKnowledgeBases } from "../api/queries";
import { Choice } from "../form/controls";
import { Documents } from "../knowledge/Documents";
import { TestSearch } from "../knowledge/TestSearch";
import { Button } from "../ui/Button";
import { Page } from "../ui/Page";
import { useRemembered } from "../ui/remembered";
import { Empty, Loaded } from "../ui/states";

export function Knowledge() {
  const [bases, settings] = [useKnowledgeBases(), useSettings()];
  const [chosen, choose] = useRemembered<string | undefined>("knowledge base", undefined);
  const name = bases.data?.find((base) => base === chosen) ?? bases.data?.[0];
  const [dialog, setDialog] = useState<{ name?: string }>();

  // A base that has just been added is the one to fill.
  const [earlier, setEarlier] = useState<string[]>();
  const added = earlier && bases.data?.find((base) => !earlier.includes(base));
  // eslint-disable-next-line react-hooks/exhaustive-deps -- `choose` is a new function at each drawing.
  useEffect(() => void (added && choose(added)), [added]);
  const add = () => {
    setEarlier(bases.data);
    setDialog({});
  };

  const addButton = (
    <Button icon="plus" look="primary" disabled={!settings.data} onClick={add}>
      New base
    </Button>
  );
  const actions = name && (
    <>
      <span>
        <Choice label="Knowledge base" choices={bases.data ?? []} value={name} onChange={choose} />
      </span>
      <Button icon="settings" disabled={!settings.data} onClick={() => setDialog({ name })}>
        Settings
      </Button>
      {addButton}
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
            <Empty icon="book-open" title="No knowledge bases yet" actions={addButton}>
              Add one, and upload text, Markdown, HTML, PDF or Office files. Searching by keyword needs no key.
            </Empty>
          )
        }
      </Loaded>
      {dialog && <TableDialog section="knowledge" name={dialog.name} onClose={() => setDialog(undefined)} />}
    </Page>
  );
}

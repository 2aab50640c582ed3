import { useState } from "react";
import { ChangeDialog } from "../access/ChangeDialog";
import { useTemplates } from "../api/queries";
import type { Template } from "../api/types";
import { go } from "../app/route";
import { isKind, KINDS } from "../app/sections";
import { capitalized } from "../format";
import { Button } from "../ui/Button";
import { Icon, Tile } from "../ui/Icon";
import { Page } from "../ui/Page";
import { Loaded } from "../ui/states";
import { Disclosure, Value } from "../ui/text";

export function Templates() {
  return (
    <Page title="Templates" about="Working examples to add to this project. No definition that you have is changed.">
      <Loaded query={useTemplates()}>
        {(templates) => (
          <div className="columns">
            {templates.map((template) => (
              <Card key={template.id} template={template} />
            ))}
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function Card({ template: { id, description, files } }: { template: Template }) {
  const [isAdding, setAdding] = useState(false);
  const [isAdded, setAdded] = useState(false);
  const [kind = "", name = ""] =
    Object.keys(files)
      .find((file) => /^(workflows|agents)\//.test(file))
      ?.split(/[/.]/) ?? [];
  const iconOf = ([folder = ""]: string[]) => (isKind(folder) ? KINDS[folder].icon : "file-text");
  return (
    <article className="card padded stack" aria-label={id}>
      <header className="row">
        <Tile icon={iconOf([kind])} />
        <h2 className="grow">{capitalized(id)}</h2>
        {isAdded ? (
          <Button look="primary" onClick={() => go(kind, name)}>
            Open {name}
          </Button>
        ) : (
          <Button icon="plus" onClick={() => setAdding(true)}>
            Add to the project
          </Button>
        )}
      </header>
      <p className="muted">{capitalized(description)}.</p>
      {isAdding && (
        <ChangeDialog
          title={`Add ${capitalized(id)}`}
          action="Add"
          change={() => ({ add_template: { id } })}
          onApplied={() => setAdded(true)}
          onClose={() => setAdding(false)}
        />
      )}
      <div className="story">
        {Object.entries(files).map(([file, text]) => (
          <Disclosure
            key={file}
            summary={
              <>
                <Icon name={iconOf(file.split("/"))} />
                <span className="mono clip">{file}</span>
              </>
            }
          >
            <Value value={text} />
          </Disclosure>
        ))}
      </div>
    </article>
  );
}

import { api, bodyOf } from "../api/client";
import { refreshProject, useTemplates } from "../api/queries";
import type { Template } from "../api/types";
import { go } from "../app/route";
import { isKind, KINDS } from "../app/sections";
import { capitalized, count } from "../format";
import { Button } from "../ui/Button";
import { Icon, Tile } from "../ui/Icon";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Loaded } from "../ui/states";
import { Disclosure, Prose, Value } from "../ui/text";
import { useAction } from "../ui/useAction";

export function Templates() {
  return (
    <Page title="Templates" about="Working examples to add to this project. No file that you have is changed.">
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
  const add = useAction({
    mutationFn: () => bodyOf(api.POST("/api/templates/{id}", { params: { path: { id } } })),
    onSuccess: refreshProject,
  });
  const [kind = "", name = ""] =
    Object.keys(files)
      .find((file) => /^(workflows|agents)\//.test(file))
      ?.split(/[/.]/) ?? [];
  const iconOf = ([folder = ""]: string[]) => (isKind(folder) ? KINDS[folder].icon : "file-text");
  const { written = [], kept = [] } = add.data ?? {};
  return (
    <article className="card padded stack" aria-label={id}>
      <header className="row">
        <Tile icon={iconOf([kind])} />
        <h2 className="grow">{capitalized(id)}</h2>
        {add.isSuccess ? (
          <Button look="primary" onClick={() => go(kind, name)}>
            Open {name}
          </Button>
        ) : (
          <Button icon="plus" isBusy={add.isPending} onClick={() => add.mutate()}>
            Add to the project
          </Button>
        )}
      </header>
      <p className="muted">{capitalized(description)}.</p>
      <ErrorNotice error={add.error} />
      {add.isSuccess && (
        <Notice tone={kept.length > 0 ? "warning" : "success"}>
          Added {count(written.length, "file")}.
          {kept.length > 0 && (
            <Prose
              text={` Yours differ and were kept, so copy what you need of: ${kept.map((file) => `\`${file}\``).join(", ")}.`}
            />
          )}
        </Notice>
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

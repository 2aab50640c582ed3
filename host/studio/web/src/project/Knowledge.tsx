import { useState } from "react";
import { api, bodyOf } from "../api/client";
import { useKnowledgeBases } from "../api/queries";
import { Choice } from "../form/controls";
import { count } from "../format";
import { isFields, listOf, textOf } from "../json";
import { Button } from "../ui/Button";
import { Icon } from "../ui/Icon";
import { Badge, ErrorNotice, Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { SearchBox } from "../ui/SearchBox";
import { Empty, Loaded } from "../ui/states";
import { Prose } from "../ui/text";
import { useAction } from "../ui/useAction";

export function Knowledge() {
  return (
    <Page title="Knowledge" about="Each folder in `knowledge/` is a base, and its index follows its files.">
      <Loaded query={useKnowledgeBases()}>
        {(bases) =>
          bases.length > 0 ? (
            <TestSearch bases={bases} />
          ) : (
            <Empty icon="book-open" title="No knowledge bases yet">
              <Prose text="Put text, Markdown, HTML or PDF files in a folder such as `knowledge/handbook/`. Searching by keyword needs no key." />
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function TestSearch({ bases }: { bases: string[] }) {
  const [name = "", setName] = useState(bases[0]);
  const [query, setQuery] = useState("");
  const [most = 5, setMost] = useState<number>();
  const search = useAction({
    mutationFn: () =>
      bodyOf(api.POST("/api/knowledge/{name}/search", { params: { path: { name } }, body: { query, top_k: most } })),
  });
  const { hits, index } = search.data ?? {};
  return (
    <>
      <div className="card padded row searching">
        <Choice label="Knowledge base" choices={bases} value={name} onChange={setName} />
        <SearchBox label="What would an agent ask?" value={query} onChange={setQuery} onEnter={search.mutate} />
        <Choice
          label="Most hits"
          choices={[3, 5, 10, 25]}
          nameOf={(number) => `${number} hits`}
          value={most}
          onChange={setMost}
        />
        <Button look="primary" isBusy={search.isPending} onClick={() => search.mutate()}>
          Search
        </Button>
      </div>
      <ErrorNotice error={search.error} />
      {search.isIdle && (
        <Empty icon="search" title="Try a search">
          It shows the passages that an agent or a workflow would get, with their scores.
        </Empty>
      )}
      {hits && index && (
        <p className="muted">
          {count(hits.length, "hit")} in {count(Number(index.chunks), "chunk")} of{" "}
          {count(Number(index.documents), "document")}
        </p>
      )}
      {listOf(index?.skipped).map((skipped, at) => (
        <Notice key={at} tone="warning">
          Skipped{" "}
          {isFields(skipped)
            ? Object.values(skipped)
                .map((part) => textOf(part))
                .join(": ")
            : textOf(skipped)}
        </Notice>
      ))}
      {hits?.map(({ id, source_name: source, page, score, content }) => (
        <article key={id} className="card padded stack">
          <header className="row">
            <Icon name="file-text" />
            <strong className="grow clip">{page ? `${source}, page ${page}` : source}</strong>
            <Badge tone="info">Score {score.toFixed(2)}</Badge>
          </header>
          <p className="prose">{content}</p>
        </article>
      ))}
    </>
  );
}

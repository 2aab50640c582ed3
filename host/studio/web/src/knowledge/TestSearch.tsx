import { useState } from "react";
import { api, bodyOf } from "../api/client";
import { Choice } from "../form/controls";
import { count } from "../format";
import { listOf } from "../json";
import { Button } from "../ui/Button";
import { Icon } from "../ui/Icon";
import { Badge, ErrorNotice } from "../ui/Notice";
import { SearchBox } from "../ui/SearchBox";
import { useAction } from "../ui/useAction";
import { refreshDocuments } from "./api";

/** Shows the passages that an agent or a workflow would get. */
export function TestSearch({ name }: { name: string }) {
  const [query, setQuery] = useState("");
  const [most = 5, setMost] = useState<number>();
  const search = useAction({
    mutationFn: () =>
      bodyOf(api.POST("/api/knowledge/{name}/search", { params: { path: { name } }, body: { query, top_k: most } })),
    // A search first indexes what has changed.
    onSuccess: () => void refreshDocuments(name),
  });
  const { hits, index } = search.data ?? {};
  return (
    <>
      <div className="card padded row searching">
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
      {hits && index && (
        <p className="muted">
          {count(hits.length, "hit")} in {count(Number(index.chunks), "chunk")} of{" "}
          {count(Number(index.documents), "document")}
          {listOf(index.skipped).length > 0 && `, without ${count(listOf(index.skipped).length, "skipped file")}`}
        </p>
      )}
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

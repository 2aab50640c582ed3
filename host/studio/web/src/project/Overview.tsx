import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import { useDefinitions, useInbox, useProjectCheck, useSession } from "../api/queries";
import type { Kind, Problem } from "../api/types";
import { go, link } from "../app/route";
import { KINDS } from "../app/sections";
import { cost, count } from "../format";
import { RunTable } from "../runs/RunTable";
import { Button } from "../ui/Button";
import { Tile } from "../ui/Icon";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { hasErrors, ProblemList } from "../ui/ProblemList";
import { Empty } from "../ui/states";
import { NewDefinition } from "./NewDefinition";

const MONTH_MS = 30 * 24 * 3600 * 1000;
const COUNTED: Kind[] = ["workflows", "agents", "tools", "nodes"];

export function Overview() {
  const [definitions, project] = [useDefinitions().data, useSession().data?.project];
  const [problems = [], waiting = []] = [useProjectCheck().data?.problems, useInbox().data];
  const [isAdding, setAdding] = useState(false);
  const runs = useQuery({
    queryKey: ["runs", "recent"],
    queryFn: () => bodyOf(api.GET("/api/runs", { params: { query: { limit: 8, details: true } } })),
  }).data;
  // Summing reads every journal, so it is not done again for each new run.
  const used = useQuery({
    queryKey: ["usage"],
    queryFn: () => bodyOf(api.GET("/api/usage", { params: { query: { since_ms: Date.now() - MONTH_MS } } })),
    staleTime: 0,
  }).data;
  const open = ({ file }: Problem) => {
    const definition = definitions?.find((other) => other.file === file);
    if (definition) go(definition.kind, definition.name);
  };
  const add = (
    <Button icon="plus" look="primary" onClick={() => setAdding(true)}>
      New workflow
    </Button>
  );
  const isEmpty = definitions?.length === 0 && !runs?.length;
  return (
    <Page title="Overview" about={project} actions={!isEmpty && add}>
      {waiting.length > 0 && (
        <Notice tone="warning" action={<a href={link("inbox")}>Open the inbox</a>}>
          {count(waiting.length, "run")} {waiting.length === 1 ? "waits" : "wait"} for a person.
        </Notice>
      )}
      {isEmpty ? (
        <Empty
          icon="sprout"
          title="This project is empty"
          actions={
            <>
              <Button icon="layout-template" onClick={() => go("templates")}>
                Choose a template
              </Button>
              {add}
            </>
          }
        >
          Start from a template that runs as it is, or draw a workflow. All that you make is a file in this folder.
        </Empty>
      ) : (
        <>
          <div className="stats">
            {COUNTED.map((kind) => (
              <a key={kind} href={link(kind)} className="card padded row">
                <Tile icon={KINDS[kind].icon} />
                <span>
                  <strong>{definitions?.filter((definition) => definition.kind === kind).length ?? "–"}</strong>
                  <small>{KINDS[kind].title}</small>
                </span>
              </a>
            ))}
          </div>
          <header className="row">
            <h2 className="grow">Recent runs</h2>
            {used && (
              <small>
                In 30 days: {used.next ? "over " : ""}
                {count(used.runs, "run")} · {count(used.usage.total_tokens, "token")} · {cost(used.usage)}
              </small>
            )}
          </header>
          {!!runs?.length && <RunTable runs={runs} />}
          {runs?.length === 0 && (
            <p className="card padded muted">
              None yet. Open a <a href={link("workflows")}>workflow</a> and press Run, or talk to an{" "}
              <a href={link("agents")}>agent</a>.
            </p>
          )}
        </>
      )}
      {(isEmpty ? hasErrors(problems) : problems.length > 0) && (
        <>
          <h2>Problems</h2>
          <div className="card">
            <ProblemList problems={problems} onOpen={open} />
          </div>
        </>
      )}
      {isAdding && <NewDefinition kind="workflows" onClose={() => setAdding(false)} />}
    </Page>
  );
}

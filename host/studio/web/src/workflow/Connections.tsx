/** A node's edges as lists to choose from, which is how they are made by keyboard. */
import { Choice, CommittedInput, Switch } from "../form/controls";
import { Field } from "../form/Field";
import { Section } from "../ui/Page";
import { toast } from "../ui/toast";
import { titleOf } from "./drawn";
import { connect, disconnect, renameHandle } from "./edits";
import {
  BINDING,
  canBeBound,
  freeBranch,
  isInToolMode,
  isNote,
  mayExpire,
  whyNotHandle,
  type GraphNode,
} from "./graph";
import type { Board } from "./useBoard";

export function Connections({ board, node }: { board: Board; node: GraphNode }) {
  const { graph, file, types } = board;
  const own = board.handles.get(node.id) ?? [];
  const leaving = graph.edges.filter(({ source }) => source === node.id);
  const others = graph.nodes.filter((other) => other !== node && !isNote(other));
  const steps = others.filter((other) => other.type !== "start" && !isInToolMode(other)).map(({ id }) => id);
  const agents = canBeBound(node) ? others.filter(({ type }) => type === "agent") : [];
  const type = types.get(node.type);
  const failures = mayExpire(type) ? ["timeout", "error"] : ["error"];
  const spare = own.length > 0 && node.type !== "start" ? [...(type?.handles ?? []), ...failures] : [];
  const handles = [...new Set([...own, ...spare])];

  const nameOf = (id: string) => (graph.byId.get(id)?.title ? `${graph.byId.get(id)?.title} (${id})` : id);
  const wire = (handle: string, target: string | undefined, isOn = true) =>
    file.edit((current) =>
      target !== undefined && isOn
        ? connect(current, { source: node.id, handle, target })
        : disconnect(
            current,
            (edge) => edge.source === node.id && edge.handle === handle && edge.target === (target ?? edge.target),
          ),
    );
  const picker = (handle: string, id?: string) => (
    <Choice
      id={id}
      label={`${handle} leads to`}
      placeholder={handle === "error" ? "The run fails" : failures.includes(handle) ? "As for an error" : "Nowhere"}
      isAction={!handles.includes(handle)}
      choices={steps}
      nameOf={nameOf}
      value={leaving.find((edge) => edge.handle === handle)?.target}
      onChange={(target) => wire(handle, target)}
    />
  );
  const renameBranch = (from: string, to: string) => {
    const refusal = whyNotHandle(to, own);
    if (refusal) toast(refusal, "error");
    else file.edit((current) => renameHandle(current, node.id, from, to));
  };
  const isBranch = (handle: string) => node.type === "fork" && handle !== "default" && handle !== "error";

  return (
    <>
      {handles.length > 0 && (
        <Section title="Leads to">
          {handles.map((handle) => (
            <div key={handle} className="pair">
              {isBranch(handle) ? (
                <CommittedInput
                  label={`Name of ${handle}`}
                  value={handle}
                  onChange={(name) => renameBranch(handle, name)}
                />
              ) : (
                <code className="clip">{handle}</code>
              )}
              {picker(handle)}
            </div>
          ))}
          {node.type === "fork" && <Field label="New branch">{(id) => picker(freeBranch(own), id)}</Field>}
        </Section>
      )}
      {agents.length > 0 && (
        <Section title="Is a tool of">
          {agents.map((agent) => (
            <Field key={agent.id} label={titleOf(agent)} isInline>
              {(id) => (
                <Switch
                  id={id}
                  value={leaving.some(({ handle, target }) => handle === BINDING && target === agent.id)}
                  onChange={(isOn) => wire(BINDING, agent.id, isOn)}
                />
              )}
            </Field>
          ))}
        </Section>
      )}
    </>
  );
}

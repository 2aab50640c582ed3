import { Handle, Position, useUpdateNodeInternals, type NodeProps } from "@xyflow/react";
import { memo, useEffect, useRef } from "react";
import { duration } from "../format";
import type { Visit } from "../runs/progress";
import { STATUSES } from "../runs/StatusBadge";
import { Icon, Tile } from "../ui/Icon";
import { TONE_ICONS } from "../ui/Notice";
import { type DrawnNode, type Look } from "./drawn";
import { BINDING, NEW_BRANCH } from "./graph";
import { showsHandles } from "./layout";

/** React Flow measures handles once, and must be told when they change. */
function useHandleUpdates(id: string, { handles, spareHandles, takesControl, takesTools, isBindable }: Look): void {
  const shape = JSON.stringify([handles, spareHandles, takesControl, takesTools, isBindable]);
  const measured = useRef(shape);
  const update = useUpdateNodeInternals();
  useEffect(() => {
    if (measured.current !== shape) update(id);
    measured.current = shape;
  }, [id, shape, update]);
}

export const StepNode = memo(
  function StepNode({ id, data }: Pick<NodeProps<DrawnNode>, "id" | "data">) {
    const { handles, spareHandles, problems, visit, wired } = data;
    useHandleUpdates(id, data);
    return (
      <div className="step" data-status={visit?.status} data-problem={problems?.severity} data-tool={data.isTool}>
        {data.takesControl && <Handle id="in" type="target" position={Position.Left} />}
        {data.isBindable && (
          <Handle
            id={BINDING}
            type="source"
            position={Position.Top}
            className="binding"
            data-spare={!data.isTool && !wired.includes(BINDING)}
            data-label={wired.includes(BINDING) ? undefined : "as a tool"}
          />
        )}
        <header>
          <Tile icon={data.icon} category={data.category} />
          <div className="grow" title={`${data.title}\n${data.detail}`}>
            <strong className="clip">{data.title}</strong>
            <small className="clip">{data.detail}</small>
          </div>
        </header>
        {showsHandles(handles) ? (
          <ul>
            {handles.map((handle) => (
              <li key={handle}>
                <span className="clip">{handle === NEW_BRANCH ? "+ new branch" : handle}</span>
                <Handle id={handle} type="source" position={Position.Right} />
              </li>
            ))}
          </ul>
        ) : (
          handles.length > 0 && <Handle id="default" type="source" position={Position.Right} />
        )}
        {data.takesTools && (
          <Handle id="tools" type="target" position={Position.Bottom} className="binding" data-label="tools" />
        )}
        {spareHandles.map((handle) => (
          <Handle
            key={handle}
            id={handle}
            type="source"
            position={Position.Bottom}
            className={handle}
            data-spare={!wired.includes(handle)}
            data-label={handle}
          />
        ))}
        {problems && (
          <span className="badge corner" data-tone={problems.severity} title={problems.text} aria-label={problems.text}>
            <Icon name={TONE_ICONS[problems.severity]} />
            {problems.count}
          </span>
        )}
        {visit && <VisitBadge visit={visit} />}
      </div>
    );
  },
  (a, b) => a.data === b.data,
);

function VisitBadge({ visit: { status, count, milliseconds } }: { visit: Visit }) {
  const { tone, icon, label } = STATUSES[status];
  return (
    <span className="badge visit" data-tone={tone}>
      <Icon name={icon} />
      {status === "completed" ? duration(milliseconds) : label}
      {count > 1 && ` ×${count}`}
    </span>
  );
}

export function NoteNode({ data }: NodeProps<DrawnNode>) {
  return <div className="note">{data.title || "Write this note in the panel on the right."}</div>;
}

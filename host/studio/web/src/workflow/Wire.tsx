import {
  BaseEdge,
  EdgeToolbar,
  getBezierPath,
  getSmoothStepPath,
  Position,
  useReactFlow,
  type EdgeProps,
} from "@xyflow/react";
import { IconButton } from "../ui/Button";

/** A curve, or for an edge that leads back, a path under the nodes that it would otherwise cross. */
export function Wire(edge: EdgeProps) {
  const leadsBack = edge.targetPosition === Position.Left && edge.targetX < edge.sourceX - 20;
  const isLevel = Math.abs(edge.sourceY - edge.targetY) < 110;
  const centerY = isLevel ? Math.max(edge.sourceY, edge.targetY) + 90 : undefined;
  const [path, x, y] = leadsBack ? getSmoothStepPath({ ...edge, centerY, borderRadius: 14 }) : getBezierPath(edge);
  return (
    <>
      <BaseEdge path={path} />
      {edge.selected && <Cut id={edge.id} x={x} y={y} />}
    </>
  );
}

function Cut({ id, x, y }: { id: string; x: number; y: number }) {
  const flow = useReactFlow();
  return (
    <EdgeToolbar edgeId={id} x={x} y={y} isVisible className="floating cut">
      <IconButton icon="trash" label="Delete the edge" onClick={() => void flow.deleteElements({ edges: [{ id }] })} />
    </EdgeToolbar>
  );
}

import { BaseEdge, getBezierPath, getSmoothStepPath, Position, type EdgeProps } from "@xyflow/react";

/** A curve, or for an edge that leads back, a path under the nodes that it would otherwise cross. */
export function Wire(edge: EdgeProps) {
  const leadsBack = edge.targetPosition === Position.Left && edge.targetX < edge.sourceX - 20;
  const isLevel = Math.abs(edge.sourceY - edge.targetY) < 110;
  const centerY = isLevel ? Math.max(edge.sourceY, edge.targetY) + 90 : undefined;
  const [path] = leadsBack ? getSmoothStepPath({ ...edge, centerY, borderRadius: 14 }) : getBezierPath(edge);
  return <BaseEdge path={path} />;
}

import { useViewportStore } from "@xyflow/react";

const GAP = 20;

/** The canvas's dots, as one layer that panning only shifts. From afar they would be a haze. */
export function Dots() {
  const [x, y, zoom] = useViewportStore(({ transform }) => transform);
  if (zoom <= 0.4) return null;
  const gap = Math.round(GAP * zoom);
  const transform = `translate(${Math.round(x) % gap}px, ${Math.round(y) % gap}px)`;
  return <div className="dots" style={{ inset: -gap, backgroundSize: `${gap}px ${gap}px`, transform }} />;
}

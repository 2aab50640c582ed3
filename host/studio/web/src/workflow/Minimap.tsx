import { Panel, useReactFlow, useViewportStore } from "@xyflow/react";
import { useMemo, type PointerEvent } from "react";
import { heightOf, NODE_WIDTH } from "./layout";
import type { Board } from "./useBoard";

const [WIDTH, HEIGHT, MARGIN] = [160, 100, 8];

/** The map's scale, and the point of the canvas that is at its top left corner. */
interface Projection {
  scale: number;
  x: number;
  y: number;
}

function mapOf({ positions, handles }: Pick<Board, "positions" | "handles">) {
  const boxes = [...positions].map(([id, { x, y }]) => ({ x, y, height: heightOf(handles.get(id)) }));
  const least = (side: (box: (typeof boxes)[number]) => number) =>
    boxes.reduce((found, box) => Math.min(found, side(box)), Infinity);
  const [left, top] = [least(({ x }) => x), least(({ y }) => y)];
  const [right, bottom] = [NODE_WIDTH - least(({ x }) => -x), -least(({ y, height }) => -y - height)];
  const scale = Math.min((WIDTH - 2 * MARGIN) / (right - left), (HEIGHT - 2 * MARGIN) / (bottom - top));
  const path = boxes.map(({ x, y, height }) => `M${x} ${y}h${NODE_WIDTH}v${height}h${-NODE_WIDTH}z`).join("");
  return { path, scale, x: (left + right - WIDTH / scale) / 2, y: (top + bottom - HEIGHT / scale) / 2 };
}

/** React Flow's own is painted again in each frame of a pan, and the canvas with it. Here only a frame moves. */
export function Minimap({ positions, handles }: Pick<Board, "positions" | "handles">) {
  const flow = useReactFlow();
  const { path, scale, x, y } = useMemo(() => mapOf({ positions, handles }), [positions, handles]);
  const centre = (event: PointerEvent) => {
    if (event.type === "pointerdown") event.currentTarget.setPointerCapture(event.pointerId);
    if (!event.currentTarget.hasPointerCapture(event.pointerId)) return;
    const { left, top } = event.currentTarget.getBoundingClientRect();
    void flow.setCenter(x + (event.clientX - left) / scale, y + (event.clientY - top) / scale, {
      zoom: flow.getZoom(),
    });
  };
  return (
    <Panel position="bottom-right" className="floating minimap" onPointerDown={centre} onPointerMove={centre}>
      <svg
        width={WIDTH}
        height={HEIGHT}
        viewBox={`${x} ${y} ${WIDTH / scale} ${HEIGHT / scale}`}
        role="img"
        aria-label="Map"
      >
        <path d={path} />
      </svg>
      <InSight scale={scale} x={x} y={y} />
    </Panel>
  );
}

function InSight({ scale, x, y }: Projection) {
  const { transform, width, height } = useViewportStore();
  const [left, top, zoom] = transform;
  const translate = `translate(${(-left / zoom - x) * scale}px, ${(-top / zoom - y) * scale}px)`;
  return <i style={{ width: (width * scale) / zoom, height: (height * scale) / zoom, transform: translate }} />;
}

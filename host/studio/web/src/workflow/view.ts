/** Which part of a graph the canvas shows. */
import type { FitViewOptions } from "@xyflow/react";
import { heightOf, NODE_WIDTH, type Positions } from "./layout";

const PADDING = 36;
/** Below this zoom, the titles of nodes cannot be read. */
const SMALLEST_READABLE = 0.6;
/** While an author adds nodes, seeing the whole matters more. */
export const SMALLEST_WHILE_DRAWING = 0.4;
const COMFORTABLE = 0.75;

export const FIT = { padding: `${PADDING}px`, maxZoom: 1 } as const;

export const frame = (): DOMRect => document.querySelector(".react-flow")?.getBoundingClientRect() ?? new DOMRect();

/** The whole graph if that can be read, and otherwise the nodes that are nearest to `around`. */
export function readableFit(
  positions: Positions,
  around: string | undefined,
  smallest = SMALLEST_READABLE,
): FitViewOptions {
  const centre = positions.get(around ?? "") ?? [...positions.values()][0];
  if (!centre) return FIT;
  const { width, height } = frame();
  const distance = ({ x, y }: typeof centre) => Math.hypot((x - centre.x) / width, (y - centre.y) / height);
  const nearest = [...positions].toSorted(([, a], [, b]) => distance(a) - distance(b));

  // How far out the view must be to hold each node, with all that are nearer.
  let [left, right, top, bottom] = [centre.x, centre.x, centre.y, centre.y];
  const zooms = nearest.map(([, { x, y }]) => {
    [left, right, top, bottom] = [Math.min(left, x), Math.max(right, x), Math.min(top, y), Math.max(bottom, y)];
    const across = (width - 2 * PADDING) / (right - left + NODE_WIDTH);
    return Math.min(across, (height - 2 * PADDING) / (bottom - top + heightOf()));
  });
  if (zooms.every((zoom) => zoom >= smallest)) return FIT;
  const nodes = nearest.filter((_, at) => at === 0 || (zooms[at] ?? 0) >= COMFORTABLE).map(([id]) => ({ id }));
  return { ...FIT, nodes, maxZoom: COMFORTABLE };
}

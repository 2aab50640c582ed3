// Prints the figures of docs/studio.md. TENON names the binary; the default is the debug build.
import { cpus, loadavg } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { closeBrowser, newPage, Project, TENON } from "./support.mjs";

const ROUNDS = 7;
const [LANES, LENGTH] = [11, 27];
const PAN_FRAMES = 180;

/** 300 nodes: a start, a switch, 11 lanes of 27 steps, and a stop. */
function largeGraph(isPlaced) {
  const lanes = Array.from({ length: LANES }, (_, lane) => `lane_${lane}`);
  const at = (column, row) => (isPlaced ? { position: { x: column * 260, y: row * 110 } } : {});
  const step = (lane, row) => (_, index) => ({
    id: `${lane}_${index}`,
    type: "set_state",
    data: { key: "last", value: `${lane} ${index}` },
    next: index + 1 < LENGTH ? `${lane}_${index + 1}` : "done",
    ...at(index + 2, row),
  });
  const next = { ...Object.fromEntries(lanes.map((lane) => [lane, `${lane}_0`])), default: "done" };
  const nodes = [
    { id: "start", type: "start", next: "route", ...at(0, 5) },
    { id: "route", type: "switch", data: { cases: lanes.map((id) => ({ id, operator: "equals", value: id })) }, next, ...at(1, 4) },
    ...lanes.flatMap((lane, row) => Array.from({ length: LENGTH }, step(lane, row))),
    { id: "done", type: "stop", ...at(LENGTH + 2, 5) },
  ];
  return `nodes:\n${nodes.map((node) => `  - ${JSON.stringify(node)}\n`).join("")}`;
}

const project = new Project({
  "workflows/placed.yaml": largeGraph(true),
  "workflows/unplaced.yaml": largeGraph(false),
  "workflows/long.yaml": `nodes:
  - {id: start, type: start, next: again}
  - {id: again, type: loop, data: {state_key: never, max_steps: 4999, on_limit: exit}, next: {continue: note, exit: done}}
  - {id: note, type: set_state, data: {key: pass, value: "{{__loop_iterations.again}}"}, next: again}
  - {id: done, type: stop}
`,
});

const quantile = (numbers, share) => numbers.toSorted((a, b) => a - b)[Math.floor(share * (numbers.length - 1))];
const report = (what, figure) => console.log(`| ${what} | ${figure} |`);

/** From the start of navigation, with an empty cache, to the frame after `count` elements match `selector`. */
async function timeToShow(what, path, selector, count = 1) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    const { page } = await newPage(project);
    await page.addInitScript(
      ([token, selector, count]) => {
        if (token) localStorage.setItem("tenon:token", token);
        window.shown = new Promise((resolve) => {
          const look = () => requestAnimationFrame(document.querySelectorAll(selector).length >= count ? () => resolve(performance.now()) : look);
          look();
        });
      },
      [path && project.token, selector, count],
    );
    await page.goto(path ? `${project.url}/#/${path}` : await project.newLink(), { waitUntil: "commit" });
    times.push(await page.evaluate(() => window.shown));
    await page.context().close();
  }
  report(what, `${Math.round(quantile(times, 0.5))} ms (slowest of ${ROUNDS}: ${Math.round(quantile(times, 1))})`);
}

/** Drags the canvas by a step in every frame, and times the frames. */
async function pan(what, zoomSteps) {
  const { page } = await newPage(project);
  await page.goto(await project.newLink());
  await page.getByRole("navigation").waitFor();
  await page.goto(`${project.url}/#/workflows/placed`);
  await page.locator(".react-flow__edge").first().waitFor({ state: "attached" });
  await page.getByRole("button", { name: "Fit to the window" }).click();
  await sleep(400);
  for (let step = 0; step < zoomSteps; step++) await page.getByRole("button", { name: "Zoom in" }).click({ delay: 150 });
  await sleep(1500);
  const { gaps, places } = await page.evaluate(async (frames) => {
    const [pane, viewport] = [".react-flow__pane", ".react-flow__viewport"].map((name) => document.querySelector(name));
    const send = (type, angle) =>
      pane.dispatchEvent(new MouseEvent(type, { bubbles: true, view: window, clientX: 500 + 200 * Math.sin(angle), clientY: 400 + 150 * Math.cos(angle) }));
    const [times, places] = [[], new Set()];
    send("mousedown", 0);
    for (let frame = 0; frame <= frames; frame++) {
      times.push(await new Promise(requestAnimationFrame));
      places.add(viewport.style.transform);
      send("mousemove", frame / 15);
    }
    send("mouseup", frames / 15);
    return { gaps: times.slice(1).map((time, index) => time - times[index]), places: places.size };
  }, PAN_FRAMES);
  if (places < PAN_FRAMES * 0.9) throw new Error(`the canvas moved in only ${places} frames`);
  const rate = (1000 * gaps.length) / gaps.reduce((sum, gap) => sum + gap);
  report(what, `${rate.toFixed(0)} frames a second; 95% within ${quantile(gaps, 0.95).toFixed(0)} ms`);
  await page.context().close();
}

try {
  console.log(`${TENON}, on ${cpus().length} cores of ${cpus()[0].model}, drawn without a GPU; load ${loadavg()[0]}`);
  const { status } = project.tenon("run", "long", "--id", "long");
  const { steps } = project.tenon("runs", "show", "long");
  if (status !== "completed" || steps.length !== 10_000) throw new Error(`the long run is ${status} after ${steps.length} steps`);
  await project.serve();
  await timeToShow("The link, to the overview with its runs", "", "tbody tr");
  await timeToShow("Opening a workflow of 300 nodes", "workflows/placed", ".react-flow__edge", 300);
  await timeToShow("The same, with no positions in its file", "workflows/unplaced", ".react-flow__edge", 300);
  await pan("Panning it, with all nodes in sight", 0);
  await pan("Panning it, close enough to read", 10);
  await timeToShow("Opening a trace of 10,000 steps", "runs/long", "[role=treeitem]");
} finally {
  await Promise.all([closeBrowser(), project.close()]);
}

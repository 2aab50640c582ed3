// Loads a whole plugin, which esbuild has bundled with its dependencies and `sdk/js`.

import { define } from "./core.js";
import { state } from "./host.js";
import { jobs, progress, throwUnhandled } from "./loop.js";

/** `plugin` is what the SDK's `plugin()` returned. `places` gives the author's `FILE:LINE` for a line of the bundle. */
export const bundle = { plugin: undefined, places: undefined };

/** Runs the bundle's top-level code, and returns the manifest. */
export function evaluateBundle(source, places) {
  bundle.places = places;
  define({ state });
  bundle.plugin = (0, eval)(source)?.default;
  if (!bundle.plugin?.manifest) throw new Error("the entry file must have `export default plugin({…})`");
  if (progress.effects) {
    throw new Error("top-level code runs during the build, and cannot use timers, `fetch`, `kv` or `host`; move that into `run`");
  }
  jobs.drain();
  throwUnhandled();
  // If the top level used `Math.random`, a call must not go on from that seed.
  progress.effects++;
  return bundle.plugin.manifest;
}

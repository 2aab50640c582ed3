// Usage: node screenshots.mjs FOLDER [light|dark|phone]... Takes a picture of every page. docs/studio.png is `canvas-run`.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { closeBrowser } from "./support.mjs";
import { PHONE, tour } from "./tour.mjs";

const LOOKS = { light: { colorScheme: "light" }, dark: { colorScheme: "dark" }, phone: PHONE };

const [folder, ...chosen] = process.argv.slice(2);
mkdirSync(folder, { recursive: true });

try {
  for (const look of chosen.length > 0 ? chosen : Object.keys(LOOKS)) {
    await tour(LOOKS[look], async (name, page) => {
      await sleep(450);
      await page.screenshot({ path: join(folder, `${name}-${look}.png`) });
    });
  }
} finally {
  await closeBrowser();
}

// One process, so that all tests share one browser.
import { after } from "node:test";
import "./journey.mjs";
import "./canvas.mjs";
import "./files.mjs";
import "./unsaved.mjs";
import "./meaning.mjs";
import "./editors.mjs";
import "./controls.mjs";
import "./runs.mjs";
import "./approvals.mjs";
import "./once.mjs";
import "./typos.mjs";
import "./typing.mjs";
import "./access.mjs";
import "./project.mjs";
import "./safety.mjs";
import "./build.mjs";
import { closeBrowser } from "./support.mjs";

after(closeBrowser);

// What must hold on every page.
import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import { PHONE, tour } from "./tour.mjs";

/** Runs in the page. The themes differ only in colour, so the dark one needs only the rules about that. */
async function audit() {
  const { dataset } = document.documentElement;
  const found = [];
  for (const [theme, runOnly] of [["dark", ["color-contrast", "link-in-text-block"]], ["light", undefined]]) {
    dataset.theme = theme;
    const { violations } = await window.axe.run({ runOnly, resultTypes: ["violations"], preload: false });
    for (const { id, nodes } of violations.filter(({ impact }) => impact === "serious" || impact === "critical")) {
      found.push(...nodes.map(({ html, any }) => `${theme}: ${id}: ${html.slice(0, 120)} ${any[0]?.message ?? ""}`));
    }
  }
  return found;
}

test("axe finds nothing serious or critical on any page, light or dark", async () => {
  const [found, visited] = [[], new Set()];
  let sections;
  // Text that is still fading in has too little contrast.
  const faults = await tour({ reducedMotion: "reduce" }, async (name, page) => {
    if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
    found.push(...(await page.evaluate(audit)).map((violation) => `${name}, ${violation}`));
    visited.add(new URL(page.url()).hash);
    sections = await page.locator(".sidebar a").evaluateAll((links) => links.map(({ hash }) => hash));
  });
  assert.equal(found.join("\n"), "");
  assert.deepEqual([faults, sections.filter((hash) => !visited.has(hash))], [[], []]);
});

/** Runs in the page. The canvas is panned, so its nodes may lie outside. */
function misfits() {
  const all = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
  const isOutside = (element) => {
    const { left, right } = element.getBoundingClientRect();
    return (left < -1 || right > innerWidth + 1) && !element.closest(".react-flow__viewport");
  };
  const isSqueezed = ({ clientWidth, clientHeight }) => clientWidth < 280 || clientHeight < 150;
  const found = [...all("a, button, input, select, textarea, dialog").filter(isOutside), ...all(".code, .react-flow, .side").filter(isSqueezed)];
  if (document.documentElement.scrollWidth > innerWidth) found.push(document.body);
  return found.map(({ outerHTML }) => outerHTML.slice(0, 120));
}

test("on a phone, every control is within the screen and every editor has room", async () => {
  const found = [];
  const faults = await tour(PHONE, async (name, page) => found.push(...(await page.evaluate(misfits)).map((html) => `${name}: ${html}`)));
  assert.equal(found.join("\n"), "");
  assert.deepEqual(faults, []);
});

// Compares `Intl` with Node's. With SHOW_DIFFERENCES=1, this prints every difference.

import assert from "node:assert/strict";
import { test } from "node:test";
import { TABLE } from "./table.mjs";
import { differences } from "./tenon.mjs";

const LEAST_SHARE = 0.95;
/** The small services must not hide behind the large ones. */
const LEAST_SHARE_OF_A_SERVICE = 0.85;

test("Intl agrees with Node", (context) => {
  const differing = differences(Object.values(TABLE).flat());
  if (process.env.SHOW_DIFFERENCES) for (const { code, node, tenon } of differing) console.log(`${code}\n  node  ${node}\n  tenon ${tenon}`);
  const failed = new Set(differing.map(({ code }) => code));
  const score = (name, expressions) => {
    const agreeing = expressions.filter((code) => !failed.has(code)).length;
    context.diagnostic(`${name}: ${agreeing} of ${expressions.length}, ${((100 * agreeing) / expressions.length).toFixed(1)}%`);
    return agreeing / expressions.length;
  };
  const weak = Object.keys(TABLE).filter((service) => score(service, TABLE[service]) < LEAST_SHARE_OF_A_SERVICE);
  assert.ok(score("All", Object.values(TABLE).flat()) >= LEAST_SHARE);
  assert.deepEqual(weak, []);
});

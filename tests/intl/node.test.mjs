// Compares `Intl` with Node's. With SHOW_DIFFERENCES=1, this prints every difference.

import assert from "node:assert/strict";
import { test } from "node:test";
import { TABLE } from "./table.mjs";
import { differences } from "./tenon.mjs";

const LEAST_SHARE = 0.95;

for (const [service, expressions] of Object.entries(TABLE)) {
  test(`${service} agrees with Node`, (context) => {
    const differing = differences(expressions);
    const share = 1 - differing.length / expressions.length;
    context.diagnostic(`${service}: ${expressions.length - differing.length} of ${expressions.length}, ${(share * 100).toFixed(1)}%`);
    if (process.env.SHOW_DIFFERENCES) for (const { code, node, tenon } of differing) console.log(`${code}\n  node  ${node}\n  tenon ${tenon}`);
    assert.ok(share >= LEAST_SHARE, JSON.stringify(differing.slice(0, 10), null, 1));
  });
}

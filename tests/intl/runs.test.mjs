// Tests the run's locale, the idioms of scripts, and the limits.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { differences, project, run } from "./tenon.mjs";

const DESCRIBE = `[(1234.5).toLocaleString(), new Date(0).toLocaleDateString(), "ä".localeCompare("z"), "I".toLocaleLowerCase(), Intl.Collator().resolvedOptions().locale]`;
const AMERICAN = ["1,234.5", "1/1/1970", -1, "i", "en-US"];
const SWEDISH = ["1\u00a0234,5", "1970-01-01", 1, "i", "sv-SE"];
const GERMAN = ["1.234,5", "1.1.1970", -1, "i", "de-DE"];

const workflow = (node) => JSON.stringify({ nodes: [{ id: "a", type: "start", next: "b" }, { id: "b", type: node, next: "c" }, { id: "c", type: "stop" }] });

test("the locale comes from the run, then from tenon.toml, and never from the machine", () => {
  const tenon = project({
    "tools/t.yaml": `body: return ${DESCRIBE}`,
    "nodes/n.yaml": `body: state.set("seen", ${DESCRIBE})`,
    "workflows/w.yaml": workflow("n"),
  });
  assert.deepEqual([tenon("tool", "call", "t").result, tenon("run", "w").state.seen], [AMERICAN, AMERICAN]);
  tenon.write({ "tenon.toml": 'locale = "sv-SE"' });
  assert.deepEqual([tenon("tool", "call", "t").result, tenon("run", "w").state.seen], [SWEDISH, SWEDISH]);
  for (const locale of ["de-DE", "de_DE"]) assert.deepEqual(tenon("run", "w", "--locale", locale).state.seen, GERMAN);
  assert.match(tenon("run", "w", "--locale", "no such").error.message, /"no such" is not a language tag/);
  tenon.write({ "tenon.toml": '\nlocale = "en US"' });
  assert.match(JSON.stringify(tenon("check")), /not a language tag/);
});

test("a resumed run keeps its locale and its time", () => {
  const tenon = project({
    "tenon.toml": 'locale = "sv-SE"',
    "nodes/n.yaml": `body: const now = Temporal.Now.instant(); host.ask(${DESCRIBE} + now.toString()); state.set("seen", [${DESCRIBE}, now])`,
  });
  const paused = tenon("node", "call", "n");
  const [seen, now] = tenon.write({ "tenon.toml": 'locale = "de-DE"' })("resume", paused.run_id, "yes").state.seen;
  assert.deepEqual([seen, paused.pauses[0].prompt], [SWEDISH, SWEDISH + now]);
  assert.ok(Math.abs(Date.parse(now) - Date.now()) < 60_000);
});

test("a snapshot does not hold the locale", () => {
  const tenon = project({
    "lib/own.js": "export const own = new Intl.NumberFormat();",
    "lib/fixed.js": 'export const fixed = new Intl.NumberFormat("de-CH");',
    "tools/t.yaml": 'body: |\n  import { fixed } from "../lib/fixed.js";\n  import { own } from "../lib/own.js";\n  return [own.format(0.5), fixed.format(0.5), (0.5).toLocaleString()]',
  });
  assert.deepEqual(tenon("tool", "call", "t").result, ["0.5", "0.5", "0.5"]);
  assert.deepEqual(tenon.write({ "tenon.toml": 'locale = "de-DE"' })("tool", "call", "t").result, ["0,5", "0.5", "0,5"]);
});

// Release 9d316d0 wrote the backup. Its body stores three texts under their own names, asks, and reads them back.
test("a run that was paused before there were locales formats and sorts as it did", () => {
  const tenon = project({ backup: readFileSync(new URL("paused-format-1.tenon", import.meta.url)) });
  tenon("runs", "restore", "backup");
  const [{ run_id }] = tenon("runs", "list");
  assert.deepEqual(tenon("resume", run_id, "yes").state.stored, ["1234.5", "01/01/1970, 12:00:00 AM", "1,_,z,ø"]);
});

test("the idioms of scripts, and their mistakes, work as in Node", () => {
  const moment = 'new Date("2025-03-09T04:05:06Z")';
  const idioms = ["America/New_York", "Asia/Kolkata", "Pacific/Auckland", "utc", "Etc/GMT+5", "US/Pacific", "Mars/Base"].flatMap((zone) => [
    `${moment}.toLocaleDateString("en-CA", { timeZone: "${zone}" })`,
    `${moment}.toLocaleString("sv-SE", { timeZone: "${zone}" })`,
    `new Date(${moment}.toLocaleString("en-US", { timeZone: "${zone}" }))`,
    `${moment}.toLocaleDateString("default", { weekday: "long", timeZone: "${zone}" })`,
    `${moment}.toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", timeZone: "${zone}", timeZoneName: "short" })`,
  ]);
  const others = [
    `[${moment}.toLocaleString(), ${moment}.toLocaleDateString(), ${moment}.toLocaleTimeString(), new Date(NaN).toLocaleString()]`,
    "new Date(-1e14).toLocaleDateString('en', { era: 'short' })",
    "Intl.DateTimeFormat().resolvedOptions()",
    "[0.1 + 0.2, 1e21, 1e-7, -0, 2n ** 70n, 1.005, 5e-324, Number.MAX_VALUE].map(Intl.NumberFormat().format)",
    '["12345678901234567890.125", "0x10", " 1e3 ", "", "abc", null, undefined, true].map(new Intl.NumberFormat("en", { maximumFractionDigits: 2 }).format)',
    '[(0).toLocaleString("en", { minimumSignificantDigits: 3 }), (9.996).toLocaleString("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 })]',
    '(19.5).toLocaleString("en", { style: "currency", currency: "usd", maximumFractionDigits: 0 })',
    '["item10", "Item2", "item1"].sort((a, b) => a.localeCompare(b, undefined, { numeric: true, sensitivity: "base" }))',
    '["Öl", "Of", "Od"].sort(new Intl.Collator("de-u-co-phonebk").compare)',
    '["\\ud800".localeCompare("a"), "a".localeCompare(), "ΟΔΟΣ ".repeat(999).toLocaleLowerCase("el")]',
    'new Intl.ListFormat("en").formatToParts(["", "\\ud800", "x".repeat(99)]).map(({ value }) => escape(value)).join("")',
    '[...new Intl.Segmenter("en", { granularity: "sentence" }).segment("One. ".repeat(2000) + "A " + "b ".repeat(9000) + "end. Two.")].map((s) => s.index)',
    '[...new Intl.Segmenter().segment("👩‍👩‍👧é🇵🇹".repeat(3000))].length',
    'new Intl.Segmenter("en", { granularity: "word" }).segment("ab cd ".repeat(2000)).containing(9004).index',
    '["calendar", "collation", "currency", "numberingSystem", "timeZone", "unit"].map((key) => Intl.supportedValuesOf(key).filter((value) => /^(roc|emoji|EUR|thai|Europe.Lisbon|meter)$/.test(value)))',
    'Intl.supportedValuesOf("unit").map((unit) => (2).toLocaleString("fr", { style: "unit", unit, unitDisplay: "long" }))',
    '[Intl.NumberFormat() instanceof Intl.NumberFormat, new (class extends Intl.DateTimeFormat {})("de").format(0), `${Intl}`, Object.keys(Intl)]',
    '(1).toLocaleString(new Intl.Locale("ar-EG"))',
    '(1).toLocaleString("en_US")',
    "(1).toLocaleString(null)",
    '(1).toLocaleString("en", { style: "currency" })',
    '(1).toLocaleString("en", { minimumFractionDigits: 3, maximumFractionDigits: 1 })',
    'new Date(0).toLocaleString("en", { dateStyle: "long", year: "numeric" })',
    'new Date(0).toLocaleString("en", { month: "full" })',
    'new Intl.DateTimeFormat().format("2025-01-01")',
    'new Intl.RelativeTimeFormat().format(1, "eon")',
  ];
  assert.deepEqual(differences([...idioms, ...others]), []);
});

test("every time zone has Node's offsets", () => {
  const offsets = (zone) => `[0, 1e12, 1.69e12, 1.705e12].map((at) => new Date(at).toLocaleString("sv", { timeZone: "${zone}" }))`;
  assert.deepEqual(differences(Intl.supportedValuesOf("timeZone").map(offsets)), []);
});

test("durations and the clock follow the present standard, which Node 20 predates", () => {
  const results = run(`
    const duration = Temporal.Duration.from("-P1DT2H3M4.5S");
    return [
      ...["long", "narrow", "digital"].map((style) => duration.toLocaleString("en", { style })),
      new Intl.DurationFormat("de", { style: "long" }).format({ hours: 1, minutes: 30 }),
      new Date(0).toLocaleTimeString("en-US", { hour12: false }),
      new Date(0).toLocaleTimeString("en-GB", { hour12: true }),
      new Date(0).toLocaleTimeString("en-GB", { timeZone: "+05:30" }),
    ]`);
  assert.deepEqual(results, [
    "-1 day, 2 hours, 3 minutes, 4 seconds, 500 milliseconds",
    "-1d 2h 3m 4s 500ms",
    "-1 day, 2:03:04.5",
    "1 Stunde, 30 Minuten",
    "00:00:00",
    "12:00:00 am",
    "05:30:00",
  ]);
});

test("work past a limit is refused with the remedy", () => {
  assert.throws(() => run('return "a".repeat(5 << 20).localeCompare("b")'), /4 MiB.*compare a slice/);
  assert.throws(() => run('return Temporal.PlainDate.from("2024-01-01[u-ca=chinese]").add({ months: 99999 })'), /1000 years.*withCalendar/);
  assert.throws(() => run('return new Date().toLocaleString("en", { timeZone: "Berlin" })'), /"Berlin" is not a time zone; give one such as/);
});

test("the log shows the value of a Temporal object", () => {
  const tenon = project({ "tools/t.yaml": 'body: console.log([Temporal.PlainDate.from("2024-01-02")])' });
  tenon("tool", "call", "t");
  assert.match(tenon.log, /\[ Temporal.PlainDate 2024-01-02 \]/);
});

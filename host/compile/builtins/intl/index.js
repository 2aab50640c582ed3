// The global `Intl`.

import { define } from "tenon:prelude";
import { COLLATIONS, Collator } from "./collator.js";
import { CALENDARS, DateTimeFormat } from "./date-time-format.js";
import { DisplayNames } from "./display-names.js";
import { DurationFormat } from "./duration-format.js";
import { query } from "./host.js";
import { ListFormat } from "./list-format.js";
import { Locale } from "./locale.js";
import { NumberFormat, numberingSystemOf } from "./number-format.js";
import { choice, defineMembers, requestedTags } from "./options.js";
import { PluralRules } from "./plural-rules.js";
import { RelativeTimeFormat } from "./relative-time-format.js";
import { Segmenter } from "./segmenter.js";
import { UNITS } from "./units.js";

const NUMBERING_SYSTEMS = `adlm arab arabext bali beng cakm deva fullwide gujr guru hanidec hmnp java khmr knda laoo latn limb
  mlym mong mtei mymr nkoo olck orya tamldec telu thai tibt vaii`.split(/\s+/);

const SUPPORTED = {
  calendar: () => [...CALENDARS],
  collation: () => Object.keys(COLLATIONS),
  currency: () => query("currencies"),
  numberingSystem: () => NUMBERING_SYSTEMS.filter((system) => numberingSystemOf(`en-u-nu-${system}`) === system),
  timeZone: () => query("primary-time-zones"),
  unit: () => [...UNITS],
};

const classes = { Collator, DateTimeFormat, DisplayNames, DurationFormat, ListFormat, Locale, NumberFormat, PluralRules, RelativeTimeFormat, Segmenter };
for (const [name, { prototype }] of Object.entries(classes)) defineMembers(prototype, { [Symbol.toStringTag]: `Intl.${name}` });

// The three oldest services also work without `new`.
for (const name of ["Collator", "DateTimeFormat", "NumberFormat"]) {
  classes[name] = new Proxy(classes[name], { apply: (Class, _, args) => new Class(...args) });
  defineMembers(classes[name].prototype, { constructor: classes[name] });
}

define({
  Intl: defineMembers({}, {
    ...classes,
    getCanonicalLocales: (locales) => requestedTags(locales).map(({ tag }) => tag),
    supportedValuesOf: (key) => SUPPORTED[choice({ key: `${key}` }, "key", Object.keys(SUPPORTED))](),
    [Symbol.toStringTag]: "Intl",
  }),
});

// Date libraries find a zone's offset by formatting in American English, so that data is read before the snapshot.
new DateTimeFormat("en-US", { era: "short", month: "numeric", hour: "numeric", hour12: false }).formatToParts(0);
new NumberFormat("en-US").format(0);

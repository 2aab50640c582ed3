// The global `Temporal`.

import { define } from "tenon:prelude";
import { defineMembers } from "../intl/options.js";
import { classes } from "./types.js";

const { getTime } = Date.prototype;

// The time comes from `Date`, whose clock is journaled.
const instant = () => classes.Instant.fromEpochMilliseconds(Date.now());
const zonedDateTimeISO = (timeZone = "UTC") => instant().toZonedDateTimeISO(timeZone);

const Now = defineMembers({}, {
  instant,
  zonedDateTimeISO,
  timeZoneId: () => "UTC",
  plainDateTimeISO: (timeZone) => zonedDateTimeISO(timeZone).toPlainDateTime(),
  plainDateISO: (timeZone) => zonedDateTimeISO(timeZone).toPlainDate(),
  plainTimeISO: (timeZone) => zonedDateTimeISO(timeZone).toPlainTime(),
  [Symbol.toStringTag]: "Temporal.Now",
});

defineMembers(Date.prototype, {
  toTemporalInstant() {
    return classes.Instant.fromEpochMilliseconds(getTime.call(this));
  },
});

define({ Temporal: defineMembers({}, { ...classes, Now, [Symbol.toStringTag]: "Temporal" }) });

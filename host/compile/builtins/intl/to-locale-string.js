// `toLocaleString` and its relatives, on numbers, dates and arrays.

import { dateWriter } from "./date-time-format.js";
import { isFormat1Call } from "./format1.js";
import { numberWriter } from "./number-format.js";
import { defineMembers, joinParts } from "./options.js";

function replace(prototype, name, format) {
  const ofEngine = prototype[name];
  defineMembers(prototype, {
    [name](locales, options) {
      return isFormat1Call(locales, options) ? ofEngine.call(this) : format(this, locales, options);
    },
  });
}

for (const { prototype } of [Number, BigInt]) {
  const { valueOf } = prototype;
  replace(prototype, "toLocaleString", (number, locales, options) => joinParts(numberWriter(locales, options).parts(valueOf.call(number))));
}

const { getTime } = Date.prototype;
for (const [name, kind] of Object.entries({ toLocaleString: "all", toLocaleDateString: "date", toLocaleTimeString: "time" })) {
  replace(Date.prototype, name, (date, locales, options) => {
    const moment = getTime.call(date);
    return Number.isNaN(moment) ? "Invalid Date" : dateWriter(locales, options, kind).format(moment);
  });
}

for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
  replace(prototype, "toLocaleString", (list, locales, options) => Array.from(list, (item) => item?.toLocaleString(locales, options)).join());
}

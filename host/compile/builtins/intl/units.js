// The patterns of units of measure.

import { query, supplement } from "./host.js";

export const UNITS = `acre bit byte celsius centimeter day degree fahrenheit fluid-ounce foot gallon gigabit gigabyte gram
  hectare hour inch kilobit kilobyte kilogram kilometer liter megabit megabyte meter microsecond mile mile-scandinavian
  milliliter millimeter millisecond minute month nanosecond ounce percent petabyte pound second stone terabit terabyte week
  yard year`.split(/\s+/);

export function isUnit(unit) {
  const units = unit.split("-per-");
  return units.length <= 2 && units.every((simple) => UNITS.includes(simple));
}

/** The pattern for so many of a unit. `number` is in the form that the plural rules take. */
export function unitPattern(tag, unit, width, number) {
  const table = supplement(tag, "units");
  const listed = (key) => table[key]?.[["short", "long", "narrow"].indexOf(width)] || table[key]?.[0];
  const own = listed(unit);
  if (own) return own.other ? (own[query("plural", tag, false, number, null)] ?? own.other) : own;
  const [counted, divisor] = unit.split("-per-");
  if (!divisor) return query("unit", tag, `${width}-${unit}`, number);
  const per = listed(`per-${divisor}`) ?? listed("per").replace("{1}", unitPattern(tag, divisor, width, "1").replace("{0}", "").trim());
  return per.replace("{0}", unitPattern(tag, counted, width, number));
}

// Asks the host for locale data, and remembers what was built from it.

import { hostContext, hostIntl } from "tenon:prelude";

const MAX_REMEMBERED = 64;
const { parse, stringify } = JSON;

/** A string among the arguments must be well formed. A failure is thrown as the error that the standard names. */
export function query(name, ...args) {
  let answer;
  try {
    answer = hostIntl.query(name, stringify(args));
  } catch (thrown) {
    if (!thrown.payload) throw thrown;
    throw new (thrown.payload.kind === "type" ? TypeError : RangeError)(thrown.payload.message);
  }
  return parse(answer);
}

/** Keeps the latest results of `make` by `keyOf` its arguments. */
export function remembering(make, keyOf = (...args) => args.join()) {
  const results = new Map();
  return (...args) => {
    const key = keyOf(...args);
    let result = results.get(key);
    if (result === undefined) {
      if (results.size === MAX_REMEMBERED) results.clear();
      results.set(key, (result = make(...args)));
    }
    return result;
  };
}

/** A section of the data that ICU4X lacks. See `host/intl/data`. */
export const supplement = remembering((locale, section) => Object.assign(Object.create(null), ...query("supplement", locale, section)));

let localeOfRun;

/** The run's locale. It is null in a run of format 1, and undefined while a snapshot is built. */
export function runLocale() {
  if (localeOfRun === undefined) localeOfRun = parse(hostContext.info()).locale;
  return localeOfRun;
}

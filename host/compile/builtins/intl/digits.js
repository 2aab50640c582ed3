// Rounds a number to the digits that its options ask for, in decimal and so exactly.

import { choice, integer } from "./options.js";

const INCREMENTS = [1, 2, 5, 10, 20, 25, 50, 100, 200, 250, 500, 1000, 2000, 2500, 5000];
const MODES = ["ceil", "floor", "expand", "trunc", "halfCeil", "halfFloor", "halfExpand", "halfTrunc", "halfEven"];
const DECIMAL = /^[+-]?(\d*)\.?(\d*)(?:e([+-]?\d+))?$/i;

/** A number, a BigInt or decimal text as `digits` × 10 ** `exponent`. NaN and infinity have no digits. */
export function toDecimal(value) {
  if (Object(value) === value) value = typeof value.valueOf() === "bigint" ? value.valueOf() : Number(value);
  const number = Number(value);
  const isNegative = number < 0 || Object.is(number, -0);
  if (!Number.isFinite(number) && typeof value !== "bigint") return { isNegative, isNaN: Number.isNaN(number) };
  if (number === 0) return { isNegative, digits: 0n, exponent: 0 };
  const [, whole, fraction, exponent = 0] = DECIMAL.exec(`${value}`.trim()) ?? DECIMAL.exec(number);
  return { isNegative, digits: BigInt(whole + fraction), exponent: exponent - fraction.length };
}

/** The power of ten of the first digit. */
export function magnitudeOf({ digits, exponent }) {
  return digits ? `${digits}`.length - 1 + exponent : 0;
}

export function readDigitOptions(options, leastFraction, mostFraction, isCompact) {
  const minimumIntegerDigits = integer(options, "minimumIntegerDigits", 1, 21, 1);
  let [least, most] = ["minimumFractionDigits", "maximumFractionDigits"].map((name) => integer(options, name, 0, 100));
  let leastSignificant = integer(options, "minimumSignificantDigits", 1, 21);
  let mostSignificant = integer(options, "maximumSignificantDigits", leastSignificant ?? 1, 21);
  const roundingIncrement = integer(options, "roundingIncrement", 1, 5000, 1);
  if (!INCREMENTS.includes(roundingIncrement)) throw new RangeError(`\`roundingIncrement\` must be one of ${INCREMENTS.join(", ")}`);
  const roundingMode = choice(options, "roundingMode", MODES, "halfExpand");
  let roundingPriority = choice(options, "roundingPriority", ["auto", "morePrecision", "lessPrecision"], "auto");
  const trailingZeroDisplay = choice(options, "trailingZeroDisplay", ["auto", "stripIfInteger"], "auto");

  const hasSignificant = (leastSignificant ?? mostSignificant) !== undefined;
  if (roundingPriority === "auto" && isCompact && !hasSignificant && (least ?? most) === undefined) {
    [least, most, mostSignificant, roundingPriority] = [0, 0, 2, "morePrecision"];
  }
  if (hasSignificant || roundingPriority !== "auto") [leastSignificant, mostSignificant] = [leastSignificant ?? 1, mostSignificant ?? 21];
  if (hasSignificant && roundingPriority === "auto") least = most = undefined;
  else {
    least ??= Math.min(leastFraction, most ?? leastFraction);
    most ??= Math.max(roundingIncrement === 1 ? mostFraction : leastFraction, least);
    if (least > most) throw new RangeError("`maximumFractionDigits` must not be less than `minimumFractionDigits`");
  }
  if (roundingIncrement !== 1 && mostSignificant) throw new TypeError("`roundingIncrement` cannot be used with significant digits");
  if (roundingIncrement !== 1 && least !== most) throw new RangeError("`roundingIncrement` needs equal minimum and maximum fraction digits");
  return {
    minimumIntegerDigits,
    minimumFractionDigits: least,
    maximumFractionDigits: most,
    minimumSignificantDigits: leastSignificant,
    maximumSignificantDigits: mostSignificant,
    roundingIncrement,
    roundingMode,
    roundingPriority,
    trailingZeroDisplay,
  };
}

/** The number's size in units of 10 ** `position`. */
function roundAt({ isNegative, digits, exponent }, position, { roundingMode: mode, roundingIncrement }) {
  const increment = BigInt(roundingIncrement);
  const scale = 10n ** BigInt(Math.abs(exponent - position));
  const [size, step] = exponent >= position ? [digits * scale, increment] : [digits, increment * scale];
  const [steps, twiceRest] = [size / step, (size % step) * 2n];
  let goesUp = false;
  if (mode.startsWith("half") && twiceRest !== step) goesUp = twiceRest > step;
  else if (mode === "halfEven") goesUp = steps % 2n === 1n;
  else if (twiceRest) goesUp = /expand/i.test(mode) || (isNegative ? /floor/i : /ceil/i).test(mode);
  return (goesUp ? steps + 1n : steps) * increment;
}

/** The digits before and after the point, and the rounded number. */
export function round(decimal, options) {
  const { minimumSignificantDigits, maximumSignificantDigits, maximumFractionDigits, roundingPriority } = options;
  const significantAt = maximumSignificantDigits && magnitudeOf(decimal) - maximumSignificantDigits + 1;
  const isSignificant =
    roundingPriority === "auto" ? significantAt !== undefined : significantAt <= -maximumFractionDigits === (roundingPriority === "morePrecision");
  const exponent = isSignificant ? significantAt : -maximumFractionDigits;
  const digits = roundAt(decimal, exponent, options);
  const text = exponent > 0 ? digits + "0".repeat(exponent) : `${digits}`.padStart(1 - exponent, "0");
  const point = text.length + Math.min(exponent, 0);
  let kept = isSignificant ? minimumSignificantDigits - 1 - magnitudeOf({ digits, exponent }) : options.minimumFractionDigits;
  let end = text.length;
  while (end > point && text[end - 1] === "0") end--;
  if (end === point && options.trailingZeroDisplay !== "auto") kept = 0;
  return { whole: text.slice(0, point), fraction: text.slice(point, end).padEnd(kept, "0"), digits, exponent };
}

/** A rounded number as the host's plural rules take it. Only its last digits matter to them. */
export function forPlural({ whole, fraction }) {
  return (whole.length > 16 ? `1${whole.slice(-15)}` : whole) + (fraction && `.${fraction.slice(0, 16)}`);
}

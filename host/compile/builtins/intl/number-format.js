// `Intl.NumberFormat`.

import { forPlural, magnitudeOf, readDigitOptions, round, toDecimal } from "./digits.js";
import { query, remembering, supplement } from "./host.js";
import { addPart, choice, defined, fill, joinParts, keyword, resolveLocale, reusing, Service, toOptions, WIDTHS } from "./options.js";
import { isUnit, unitPattern } from "./units.js";

const symbolsOf = remembering((tag) => {
  const symbols = query("number-symbols", tag);
  // ICU4X has the separators of Arabic digits only for the languages that use those digits.
  if (/^arab/.test(symbols.numberingSystem) && !/^(ar|fa|ps|sd|ur)\b/.test(tag)) Object.assign(symbols.separators, { decimal: "٫", group: "٬" });
  return symbols;
});

/** ICU4X gives the usual symbol even where the locale writes the currency's code instead. */
function currencyIn(tag, { currency, currencyDisplay }) {
  const usesCode = currencyDisplay === "symbol" && supplement(tag, "numbers").writtenAsCodes?.includes(currency);
  return query("currency", tag, currency, usesCode ? "code" : currencyDisplay);
}

/** ICU4X's patterns have the percent sign that goes with Latin digits. */
function percentIn(tag) {
  const { percentSign } = supplement(tag, "numbers");
  const hasOwnSign = percentSign && symbolsOf(tag).numberingSystem !== "latn";
  return query("percent", tag).map((pattern) => (hasOwnSign ? pattern.replace(/\u200e?%\u200e?/, percentSign) : pattern));
}

/** The `nu` entry for `resolveLocale`. */
export function wantedDigits(options) {
  return [keyword(options, "numberingSystem"), (system) => symbolsOf(`en-u-nu-${system}`).numberingSystem === system];
}

export function numberingSystemOf(tag) {
  return symbolsOf(tag).numberingSystem;
}

function readStyle(options) {
  const style = choice(options, "style", ["decimal", "percent", "currency", "unit"], "decimal");
  const [currency, unit] = [options.currency, options.unit].map((code) => (code === undefined ? code : `${code}`));
  if (style === "currency" && currency === undefined) throw new TypeError('the style `currency` needs a `currency`, such as "EUR"');
  if (style === "unit" && unit === undefined) throw new TypeError('the style `unit` needs a `unit`, such as "meter"');
  if (currency !== undefined && !/^[a-z]{3}$/i.test(currency)) throw new RangeError(`"${currency}" is not a currency code, such as EUR`);
  if (unit !== undefined && !isUnit(unit)) throw new RangeError(`"${unit}" is not a unit; see Intl.supportedValuesOf("unit")`);
  const currencyDisplay = choice(options, "currencyDisplay", ["code", "symbol", "narrowSymbol", "name"], "symbol");
  const currencySign = choice(options, "currencySign", ["standard", "accounting"], "standard");
  const unitDisplay = choice(options, "unitDisplay", WIDTHS, "short");
  if (style === "currency") return { style, currency: currency.toUpperCase(), currencyDisplay, currencySign };
  return style === "unit" ? { style, unit, unitDisplay } : { style };
}

function readGrouping(options, fallback) {
  const given = options.useGrouping;
  if (given === undefined || given === "true" || given === "false") return fallback;
  return given === true ? "always" : Boolean(given) && choice(options, "useGrouping", ["always", "auto", "min2"]);
}

/** The work behind a `NumberFormat`, which formatters with equal arguments share. */
class NumberWriter {
  constructor(locales, options) {
    const { locale, dataTag: tag } = resolveLocale(locales, options, { nu: wantedDigits(options) });
    const style = readStyle(options);
    const notation = choice(options, "notation", ["standard", "scientific", "engineering", "compact"], "standard");
    const isCompact = notation === "compact";
    this.tag = tag;
    this.symbols = symbolsOf(tag);
    this.currency = style.currency && currencyIn(tag, style);
    this.percent = style.style === "percent" && percentIn(tag);
    const fixed = notation === "standard" ? this.currency?.digits : undefined;
    const compactDisplay = choice(options, "compactDisplay", ["short", "long"], "short");
    this.options = {
      locale,
      numberingSystem: this.symbols.numberingSystem,
      ...style,
      ...readDigitOptions(options, fixed ?? 0, fixed ?? (this.percent ? 0 : 3), isCompact),
      useGrouping: readGrouping(options, isCompact ? "min2" : "auto"),
      notation,
      compactDisplay: isCompact ? compactDisplay : undefined,
      signDisplay: choice(options, "signDisplay", ["auto", "never", "always", "exceptZero", "negative"], "auto"),
    };
    this.compactRows = isCompact && query("compact-exponents", tag, compactDisplay === "long");
    this.separators = this.currency?.separators ?? this.symbols.separators;
  }

  /** The power of ten that the notation takes out of a number of this magnitude. */
  exponentFor(magnitude) {
    if (this.compactRows) return this.compactRows.findLast(([from]) => from <= magnitude)?.[1] ?? 0;
    return this.options.notation === "scientific" ? magnitude : Math.floor(magnitude / 3) * 3;
  }

  /** Rounds the number, and gives what is left after the notation has taken out `power`. */
  scale(decimal) {
    if (this.options.notation === "standard") return round(decimal, this.options);
    const at = (magnitude) => {
      const power = this.exponentFor(magnitude);
      return { ...round({ ...decimal, exponent: decimal.exponent - power }, this.options), power, magnitude };
    };
    const first = at(magnitudeOf(decimal));
    // Rounding may carry into the next magnitude, as 999,999 becomes 1M.
    return first.digits && magnitudeOf(first) + first.power > first.magnitude ? at(first.magnitude + 1) : first;
  }

  localDigits(text) {
    const { digits } = this.symbols;
    return digits[0] === "0" ? text : text.replace(/\d/g, (digit) => digits[digit]);
  }

  digitParts({ whole, fraction }) {
    const { useGrouping, minimumIntegerDigits } = this.options;
    const { decimal, group, sizes } = this.separators;
    const text = whole.padStart(minimumIntegerDigits, "0");
    const least = useGrouping === "always" ? 1 : Math.max(sizes[2], useGrouping === "min2" ? 2 : 1);
    const parts = [];
    let end = text.length;
    if (useGrouping && sizes[0] && end >= sizes[0] + least) {
      for (let size = sizes[0]; end > size; end -= size, size = sizes[1] || sizes[0]) {
        parts.push({ type: "integer", value: this.localDigits(text.slice(end - size, end)) }, { type: "group", value: group });
      }
    }
    parts.push({ type: "integer", value: this.localDigits(text.slice(0, end)) });
    parts.reverse();
    if (fraction) parts.push({ type: "decimal", value: decimal }, { type: "fraction", value: this.localDigits(fraction) });
    return parts;
  }

  numberParts(rounded) {
    const { power, magnitude } = rounded;
    const parts = this.digitParts(rounded);
    if (power === undefined) return parts;
    if (this.compactRows) {
      const row = this.compactRows.findLastIndex(([from]) => from <= magnitude);
      const isLong = this.options.compactDisplay === "long";
      return power ? fill(query("compact", this.tag, isLong, row, forPlural(rounded)), "compact", parts) : parts;
    }
    parts.push({ type: "exponentSeparator", value: supplement(this.tag, "numbers").exponential });
    if (power < 0) parts.push(...fill(this.symbols.minus[0], "exponentMinusSign"));
    return [...parts, { type: "exponentInteger", value: this.localDigits(`${Math.abs(power)}`) }];
  }

  signOf({ isNegative, isNaN }, isZero) {
    const { signDisplay } = this.options;
    if (signDisplay === "never" || ((isZero || isNaN) && (signDisplay === "exceptZero" || signDisplay === "negative"))) return undefined;
    return isNegative ? "minus" : signDisplay === "always" || signDisplay === "exceptZero" ? "plus" : undefined;
  }

  signParts(sign) {
    if (sign === "approximately") return fill(supplement(this.tag, "numbers").approximatelySign, "approximatelySign");
    return fill(this.symbols[sign][0], `${sign}Sign`);
  }

  withSign(parts, sign) {
    if (!sign) return parts;
    return fill("{0}{1}{2}", "literal", this.signParts(sign), parts, fill(this.symbols[sign]?.[1] ?? "", `${sign}Sign`));
  }

  withSymbol(parts, sign) {
    const [positive, negative] = this.currency[this.options.currencySign];
    const symbol = fill(this.currency.symbol, "currency");
    const signed = negative?.replace(this.symbols.minus[0], "-").replace(/[-−]/, "{2}");
    if (sign && signed && (sign === "minus" || signed !== negative)) return fill(signed, "literal", parts, symbol, this.signParts(sign));
    return this.withSign(fill(positive, "literal", parts, symbol), sign);
  }

  /** `isApproximate` marks a range whose ends look the same. */
  parts(value, isApproximate) {
    const { currency, currencyDisplay, unit, unitDisplay } = this.options;
    const decimal = toDecimal(value);
    if (this.percent) decimal.exponent += 2;
    const rounded = decimal.digits === undefined ? undefined : this.scale(decimal);
    const special = () => [decimal.isNaN ? { type: "nan", value: supplement(this.tag, "numbers").nan } : { type: "infinity", value: "∞" }];
    let parts = rounded ? this.numberParts(rounded) : special();
    const sign = this.signOf(decimal, rounded?.digits === 0n) ?? (isApproximate ? "approximately" : undefined);
    if (this.percent) parts = fill(this.percent[sign ? 1 : 0], "percentSign", parts, sign && this.signParts(sign));
    else parts = currency && currencyDisplay !== "name" ? this.withSymbol(parts, sign) : this.withSign(parts, sign);
    if (isApproximate && sign !== "approximately") parts = this.withSign(parts, "approximately");
    if (!unit && currencyDisplay !== "name") return parts;

    const count = rounded ? `${forPlural(rounded)}c${this.compactRows ? rounded.power : 0}` : "100";
    if (unit) return fill(unitPattern(this.tag, unit, unitDisplay, count), "unit", parts);
    const [pattern, name] = query("currency-name", this.tag, currency, count);
    return fill(pattern, "literal", parts, [{ type: "currency", value: name }]);
  }

  rangeParts(start, end) {
    if (start === undefined || end === undefined) throw new TypeError("a range needs a start and an end");
    if (toDecimal(start).isNaN || toDecimal(end).isNaN) throw new RangeError("a range cannot begin or end with NaN");
    const from = (source, parts) => parts.map((part) => ({ ...part, source }));
    const sides = [this.parts(start), this.parts(end)];
    if (joinParts(sides[0]) === joinParts(sides[1])) return from("shared", this.parts(start, true));

    const isNumber = ({ type }) => /^(integer|fraction|infinity|compact|exponentInteger)$/.test(type);
    const [first, last] = sides.map((parts) => {
      const [begins, ends] = [parts.findIndex(isNumber), parts.findLastIndex(isNumber) + 1];
      return { before: parts.slice(0, begins), number: parts.slice(begins, ends), after: parts.slice(ends) };
    });
    // A unit is written once. So is a symbol or a sign that both ends have, unless it is a single character.
    const affixes = ({ before, after }) => `${joinParts(before)}|${joinParts(after)}`;
    const hasName = this.options.unit || this.options.currencyDisplay === "name";
    const isShared = hasName ? joinParts(first.before) === joinParts(last.before) : affixes(first) === affixes(last) && affixes(first).length > 2;
    const [left, right] = isShared ? [first.number, last.number] : sides;
    const isBare = left.every(({ type }) => /^(integer|group|decimal|fraction)$/.test(type));
    let separator = supplement(this.tag, "numbers").range.replace(/\{\d\}/g, "");
    if (!isBare && separator === separator.trim()) separator = ` ${separator} `;
    const parts = isShared ? from("shared", last.before) : [];
    const rest = [...from("startRange", left), { type: "literal", value: separator, source: "shared" }, ...from("endRange", right)];
    for (const part of [...rest, ...(isShared ? from("shared", last.after) : [])]) addPart(parts, part);
    return parts;
  }
}

export const numberWriter = reusing((locales, options) => new NumberWriter(locales, toOptions(options)));

export class NumberFormat extends Service {
  #writer;
  #format;

  constructor(locales, options) {
    super();
    this.#writer = numberWriter(locales, options);
  }

  get format() {
    return (this.#format ??= (value) => joinParts(this.#writer.parts(value)));
  }

  formatToParts(value) {
    return this.#writer.parts(value);
  }

  formatRange(start, end) {
    return joinParts(this.#writer.rangeParts(start, end));
  }

  formatRangeToParts(start, end) {
    return this.#writer.rangeParts(start, end);
  }

  resolvedOptions() {
    return defined(this.#writer.options);
  }
}

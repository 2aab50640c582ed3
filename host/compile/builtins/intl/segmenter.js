// `Intl.Segmenter`.

import { query } from "./host.js";
import { choice, resolveLocale, Service, toOptions } from "./options.js";

/** The most text that the host takes at once. */
const WINDOW = 4096;
/** A boundary depends on the text after it, so those this near the end of a window are found again. */
const MARGIN = 256;

/** The segments of a text, which are found as far as they are asked for. */
class Segments {
  #input;
  #granularity;
  /** The end of each segment so far, and whether it is a word. */
  #ends = [];
  #scanned = 0;

  constructor(input, granularity) {
    [this.#input, this.#granularity] = [input, granularity];
  }

  #scan() {
    const start = this.#scanned;
    const isLast = start + WINDOW >= this.#input.length;
    const found = query("segment", this.#granularity, this.#input.slice(start, start + WINDOW).toWellFormed());
    const certain = isLast ? found : found.filter(([end]) => end < WINDOW - MARGIN);
    for (const [end, isWordLike] of certain) this.#ends.push([start + end, isWordLike]);
    if (certain.length) this.#scanned = this.#ends.at(-1)[0];
    // A segment that fills the window goes on in the next one, which must not begin inside a surrogate pair.
    else this.#scanned += WINDOW / 2 + (this.#input.codePointAt(start + WINDOW / 2 - 1) > 0xffff);
  }

  #segment(number) {
    const [index, [end, isWordLike]] = [this.#ends[number - 1]?.[0] ?? 0, this.#ends[number]];
    const segment = { segment: this.#input.slice(index, end), index, input: this.#input };
    return this.#granularity === "word" ? { ...segment, isWordLike } : segment;
  }

  containing(position) {
    const index = Math.trunc(position) || 0;
    if (index < 0 || index >= this.#input.length) return undefined;
    while (!(this.#ends.at(-1)?.[0] > index)) this.#scan();
    let [low, high] = [0, this.#ends.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#ends[middle][0] > index) high = middle;
      else low = middle + 1;
    }
    return this.#segment(low);
  }

  *[Symbol.iterator]() {
    for (let number = 0; ; number++) {
      while (number === this.#ends.length && this.#scanned < this.#input.length) this.#scan();
      if (number === this.#ends.length) return;
      yield this.#segment(number);
    }
  }
}

export class Segmenter extends Service {
  #options;

  constructor(locales, given) {
    super();
    const options = toOptions(given);
    const { locale } = resolveLocale(locales, options);
    this.#options = { locale, granularity: choice(options, "granularity", ["grapheme", "word", "sentence"], "grapheme") };
  }

  segment(text) {
    return new Segments(`${text}`, this.#options.granularity);
  }

  resolvedOptions() {
    return { ...this.#options };
  }
}

/** Numbers as the server has them: each keeps the digits that it was written with. */

/**
 * A number that JavaScript would write otherwise, such as `12.50` or a 19-digit id. It can be used for
 * arithmetic and formatting, and is written as its `digits`.
 */
export class ExactNumber extends Number {
  constructor(readonly digits: string) {
    super(digits);
  }

  override toString(): string {
    return this.digits;
  }
}

/** `digits` is a number of JSON. */
export const numberOf = (digits: string): number | ExactNumber =>
  String(Number(digits)) === digits ? Number(digits) : new ExactNumber(digits);

/** Text such as the digest `1234e567`, which is past the range of a float, and so is not taken for a number. */
export const isOutOfRange = (digits: string): boolean =>
  /^-?[\d.]+e[-+]?\d+$/i.test(digits) && !Number.isFinite(+digits);

export const isNumber = (value: unknown): value is number | ExactNumber =>
  typeof value === "number" || value instanceof ExactNumber;

// The engine has no `Intl`, and would silently ignore a locale.

function refuseLocale(name) {
  throw new TypeError(`${name} takes no locale or options here, since there is no Intl; format the value yourself`);
}

for (const [prototype, name] of [
  [Number.prototype, "toLocaleString"],
  [Date.prototype, "toLocaleString"],
  [Date.prototype, "toLocaleDateString"],
  [Date.prototype, "toLocaleTimeString"],
]) {
  const plain = prototype[name];
  prototype[name] = function (locale, options) {
    return locale === undefined && options === undefined ? plain.call(this) : refuseLocale(name);
  };
}

const compareCodePoints = String.prototype.localeCompare;

/** Compares letters first, then accents, then case, as most languages do. */
String.prototype.localeCompare = function (other, _locale, options) {
  if (options !== undefined) refuseLocale("localeCompare");
  const [a, b] = [String(this), String(other)];
  const [lowerA, lowerB] = [a, b].map((text) => text.toLowerCase().normalize("NFD"));
  const [lettersA, lettersB] = [lowerA, lowerB].map((text) => text.replace(/\p{M}/gu, ""));
  const compare = (left, right) => (left > right) - (left < right);
  return compare(lettersA, lettersB) || compare(lowerA, lowerB) || Math.sign(compareCodePoints.call(b, a));
};

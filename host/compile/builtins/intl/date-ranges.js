// Writes a range of dates, in which the fields that both ends share appear once.

import { adjust, combine, DATE_FIELDS, distance, isEmpty, isGregorian, mapFields, only, skeletonOf, TIME_FIELDS } from "./date-patterns.js";
import { supplement } from "./host.js";
import { addPart, fill, joinParts } from "./options.js";

/** The fields that can differ, from the largest to the smallest. */
const ORDER = "GyMdahmsS";

/** The locale's pattern for a range in which `field` is the largest that differs. It holds some fields twice. */
function rangePattern(writer, skeleton, field) {
  // The table's skeletons have no period, and only one letter for the time zone.
  const hour = skeleton.h && (/[hK]/.test(skeleton.h) ? "h" : "H");
  const wanted = skeleton.h ? only({ h: hour, m: skeleton.m, s: skeleton.s, v: skeleton.v && "v" }, "hmsv") : skeleton;
  const offers = Object.entries(supplement(writer.tag, "ranges")).map(([key, patterns]) => ({ patterns, listedAs: skeletonOf(key) }));
  const [nearest] = offers.sort((a, b) => distance(wanted, a.listedAs) - distance(wanted, b.listedAs));
  if (distance(wanted, nearest.listedAs) >= 0x1000 || (!hour && !isGregorian(writer.calendar))) return undefined;
  const pattern = nearest.patterns[field] ?? ("ah".includes(field) ? nearest.patterns[hour] : undefined);
  return pattern && adjust(pattern, hour ? only(skeleton, "v") : skeleton, nearest.listedAs).replace(/v(?=([^']*'[^']*')*[^']*$)/g, skeleton.v ?? "v");
}

function twoSided(write, pattern, start, end) {
  const seen = new Set();
  let second;
  mapFields(pattern, (_, field, at) => (seen.has(field) ? (second ??= at) : seen.add(field)));
  const sides = [write(pattern.slice(0, second), start), second ? write(pattern.slice(second), end) : []];
  const isRepeated = ({ type }) => type !== "literal" && sides.every((side) => side.some((part) => part.type === type));
  return sides.flatMap((side, index) => {
    const [first, last] = [side.findIndex(isRepeated), side.findLastIndex(isRepeated)];
    return side.map((part, at) => ({ ...part, source: at < first || at > last ? "shared" : ["startRange", "endRange"][index] }));
  });
}

function rangeOf(writer, { pattern, zone }, start, end) {
  const write = (text, moment) => writer.write(text, zone, moment);
  const from = (source, parts) => parts.map((part) => ({ ...part, source }));
  const join = (text, ...sides) => fill(text, "literal", ...sides).map((part) => ({ source: "shared", ...part }));
  const both = (text) => join(writer.patterns.named.range, from("startRange", write(text, start)), from("endRange", write(text, end)));

  const skeleton = skeletonOf(pattern);
  // In a range, the locale chooses the lengths of a time's fields.
  for (const letter of "hms") skeleton[letter] &&= skeleton[letter][0];
  const differs = (run) => joinParts(write(run, start)) !== joinParts(write(run, end));
  const field = [...ORDER].find((letter) => differs({ h: "H", S: `s.${skeleton.S ?? "S"}` }[letter] ?? letter));
  const smallest = [...ORDER].findLast((letter) => skeleton[letter] || (letter === "d" && skeleton.E));
  if (!field || ORDER.indexOf(field) > ORDER.indexOf(smallest)) return from("shared", write(pattern, start));

  const [date, time] = [only(skeleton, DATE_FIELDS), only(skeleton, TIME_FIELDS)];
  if (DATE_FIELDS.includes(field)) {
    // The fields that tell the two ends apart are added if they were not asked for.
    const needed = isEmpty(date) ? "yMd" : ORDER.slice(ORDER.indexOf(field), isEmpty(time) ? ORDER.indexOf(smallest) : 4);
    const added = [...needed].filter((letter) => !skeleton[letter]);
    const wider = { ...skeleton, ...Object.fromEntries(added.map((letter) => [letter, letter])) };
    const range = isEmpty(time) && rangePattern(writer, wider, field);
    return range ? twoSided(write, range, start, end) : both(writer.patterns.best(wider));
  }
  const range = rangePattern(writer, time, field);
  const [glue, day] = [writer.patterns.named["join-range"], !isEmpty(date) && writer.patterns.best(date)];
  if (range) return twoSided(write, day ? combine(glue, range, day) : range, start, end);
  const times = both(writer.patterns.best(time));
  return day ? join(glue.replaceAll("'", ""), times, from("shared", write(day, start))) : times;
}

export function rangeParts(writer, layout, start, end) {
  const parts = [];
  for (const { type, value, source } of rangeOf(writer, layout, start, end)) addPart(parts, { type, value, source });
  return parts;
}

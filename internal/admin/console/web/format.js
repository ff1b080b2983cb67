// @ts-check
// Numbers and times as text. A figure that is not known is a dash.

/** @typedef {(value: ?number | undefined) => string} Format */

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, useGrouping: false });

/**
 * @param {number} base
 * @param {string[]} units
 * @returns {Format}
 */
function scaled(base, units) {
  return (value) => {
    if (value === null || value === undefined) return "–";
    let unit = 0;
    for (; value >= base - 0.5 && unit < units.length - 1; unit++) value /= base;
    return threeDigits.format(value < 1 ? Number(value.toFixed(2)) : value) + units[unit];
  };
}

export const compact = scaled(1000, ["", "k", "M", "G"]);
export const bytes = scaled(1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
export const micros = scaled(1000, [" µs", " ms", " s"]);

/** @type {Format} */
export const whole = (value) => value?.toLocaleString("en") ?? "–";

/** @type {Format} */
export const percent = (share) => (share === null || share === undefined ? "–" : `${Number((100 * share).toFixed(1))}%`);

/**
 * @param {number} n
 * @param {string} noun
 */
export const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} at */
export const clock = (at) => new Date(at).toTimeString().slice(0, 8);

/** @param {number} at */
export const dateTime = (at) => `${new Date(at).toLocaleDateString("sv")} ${clock(at)}`; // Swedish dates are ISO 8601's.

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.max(0, Math.round(millis / 1000));
  if (seconds < 1) return "under 1 s";
  return seconds < 120 ? `${seconds} s` : seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/**
 * Returns the first few of the ranges in "0-99,512".
 * @param {string} ranges
 */
export function fewRanges(ranges) {
  const all = ranges.replaceAll("-", "–").split(",");
  return all.slice(0, 3).join(", ") + (all.length > 3 ? ` and ${all.length - 3} more` : "");
}

/**
 * Makes a sentence of a message. A name at its start keeps its case.
 * @param {string} text
 */
export function sentence(text) {
  const capitalized = /^[a-z]+ (?!is )|^(there|it) /.test(text) ? text[0].toUpperCase() + text.slice(1) : text;
  return capitalized.endsWith(".") ? capitalized : `${capitalized}.`;
}

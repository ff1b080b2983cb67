// @ts-check
// The load of the slots over time. Slots run from left to right, as in the picture of their owners, and now is at the top.

import { h } from "./dom.js";
import { bytes, clock, compact, micros } from "./format.js";
import { marks, marksLegend, marksNear, plot, timePlace, timeTicks } from "./plot.js";
import { binSlots, bins, slotTicks } from "./slotmap.js";
import { store } from "./store.js";

/** @typedef {import("./types.js").HeatRow} HeatRow */

/** @type {Record<string, (value: number) => string>} */
const units = {
  commands: (value) => `${compact(value)} commands/s`,
  cpu: (value) => `${micros(value)} of CPU/s`,
  bytes: (value) => `${bytes(value)}/s`,
};

const height = 720; // of the canvas: one line for each sample of an hour
const ramp = [[18, 16, 44], [70, 28, 112], [152, 44, 112], [224, 84, 62], [250, 166, 40], [252, 246, 176]];

/** @param {number} heat from 0 to 1 */
function color(heat) {
  const place = heat * (ramp.length - 1);
  const below = Math.min(Math.floor(place), ramp.length - 2);
  return ramp[below].map((channel, i) => channel + (ramp[below + 1][i] - channel) * (place - below));
}

/** The scale is logarithmic over three decades, so that one hot slot does not make all others black. */
const decades = 3;
const shades = Array.from({ length: 256 }, (_, i) => [...color(i / 255), 255]);

/**
 * The newest row lasts until the next is due.
 * @param {HeatRow[]} rows
 * @param {number} i
 */
const endOf = (rows, i) => rows[i].at + (i === rows.length - 1 ? 1.5 * (rows[i].at - rows[i].since) : 0);

/**
 * What each canvas shows, so that moving the cursor does not paint it again.
 * @type {WeakMap<HTMLCanvasElement, HeatRow[]>}
 */
const painted = new WeakMap();
let paintedSpan = 0;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {HeatRow[]} rows
 * @param {number} most
 */
function paint(canvas, rows, most) {
  if (painted.get(canvas) === store.heat[store.measure] && paintedSpan === store.span) return;
  painted.set(canvas, store.heat[store.measure]);
  paintedSpan = store.span;
  const image = new ImageData(bins, height);
  const lineOf = (/** @type {number} */ at) => Math.min(Math.max(Math.round((1 - timePlace(at)) * height), 0), height);
  rows.forEach((row, i) => {
    const pixels = row.values.flatMap((value) => shades[Math.round(255 * Math.max(1 + Math.log10(value / most) / decades, 0))]);
    for (let line = lineOf(endOf(rows, i)); line < lineOf(row.since); line++) image.data.set(pixels, line * bins * 4);
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}

export function heatMap() {
  const rows = (store.heat[store.measure] ?? []).filter((row) => timePlace(row.at) > 0);
  const hottest = Math.max(0, ...rows.map((row) => Math.max(...row.values)));
  const most = Math.max(hottest, 100);
  const unit = units[store.measure];
  const describe = (/** @type {{x: number, y: number}} */ { x, y }) => {
    const bin = Math.floor(x * bins);
    const row = rows.find((_, i) => timePlace(endOf(rows, i)) >= 1 - y);
    const measured = row && timePlace(row.since) <= 1 - y;
    return [
      h("div.muted", null, `Slots ${bin * binSlots}–${(bin + 1) * binSlots - 1}`, measured && `, ${clock(row.at)}`),
      h("strong", null, measured ? unit(row.values[bin]) : "Not measured"),
      measured && row.values[bin] > 0 && h("div", null, `Most in slot ${bin * binSlots + row.hottest[bin]}`),
      marksNear(1 - y),
    ];
  };
  const y = timeTicks().map(({ at, label }) => ({ at: 1 - at, label }));
  const gradient = `background: linear-gradient(to right, ${ramp.map((stop) => `rgb(${stop})`)})`;
  return h("div.chart", null,
    h("div.legend", null, h("span", null, "0", h("span.ramp", { style: gradient }), `${unit(most)} in ${binSlots} slots (logarithmic)`), marksLegend()),
    plot({ id: "heat", label: "Load of the slots over time", x: slotTicks, y, step: { x: 1 / bins, y: Math.max(5000 / store.span, 0.005) }, describe },
      h("canvas", { width: bins, height, paint: (canvas) => paint(canvas, rows, most) }), marks(true),
      hottest === 0 && h("p.idle", null, rows.length ? "No load yet. Send the cluster some commands." : "Measuring…")));
}

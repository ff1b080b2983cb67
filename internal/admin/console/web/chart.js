// @ts-check
// Line charts of the history.

import { h } from "./dom.js";
import { clock, count } from "./format.js";
import { marks, marksNear, plot, timePlace, timeTicks } from "./plot.js";
import { store } from "./store.js";

/** @typedef {import("./types.js").Figure} Figure */
/** @typedef {import("./types.js").Point} Point */
/** @typedef {{figure: Figure, name: string, limit?: boolean}} Series */
/** @typedef {"decimal" | "binary" | "share" | "log"} ScaleKind */

/** Points that are further apart are not joined: the console was not running, or not heard. */
const longestGap = 25_000;
/** A limit that is more than this many times the first series would flatten that, and is only in the legend. */
const farLimit = 4;

/**
 * Returns an axis's ticks, and the height from 0 to 1 of each value.
 * @param {ScaleKind} kind
 * @param {number[]} values
 */
function scaleFor(kind, values) {
  const most = kind === "share" ? 1 : Math.max(...values, kind === "log" ? 100 : kind === "binary" ? 4096 : 4);
  if (kind === "log") {
    const least = Math.min(...values, 1) < 1 ? -1 : 0;
    const decades = Math.ceil(Math.log10(most)) - least;
    return {
      ticks: Array.from({ length: decades + 1 }, (_, i) => 10 ** (least + i)),
      height: (/** @type {number} */ value) => Math.max(Math.log10(value) - least, 0) / decades,
    };
  }
  const unit = kind === "binary" ? 1024 ** Math.floor(Math.log2(most) / 10) : 1;
  const decade = unit * 10 ** Math.floor(Math.log10(most / unit / 4));
  const step = decade * ([1, 2, 2.5, 5].find((factor) => 4 * factor * decade >= most) ?? 10);
  const steps = Math.ceil(most / step);
  return { ticks: Array.from({ length: steps + 1 }, (_, i) => i * step), height: (/** @type {number} */ value) => value / (steps * step) };
}

/**
 * Returns the runs of points that have a figure, as places in a box of 1000 by 100.
 * @param {Point[]} points
 * @param {Figure} figure
 * @param {(value: number) => number} height
 */
function runsOf(points, figure, height) {
  /** @type {string[][][]} */
  const runs = [];
  points.forEach((point, i) => {
    const value = point[figure];
    if (value === null) return;
    if (i === 0 || points[i - 1][figure] === null || point.at - points[i - 1].at > longestGap) runs.push([]);
    runs[runs.length - 1].push([(1000 * timePlace(point.at)).toFixed(1), (100 - 100 * height(value)).toFixed(1)]);
  });
  return runs;
}

/**
 * @param {Point[]} points
 * @param {Series[]} series
 * @param {ReturnType<typeof scaleFor>} scale
 * @param {boolean} filled
 */
function lines(points, series, scale, filled) {
  return h("svg", { viewBox: "0 0 1000 100", preserveAspectRatio: "none", "aria-hidden": "true" },
    h("path.grid", { d: scale.ticks.map((tick) => `M0,${100 - 100 * scale.height(tick)}h1000`).join("") }),
    series.map(({ figure }) => {
      const runs = runsOf(points, figure, scale.height);
      return [
        filled && figure === series[0].figure && h("path.fill", { d: runs.map((run) => `M${run[0][0]},100L${run.join("L")}V100Z`).join("") }),
        h("path.line", { class: figure, d: runs.map((run) => `M${run.join("L")}h0`).join("") }),
      ];
    }));
}

/**
 * @param {object} chart
 * @param {string} chart.label
 * @param {Series[]} chart.series
 * @param {import("./format.js").Format} chart.format
 * @param {ScaleKind} chart.scale
 * @param {string} chart.idle what to say if there is nothing to draw
 */
export function chart({ label, series: all, format, scale: kind, idle }) {
  const points = store.points.filter((point) => timePlace(point.at) >= 0);
  const series = all.filter(({ figure }, i) => i === 0 || points.some((point) => point[figure] !== null));
  const valuesOf = (/** @type {Series} */ { figure }) => points.flatMap((point) => point[figure] ?? []);
  const drawn = series.filter((one) => !one.limit || Math.max(...valuesOf(one)) <= farLimit * Math.max(...valuesOf(series[0])));
  const values = drawn.flatMap(valuesOf);
  const scale = scaleFor(kind, values);
  const figures = (/** @type {Point | undefined} */ point) =>
    series.map(({ figure, name }) => h("div", null, h("span.key", { class: figure }), `${name} `, h("strong", null, format(point?.[figure]))));
  const describe = (/** @type {{x: number}} */ { x }) => {
    const distance = (/** @type {Point} */ point) => Math.abs(timePlace(point.at) - x);
    const point = points.reduce((best, other) => (distance(other) < distance(best) ? other : best), points[0]);
    if (!point || distance(point) * store.span > longestGap / 2) return null;
    return [h("div.muted", null, clock(point.at)), figures(point), point.missing > 0 && h("div", null, `Without ${count(point.missing, "shard")}`), marksNear(x)];
  };
  const y = scale.ticks.map((tick) => ({ at: 1 - scale.height(tick), label: format(tick) }));
  return h("div.chart", null,
    h("div.legend", null, figures(points.at(-1))),
    plot({ id: `chart-${all[0].figure}`, label, x: timeTicks(), y, step: { x: Math.max(2000 / store.span, 0.005), y: 0 }, describe },
      lines(points, drawn, scale, kind !== "log"), marks(false),
      (kind === "share" ? values.length === 0 : !values.some(Boolean)) && h("p.idle", { "data-key": "idle" }, store.points.length < 2 ? "Measuring…" : idle)));
}

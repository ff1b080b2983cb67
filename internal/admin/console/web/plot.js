// @ts-check
// What charts and the pictures of slots share: axes, marks, and a cursor that the pointer or the arrow keys move.
// Places are fractions of the plot's width and height, from its top left, so nothing has to be measured.

import { h } from "./dom.js";
import { clock } from "./format.js";
import { redraw, store } from "./store.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{at: number, label: string}} Tick */
/** @typedef {{x: number, y: number}} Place */

/** @type {?Place & {id: string}} */
let cursor = null;

/** @type {Record<string, Place>} */
const arrows = { ArrowLeft: { x: -1, y: 0 }, ArrowRight: { x: 1, y: 0 }, ArrowUp: { x: 0, y: -1 }, ArrowDown: { x: 0, y: 1 } };

/** @param {number} fraction */
export const inPercent = (fraction) => `${(100 * fraction).toFixed(3)}%`;

/** @param {number} fraction */
const inside = (fraction) => Math.min(Math.max(fraction, 0), 0.99999);

/**
 * @param {object} plot
 * @param {string} plot.id
 * @param {string} plot.label
 * @param {Tick[]} plot.x
 * @param {Tick[]} plot.y
 * @param {Place} plot.step of an arrow key; with Shift it is ten times as far
 * @param {(place: Place) => Child} plot.describe says what is at the cursor
 * @param {...Child} layers
 */
export function plot({ id, label, x, y, step, describe }, ...layers) {
  const move = (/** @type {?Place} */ to) => {
    cursor = to && { id, x: inside(to.x), y: inside(to.y) };
    redraw();
  };
  const here = cursor?.id === id ? cursor : null;
  const onpointermove = (/** @type {PointerEvent & {currentTarget: Element}} */ event) => {
    const box = event.currentTarget.getBoundingClientRect();
    move({ x: (event.clientX - box.left) / box.width, y: (event.clientY - box.top) / box.height });
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const arrow = arrows[event.key];
    if (event.key === "Escape") move(null);
    if (!arrow || event.altKey || event.metaKey) return;
    event.preventDefault();
    const far = event.shiftKey ? 10 : 1;
    const from = cursor?.id === id ? cursor : null;
    move(from ? { x: from.x + far * arrow.x * step.x, y: from.y + far * arrow.y * step.y } : { x: 1 - step.x / 2, y: step.y / 2 });
  };
  const leave = () => move(null);
  const description = here && describe(here);
  return h("div.plot", { id },
    h("div.y-axis", { "aria-hidden": "true" }, y.map((tick) => h("span", { style: `top: ${inPercent(tick.at)}` }, tick.label))),
    h("div.area", { tabindex: 0, role: "group", "aria-label": `${label}. The arrow keys move a cursor.`, onpointermove, onpointerleave: leave, onblur: leave, onkeydown },
      h("div.layers", null, ...layers),
      here && h("div.cursor", { "data-key": "x", style: `left: ${inPercent(here.x)}` }),
      here && step.y > 0 && h("div.cursor.across", { "data-key": "y", style: `top: ${inPercent(here.y)}` }),
      h("div", { "data-key": "tip", "aria-live": "polite" },
        here && description && h("div.tip", { style: here.x < 0.5 ? `left: ${inPercent(here.x)}` : `right: ${inPercent(1 - here.x)}` }, description))),
    h("div.x-axis", { "aria-hidden": "true" }, x.map((tick) => h("span", { class: tick.at > 0.97 && "last", style: `left: ${inPercent(tick.at)}` }, tick.label))));
}

/**
 * Returns where a time lies in the span that ends now, from 0 to 1.
 * @param {number} at
 */
export function timePlace(at) {
  return 1 - ((store.cluster?.now ?? 0) - at) / store.span;
}

/** @returns {Tick[]} */
export function timeTicks() {
  const now = store.cluster?.now ?? 0;
  const every = 1000 * ([20, 30, 60, 120, 300].find((seconds) => 4500 * seconds >= store.span) ?? 900);
  const ticks = [];
  for (let at = now - (now % every); timePlace(at) >= 0; at -= every) ticks.push({ at: timePlace(at), label: clock(at).slice(0, every < 60_000 ? 8 : 5) });
  return ticks;
}

/**
 * Returns the failovers and moves of the span.
 * @param {boolean} downwards whether time runs from the bottom to the top, and not from left to right
 */
export function marks(downwards) {
  return store.marks.filter((mark) => timePlace(mark.until) > 0).map((mark) => {
    const [from, to] = [Math.max(timePlace(mark.at), 0), Math.min(timePlace(mark.until), 1)];
    const style = downwards ? `top: ${inPercent(1 - to)}; height: ${inPercent(to - from)}` : `left: ${inPercent(from)}; width: ${inPercent(to - from)}`;
    return h("div.mark", { class: `${mark.kind} ${downwards ? "across" : "upright"}`, style });
  });
}

/**
 * Describes the marks that are near a place in the span.
 * @param {number} place
 */
export function marksNear(place) {
  return store.marks.filter((mark) => timePlace(mark.at) - 0.015 < place && place < timePlace(mark.until) + 0.015)
    .slice(-4).map((mark) => h("div", null, h("span.key", { class: mark.kind }), mark.text));
}

export function marksLegend() {
  return [h("span", null, h("span.key.failover"), "Failover"), h("span", null, h("span.key.move"), "Slots moving")];
}

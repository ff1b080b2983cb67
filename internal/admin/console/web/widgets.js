// @ts-check
// The small parts that views are made of.

import { h } from "./dom.js";
import { percent } from "./format.js";
import { redraw, store } from "./store.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/**
 * @param {{title: string, note?: string, tools?: Child}} head
 * @param {...Child} body
 */
export function card({ title, note, tools }, ...body) {
  return h("section.card", { "data-key": title, "aria-label": title },
    h("header", null, h("div", null, h("h2", null, title), note && h("p.note", null, prose(note))), tools && h("div.tools", null, tools)),
    ...body);
}

/**
 * Sets what a message has between backquotes as code, unless it quotes a name, which may have backquotes of its own.
 * @param {string} text
 */
export function prose(text) {
  if (/"[^"]*`[^"]*"/.test(text)) return [text];
  return text.split("`").map((part, i) => (i % 2 ? h("code", null, part) : part));
}

/**
 * @param {string} title
 * @param {string} advice
 */
export function empty(title, advice) {
  return h("div.empty", null, h("strong", null, title), h("p", null, prose(advice)));
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return h("span.badge", { class: tone }, text);
}

/**
 * @param {Tone} tone
 * @param {...Child} content
 */
export function notice(tone, ...content) {
  return h("div.notice", { class: tone }, ...content);
}

/**
 * Shows what a client has chosen, apart from the text around it.
 * @param {string} text
 */
export function literal(text) {
  return text === "" ? h("span.muted", null, "(empty)") : h("code.literal", null, text);
}

/**
 * @param {number} share from 0 to 1
 * @param {string} [label]
 */
export function meter(share, label = percent(share)) {
  return h("span.meter", null, h("span.track", null, h("span", { style: `width: ${100 * Math.min(share, 1)}%` })), h("span", null, label));
}

const palette = [
  [59, 111, 224], [24, 166, 153], [226, 160, 46], [146, 94, 214], [222, 96, 140], [106, 168, 62],
  [66, 176, 222], [204, 112, 62], [104, 120, 150], [176, 168, 64], [188, 92, 190], [44, 128, 108],
];

/** @param {number} shard */
export const shardColor = (shard) => palette[(shard - 1) % palette.length];

/** @param {number} shard */
export function shardName(shard) {
  return shard === 0 ? "–" : h("span.shard", null, h("span.swatch", { style: `background: rgb(${shardColor(shard)})` }), `Shard ${shard}`);
}

/**
 * A row of buttons, of which one is chosen.
 * @template T
 * @param {string} label
 * @param {[T, string][]} choices
 * @param {T} chosen
 * @param {(choice: T) => void} choose
 */
export function segments(label, choices, chosen, choose) {
  const button = (/** @type {[T, string]} */ [value, text]) =>
    h("button", { "aria-pressed": String(value === chosen), onclick: () => { choose(value); redraw(); } }, text);
  return h("div.segments", { role: "group", "aria-label": label }, choices.map(button));
}

export function spanPicker() {
  return segments("Time range", [[0, "Auto"], [60_000, "1 min"], [300_000, "5 min"], [3600_000, "1 hour"]], store.chosenSpan, (span) => (store.chosenSpan = span));
}

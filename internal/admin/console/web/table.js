// @ts-check
// Tables that stay small however many rows there are: each shows one page, and may have a filter.

import { h } from "./dom.js";
import { whole } from "./format.js";
import { redraw } from "./store.js";
import { empty } from "./widgets.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @template Row
 * @typedef {{title: string, cell: (row: Row) => Child, kind?: "number" | "wide" | "action"}} Column
 */

/** @type {Map<string, {page: number, filter: string}>} */
const states = new Map();

/** @param {string} id */
function stateOf(id) {
  const state = states.get(id) ?? { page: 0, filter: "" };
  states.set(id, state);
  return state;
}

/**
 * Returns the field that filters a table.
 * @param {string} id
 * @param {string} label
 */
export function filterField(id, label) {
  const state = stateOf(id);
  const oninput = (/** @type {{target: HTMLInputElement}} */ event) => {
    state.filter = event.target.value;
    state.page = 0;
    redraw();
  };
  return h("input", { type: "search", placeholder: label, "aria-label": label, value: state.filter, oninput });
}

/**
 * @template Row
 * @param {string} id
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {object} [options]
 * @param {number} [options.size] rows on a page
 * @param {(row: Row) => string | number} [options.key] keeps a row's elements with it when it moves
 * @param {(row: Row) => string} [options.text] what the filter searches
 * @param {(row: Row) => string} [options.group] rows of one group are neighbours
 * @param {(row: Row) => Child} [options.heading] of the group that a row is in
 */
export function table(id, rows, columns, options = {}) {
  const { size = 25, key, text, group, heading } = options;
  const state = stateOf(id);
  const words = state.filter.toLowerCase().split(" ").filter(Boolean);
  const found = text && words.length ? rows.filter((row) => words.every((word) => text(row).toLowerCase().includes(word))) : rows;
  if (found.length === 0) return empty("Nothing matches", "Change or clear the filter.");
  state.page = Math.min(state.page, Math.ceil(found.length / size) - 1);
  const page = found.slice(state.page * size, (state.page + 1) * size);
  const body = page.map((row, i) => [
    group && heading && (i === 0 || group(row) !== group(page[i - 1])) &&
      h("tr.group", { "data-key": `group ${group(row)}` }, h("th", { colspan: columns.length, scope: "rowgroup" }, heading(row))),
    h("tr", { "data-key": key?.(row) }, columns.map((column) => h("td", { class: column.kind, "data-title": column.title }, column.cell(row)))),
  ]);
  const head = columns.map(({ title, kind }) => h("th", { class: kind, scope: "col" }, kind === "action" ? h("span.unseen", null, title) : title));
  return h("div", { id },
    h("div.scroller", null, h("table", null, h("thead", null, h("tr", null, head)), h("tbody", null, body))),
    found.length > size && pager(state, size, found.length));
}

/**
 * @param {{page: number}} state
 * @param {number} size
 * @param {number} total
 */
function pager(state, size, total) {
  const end = Math.min((state.page + 1) * size, total);
  // A button that was disabled would lose the focus.
  const turn = (/** @type {string} */ label, /** @type {number} */ by, /** @type {boolean} */ possible) =>
    h("button", { "aria-disabled": String(!possible), onclick: () => { state.page += possible ? by : 0; redraw(); } }, label);
  return h("div.pager", null,
    h("span.muted", null, `${whole(state.page * size + 1)}–${whole(end)} of ${whole(total)}`),
    turn("Previous", -1, state.page > 0), turn("Next", 1, end < total));
}

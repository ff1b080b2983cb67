// @ts-check
// The dialog that shows a plan, and applies it if the user agrees.

import { post } from "./api.js";
import { h, render } from "./dom.js";
import { count, fewRanges, sentence } from "./format.js";
import { refresh, store } from "./store.js";
import { meter, notice, prose, shardName } from "./widgets.js";

/** @typedef {import("./types.js").Plan} Plan */
/** @typedef {import("./types.js").PlanRequest} PlanRequest */
/** @typedef {import("./dom.js").Child} Child */

const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { id: "plan", "aria-labelledby": "plan-title" }));

/** Ends the request for a plan that is no longer wanted. */
let planning = new AbortController();
dialog.onclose = () => dialog.open || planning.abort();

/**
 * Returns a button that leads to a plan. It changes nothing by itself.
 * @param {string} label
 * @param {PlanRequest} request
 * @param {string} [subject] what it is about, for those who do not see where it stands
 */
export function planButton(label, request, subject) {
  return h("button", { "aria-label": subject && `${label} ${subject}`, "aria-haspopup": "dialog", onclick: () => propose(request) }, `${label}…`);
}

/**
 * @param {string} title
 * @param {Child} body
 * @param {?Element} [action]
 */
function show(title, body, action) {
  const close = h("button", { "data-key": "close", autofocus: true, onclick: () => dialog.close() }, action ? "Cancel" : "Close");
  render(dialog, h("h2", { id: "plan-title" }, title), h("div.body", { "aria-live": "polite" }, body), h("footer", null, close, action));
  if (!dialog.isConnected) document.body.append(dialog);
  if (!dialog.open) dialog.showModal();
  if (!dialog.contains(document.activeElement)) close.focus();
}

/**
 * @param {string} title
 * @param {unknown} error
 * @param {PlanRequest} request
 */
function showFailure(title, error, request) {
  const text = error instanceof TypeError ? "The console does not answer." : sentence(/** @type {Error} */ (error).message);
  show(title, notice("bad", h("p", null, prose(text))), h("button", { "data-key": "again", onclick: () => propose(request) }, "Plan again"));
}

/** @param {PlanRequest} request */
export async function propose(request) {
  planning.abort();
  planning = new AbortController();
  const { signal } = planning;
  show("Making a plan", [h("p", null, request.by === "load" ? "Measuring the load for ten seconds." : "Asking the cluster.", " Nothing is changed yet."), h("progress")]);
  try {
    /** @type {Plan} */
    const plan = await post("plans", request, signal);
    const agree = h("button.primary", { id: "apply", "data-key": "apply", onclick: () => apply(plan, request) }, "Apply this plan");
    show(plan.title, describe(plan), plan.idle ? null : agree);
  } catch (error) {
    if (!signal.aborted) showFailure("No plan yet", error, request);
  }
}

/**
 * @param {Plan} plan
 * @param {PlanRequest} request
 */
async function apply(plan, request) {
  show(plan.title, [h("p", null, "Checking that the plan still holds."), h("progress")]);
  try {
    store.operations = await post(`plans/${plan.id}/apply`);
    dialog.close();
    refresh();
  } catch (error) {
    showFailure(plan.title, error, request);
  }
}

/** @param {Plan} plan */
function describe({ steps = [], moves = [], cautions = [], shares = [] }) {
  const list = (/** @type {string[]} */ titles, /** @type {Child[][]} */ rows) => rows.length > 0 &&
    h("div.scroller", null, h("table", null,
      h("thead", null, h("tr", null, titles.map((title) => h("th", { scope: "col" }, title)))),
      h("tbody", null, rows.map((row) => h("tr", null, row.map((cell) => h("td", null, cell)))))));
  return [
    steps.length > 0 && h("ul.steps", null, steps.map((step) => h("li", null, step))),
    cautions.map((caution) => notice("warn", h("p", null, prose(caution)))),
    list(["From", "To", "Slots", "Which"], moves.map((move) => [shardName(move.from), shardName(move.to), count(move.slots, "slot"), fewRanges(move.ranges)])),
    list(["Shard", "Load now", "Load afterwards"], shares.map((share) => [shardName(share.shard), meter(share.before), meter(share.after)])),
  ];
}

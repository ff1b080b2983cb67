// @ts-check
// The answer to "is it well?", and the banners that every view has.

import { h } from "./dom.js";
import { clock, count, duration, sentence } from "./format.js";
import { redraw, store } from "./store.js";
import { notice, prose } from "./widgets.js";

/** @typedef {import("./types.js").Cluster} Cluster */

/**
 * @param {?Cluster} cluster
 * @returns {{tone: import("./widgets.js").Tone, word: string, text: string}}
 */
export function verdict(cluster) {
  if (store.unreachable) return { tone: "plain", word: "Unknown", text: "The console does not answer" };
  if (!cluster || (!cluster.seenAt && !cluster.away)) return { tone: "plain", word: "Connecting", text: "Asking the sentinels" };
  if (cluster.away) return { tone: "warn", word: "Unknown", text: "The sentinels are away" };
  if (cluster.astray) return { tone: "bad", word: "Unknown", text: "The sentinels do not have the cluster's present map, so nothing can fail over" };
  if (!cluster.created) return { tone: "info", word: "Not formed", text: "There is no cluster yet" };
  const down = cluster.shards.filter((shard) => !shard.serving).length;
  const problems = count(cluster.problems.length, "problem");
  if (down > 0) return { tone: "bad", word: "Failing", text: `${down} of ${count(cluster.shards.length, "shard")} cannot serve` };
  if (cluster.problems.some((problem) => problem.grave)) return { tone: "bad", word: "Failing", text: "Writes are refused, or have been lost" };
  if (!cluster.led) return { tone: "warn", word: "Degraded", text: "The sentinels have no leader" };
  if (cluster.problems.length > 0) return { tone: "warn", word: "Degraded", text: `Every shard is serving, with ${problems}` };
  return { tone: "good", word: "Healthy", text: "Every shard is serving, and every replica is in sync" };
}

/** @param {?Cluster} cluster */
export function outageBanner(cluster) {
  if (store.unreachable) {
    return notice("bad", h("p", null, h("strong", null, "The console does not answer. "), cluster && `This is what it knew at ${clock(cluster.now)}. `,
      prose("Is `clusterctl` still running? The page keeps trying.")));
  }
  if (cluster?.away) {
    const since = cluster.seenAt > 0 && `Roles, states and warnings are from ${clock(cluster.seenAt)}, ${duration(cluster.now - cluster.seenAt)} ago. ` +
      "Charts and keys come from the nodes, and are live. Nothing can fail over or move without the sentinels.";
    return notice("warn", h("div", null, h("p", null, h("strong", null, "The sentinels are away. "), since), h("p.muted", null, prose(sentence(cluster.away)))));
  }
  return cluster?.created && !cluster.led &&
    notice("warn", h("p", null, h("strong", null, "The sentinels have no leader. "), "Too many are away: nothing can fail over or move, and this view may be out of date."));
}

/** How long an operation's success is shown. A failure stays until it is dismissed. */
const successFor = 30_000;

/** Says how the latest operation fares. */
export function operationBanner() {
  const operation = store.operations[0];
  if (!operation || operation.id === sessionStorage.getItem("dismissed")) return null;
  if (operation.state === "done" && (store.cluster?.now ?? 0) - operation.ended > successFor) return null;
  const dismiss = () => {
    sessionStorage.setItem("dismissed", operation.id);
    redraw();
  };
  const running = operation.state === "running";
  return notice(running ? "info" : operation.state === "done" ? "good" : "bad",
    h("p", null, h("strong", null, `${operation.title}: `), running ? "running." : prose(operation.outcome)),
    running && progress(operation),
    h("a", { href: "#operations" }, "Details"),
    !running && h("button", { onclick: dismiss }, "Dismiss"));
}

/** @param {import("./types.js").Operation} operation */
export function progress({ moves, title }) {
  const total = moves.reduce((sum, move) => sum + move.slots, 0);
  const done = moves.reduce((sum, move) => sum + move.done, 0);
  return h("progress", { "aria-label": title, "data-key": String(total > 0), ...(total > 0 && { max: total, value: done }) });
}

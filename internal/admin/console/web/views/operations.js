// @ts-check
// Forms that ask for a plan, and the operations that this console has run.

import { h } from "../dom.js";
import { clock, count, duration, whole } from "../format.js";
import { progress } from "../health.js";
import { propose } from "../plan.js";
import { redraw, store } from "../store.js";
import { table } from "../table.js";
import { badge, card, empty, meter, prose, shardName } from "../widgets.js";

/** @typedef {import("../types.js").Cluster} Cluster */
/** @typedef {import("../types.js").Operation} Operation */

/**
 * What has been chosen in each field, by its name.
 * @type {Record<string, string>}
 */
const chosen = {};

/** @param {Cluster} cluster */
export function operations(cluster) {
  if (!cluster.created) return card({ title: "Operations" }, empty("There is no cluster to operate on", "The overview says what to do."));
  const [latest, ...earlier] = store.operations;
  return [
    latest && latestCard(latest, cluster.now),
    h("div.columns", { "data-key": "forms" }, failover(cluster), drain(cluster), !cluster.name && [addShard(cluster), rebalance()]),
    earlier.length > 0 && card({ title: "Earlier operations", note: "Those of this console since it started." }, table("earlier", earlier, [
      { title: "Time", cell: (operation) => clock(operation.began) },
      { title: "Operation", cell: (operation) => operation.title },
      { title: "State", cell: stateBadge },
      { title: "Outcome", kind: "wide", cell: (operation) => prose(operation.outcome) },
    ])),
  ];
}

/** @param {Operation} operation */
const stateBadge = ({ state }) => badge(state === "running" ? "info" : state === "done" ? "good" : "bad", state);

/**
 * @param {Operation} operation
 * @param {number} now
 */
function latestCard(operation, now) {
  const { title, state, began, ended, steps, moves, outcome } = operation;
  const note = `Began at ${clock(began)}, and ${ended ? "took" : "has run for"} ${duration((ended || now) - began)}.`;
  return card({ title, note, tools: stateBadge(operation) },
    h("div.padded", { id: "operation", "aria-live": "polite" },
      state === "running" && progress(operation),
      steps.length > 0 && h("ul.steps.muted", null, steps.slice(-5).map((step) => h("li", null, prose(step)))),
      outcome && h("p", null, h("strong", null, prose(outcome)))),
    moves.length > 0 && table("operation-moves", moves, [
      { title: "From", cell: (move) => shardName(move.from) },
      { title: "To", cell: (move) => shardName(move.to) },
      { title: "Slots moved", kind: "wide", cell: (move) => meter(move.done / move.slots, `${whole(move.done)} of ${whole(move.slots)}`) },
    ], { size: 10 }));
}

/**
 * Returns a list to choose from, and its present value.
 * @param {string} name
 * @param {string} label
 * @param {string[][]} choices each a value and its text
 */
function field(name, label, choices) {
  const [value] = choices.find(([value]) => value === chosen[name]) ?? choices[0] ?? [""];
  const onchange = (/** @type {{target: HTMLSelectElement}} */ event) => {
    chosen[name] = event.target.value;
    redraw();
  };
  return { value, element: h("label", null, label, h("select", { name, value, onchange }, choices.map(([value, text]) => h("option", { value }, text)))) };
}

/**
 * @param {string} title
 * @param {string} note
 * @param {{element: Element}[]} fields
 * @param {import("../types.js").PlanRequest} request
 */
function form(title, note, fields, request) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    propose(request);
  };
  return card({ title, note }, h("form.padded", { id: request.kind, onsubmit }, fields.map((one) => one.element), h("button", { "aria-haspopup": "dialog" }, "Show the plan…")));
}

/** @param {Cluster} cluster */
function failover({ shards, nodes }) {
  const shard = field("shard", "Shard", shards.map(({ id }) => [String(id), `Shard ${id}`]));
  const replicas = nodes.filter((node) => node.role === "replica" && String(node.shard) === shard.value);
  const to = field("to", "New primary", [["", "Any in sync"], ...replicas.map((node) => [node.id, `${node.addr} (${node.state})`])]);
  return form("Fail over", "Hand a shard over to one of its replicas. No write is lost.", [shard, to], { kind: "failover", shard: Number(shard.value), to: to.value });
}

/** @param {Cluster} cluster */
function drain({ nodes }) {
  const host = field("host", "Host", [...new Set(nodes.map((node) => node.host))].map((name) => [name, name]));
  const here = nodes.filter((node) => node.host === host.value);
  const node = field("node", "Node", [["", "All of its nodes"], ...here.map(({ id, addr, role }) => [id, `${addr} (${role})`])]);
  const drained = node.value ? here.some(({ id, drained }) => id === node.value && drained === "node") : here[0]?.drained === "host";
  const note = drained ? "This is drained. The plan ends that." : "Hand over the primaries of a host or a node, before its maintenance.";
  return form("Drain", note, [host, node], { kind: drained ? "undrain" : "drain", place: node.value || host.value });
}

/** @param {Cluster} cluster */
function addShard({ nodes }) {
  const spares = nodes.filter((node) => node.role === "spare" && node.state === "up" && !node.drained).length;
  const replicas = field("replicas", "Replicas", ["1", "2", "3", "0"].map((n) => [n, n === "0" ? "None" : n]));
  const note = spares ? `Make a shard from nodes that have no role: ${count(spares, "spare")} now.` : "There is no spare node. Start some with `slotkv-node --join SENTINELS`.";
  return form("Add a shard", note, [replicas], { kind: "add-shard", replicas: Number(replicas.value) });
}

function rebalance() {
  const by = field("by", "Even out", [["slots", "The number of slots"], ["memory", "Memory"], ["load", "Measured load"]]);
  return form("Rebalance", "Give every shard its share, and spread the primaries over the hosts.", [by], { kind: "rebalance", by: by.value });
}

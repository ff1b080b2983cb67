// @ts-check
// Who owns the slots, which are moving, and which are hot.

import { h } from "../dom.js";
import { bytes, compact, count, fewRanges, whole } from "../format.js";
import { heatMap } from "../heatmap.js";
import { planButton } from "../plan.js";
import { slotMap } from "../slotmap.js";
import { refresh, store } from "../store.js";
import { table } from "../table.js";
import { card, empty, meter, segments, shardName, spanPicker } from "../widgets.js";
import { silenceNotice } from "./keys.js";

/** @param {import("../types.js").Cluster} cluster */
export function slots(cluster) {
  if (!cluster.created) return card({ title: "Owners" }, empty("No slot has an owner yet", "Form the cluster with `clusterctl create`."));
  const measures = segments("Measure", [["commands", "Commands"], ["cpu", "CPU"], ["bytes", "Bytes"]], store.measure, (measure) => {
    store.measure = measure;
    refresh();
  });
  const rebalance = !cluster.name && [planButton("Rebalance", { kind: "rebalance" }), planButton("Rebalance by load", { kind: "rebalance", by: "load" })];
  return [
    silenceNotice(),
    card({ title: "Owners", note: "Each of the 16384 slots is one cell, and 64 make a column.", tools: rebalance }, slotMap(cluster)),
    card({ title: "Load over time", note: "The same columns, with now at the top. A bright stripe is a hot slot.", tools: [measures, spanPicker()] }, heatMap()),
    h("div.columns", { "data-key": "lists" }, hotSlots(), movesCard(cluster.moves)),
  ];
}

function hotSlots() {
  const hot = store.load?.hotSlots ?? [];
  return card({ title: "Hottest slots" }, hot.length === 0 ? empty("No slot has any load", "The ten busiest appear here once clients send commands.") : table("hot-slots", hot, [
    { title: "Slot", cell: (slot) => slot.slot },
    { title: "Owner", cell: (slot) => shardName(slot.shard) },
    { title: "Share of load", cell: (slot) => meter(slot.share) },
    { title: "Commands/s", kind: "number", cell: (slot) => compact(slot.commands_per_second) },
    { title: "Memory", kind: "number", cell: (slot) => bytes(slot.memory) },
  ]));
}

/** @param {import("../types.js").Move[]} moves */
function movesCard(moves) {
  const note = moves.length ? `${count(moves.reduce((sum, move) => sum + move.slots, 0), "slot")} to go.` : "";
  return card({ title: "Moves under way", note }, moves.length === 0 ? empty("No slots are moving", "A rebalance shows its moves here, and as stripes above.") : table("moves", moves, [
    { title: "From", cell: (move) => shardName(move.from) },
    { title: "To", cell: (move) => shardName(move.to) },
    { title: "Slots left", kind: "number", cell: (move) => whole(move.slots) },
    { title: "Which", cell: (move) => fewRanges(move.ranges) },
  ], { size: 10 }));
}

// @ts-check
// The picture of who owns each slot. A slot is one cell, and they run down each column in turn.

import { h } from "./dom.js";
import { plot } from "./plot.js";
import { shardColor, shardName } from "./widgets.js";

/** @typedef {import("./types.js").Cluster} Cluster */

export const slotCount = 16384;
export const binSlots = 64;
export const bins = slotCount / binSlots;
export const slotTicks = [0, 4096, 8192, 12288, 16383].map((slot) => ({ at: slot / slotCount, label: String(slot) }));

/**
 * Returns a shard's number, or 0, for each slot.
 * @param {[ranges: string, shard: number][]} sets
 */
function bySlot(sets) {
  const shards = new Uint32Array(slotCount);
  for (const [ranges, shard] of sets) {
    for (const range of ranges.split(",").filter(Boolean)) {
      const ends = range.split("-").map(Number);
      shards.fill(shard, ends[0], ends[ends.length - 1] + 1);
    }
  }
  return shards;
}

/** @param {Cluster} cluster */
export function slotMap(cluster) {
  const owners = bySlot(cluster.shards.map((shard) => [shard.ranges, shard.id]));
  const targets = bySlot(cluster.moves.map((move) => [move.ranges, move.to]));
  const paint = (/** @type {HTMLCanvasElement} */ canvas) => {
    const image = new ImageData(bins, binSlots);
    owners.forEach((owner, slot) => {
      const [x, y] = [Math.floor(slot / binSlots), slot % binSlots];
      const shard = targets[slot] && y % 8 < 4 ? targets[slot] : owner;
      if (shard) image.data.set([...shardColor(shard), 255], 4 * (y * bins + x));
    });
    canvas.getContext("2d")?.putImageData(image, 0, 0);
  };
  const describe = (/** @type {{x: number, y: number}} */ { x, y }) => {
    const slot = Math.floor(x * bins) * binSlots + Math.floor(y * binSlots);
    return [
      h("div.muted", null, `Slot ${slot}`),
      h("div", null, owners[slot] ? shardName(owners[slot]) : "No owner"),
      targets[slot] > 0 && h("div", null, "Moving to ", shardName(targets[slot])),
    ];
  };
  const named = cluster.shards.length <= 12;
  return h("div.chart", null,
    h("div.legend", null,
      named ? cluster.shards.map((shard) => shardName(shard.id)) : h("span", null, "Colours repeat; point at a slot to see its shard."),
      h("span", null, h("span.swatch.striped"), "Moving, in the colours of both shards")),
    plot({ id: "owners", label: "Owners of the slots", x: slotTicks, y: [], step: { x: 1 / bins, y: 1 / binSlots }, describe },
      h("canvas", { width: bins, height: binSlots, paint })));
}

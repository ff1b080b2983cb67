// @ts-check
// Throughput, latency, memory and hit rate over time.

import { chart } from "../chart.js";
import { h } from "../dom.js";
import { bytes, clock, compact, count, duration, micros, percent } from "../format.js";
import { marksLegend, timePlace } from "../plot.js";
import { store } from "../store.js";
import { table } from "../table.js";
import { card, empty, notice, spanPicker } from "../widgets.js";

/** @param {import("../types.js").Cluster} cluster */
export function charts(cluster) {
  const missing = store.points.at(-1)?.missing;
  const unheard = cluster.nodes.find((node) => node.unheard);
  return [
    h("div.toolbar", null, spanPicker(), h("div.legend", null, marksLegend())),
    Boolean(missing) && notice("warn", h("p", null, `These figures lack the traffic of ${count(missing ?? 0, "shard")}, whose primary does not answer. `, unheard && `${unheard.addr}: ${unheard.unheard}`)),
    h("div.columns", { "data-key": "charts" },
      card({ title: "Throughput", note: "Commands in a second, at the primaries." }, chart({
        label: "Throughput", series: [{ figure: "commands", name: "Commands/s" }], format: compact, scale: "decimal", idle: "No commands in this time. Point a client at the cluster.",
      })),
      card({ title: "Latency", note: "Time to run a command, and the mean wait for replicas and disk." }, chart({
        label: "Latency", series: [{ figure: "p99", name: "p99" }, { figure: "p50", name: "Median" }, { figure: "wait", name: "Wait" }],
        format: micros, scale: "log", idle: "No commands in this time.",
      })),
      card({ title: "Memory", note: "The data of the primaries." }, chart({
        label: "Memory", series: [{ figure: "memory", name: "Used" }, { figure: "maxMemory", name: "maxmemory", limit: true }], format: bytes, scale: "binary", idle: "No data is stored.",
      })),
      card({ title: "Hit rate", note: "The share of reads that find their key." }, chart({
        label: "Hit rate", series: [{ figure: "hitRate", name: "Hits" }], format: percent, scale: "share", idle: "No key has been read in this time.",
      }))),
    marksCard(),
  ];
}

function marksCard() {
  const marks = store.marks.filter((mark) => timePlace(mark.until) > 0).reverse();
  return card({ title: "Failovers and moves" }, marks.length === 0 ? empty("None in this time", "They are marked on the charts as they happen.") : table("marks", marks, [
    { title: "Time", cell: (mark) => clock(mark.at) },
    { title: "What", kind: "wide", cell: (mark) => [h("span.key", { class: mark.kind }), mark.text, mark.kind === "move" && ` in ${duration(mark.until - mark.at)}`] },
  ], { size: 10 }));
}

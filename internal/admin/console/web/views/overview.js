// @ts-check
// Whether the cluster is well, and what it is made of.

import { h } from "../dom.js";
import { bytes, compact, count, micros, percent, sentence, whole } from "../format.js";
import { verdict } from "../health.js";
import { planButton } from "../plan.js";
import { store } from "../store.js";
import { filterField, table } from "../table.js";
import { badge, card, empty, literal, meter, prose, shardName } from "../widgets.js";
import { nodesCard } from "./nodes.js";

/** @typedef {import("../types.js").Cluster} Cluster */
/** @typedef {import("../types.js").ClusterNode} ClusterNode */

/** A key with this share of the load is pointed out, once the cluster runs this many commands in a second. */
const hotKey = { share: 0.2, commands: 50 };

/** @param {Cluster} cluster */
export function overview(cluster) {
  return [summary(cluster), findings(cluster), cluster.created && tiles(cluster), shardsCard(cluster), nodesCard(cluster), sentinelsCard(cluster)];
}

/** @param {Cluster} cluster */
function summary(cluster) {
  const { tone, text } = verdict(cluster);
  const parts = [
    cluster.name ? `unsharded, as “${cluster.name}”` : count(cluster.shards.length, "shard"),
    `${whole(cluster.nodes.filter((node) => node.state !== "down").length)} of ${count(cluster.nodes.length, "node")} up`,
    `${cluster.sentinels.filter((sentinel) => sentinel.up).length} of ${count(cluster.sentinels.length, "sentinel")} up`,
    ...(cluster.moves.length ? [`${count(cluster.moves.reduce((sum, move) => sum + move.slots, 0), "slot")} moving`] : []),
  ];
  return h("section.verdict", { class: tone, id: "verdict", "data-key": "verdict" },
    h("span.sign", { "aria-hidden": "true" }, tone === "good" ? "✓" : tone === "warn" || tone === "bad" ? "!" : "…"),
    h("div", null, h("h2", null, text), h("p", null, cluster.away && "Last seen: ", parts.join(" · "))));
}

/** @param {Cluster} cluster */
function findings(cluster) {
  const row = (/** @type {Element} */ label, /** @type {import("../types.js").Warning} */ { text, remedy, operation }) => ({
    label,
    text: h("div", null, h("div", null, prose(sentence(text))), remedy && h("div.muted", null, prose(sentence(remedy)))),
    action: operation === "rebalance" ? planButton("Rebalance", { kind: "rebalance" }) : null,
  });
  const rows = [
    ...cluster.problems.filter((problem) => problem.grave).map((problem) => row(badge("bad", "Critical"), problem)),
    ...cluster.problems.filter((problem) => !problem.grave).map((problem) => row(badge("warn", "Warning"), problem)),
    ...(store.load?.hotKeys ?? []).filter((key) => key.share >= hotKey.share && key.commands_per_second >= hotKey.commands).map((key) => ({
      label: badge("info", "Hot key"),
      text: h("div", null, literal(key.name), ` takes ${percent(key.share)} of the load, on shard ${key.shard}.`),
      action: h("a", { href: "#keys" }, "See the keys"),
    })),
    ...cluster.advice.map((advice) => row(badge("plain", "Advice"), advice)),
  ];
  return rows.length > 0 && card({ title: cluster.problems.length ? "Needs attention" : "Worth knowing" }, table("findings", rows, [
    { title: "Severity", cell: (found) => found.label },
    { title: "What, and the way out", kind: "wide", cell: (found) => found.text },
    { title: "Action", kind: "action", cell: (found) => found.action },
  ], { size: 6 }));
}

/** @param {Cluster} cluster */
function tiles(cluster) {
  const now = store.points.slice(-3).reverse().find((point) => point.commands !== null) ?? store.points.at(-1); // A new primary makes a gap.
  /** @type {Map<number, number>} */
  const byShard = new Map();
  for (const { shard, keys } of cluster.nodes) { // Each primary comes before its replicas, which stand in for it.
    if (shard > 0 && keys !== null && !byShard.has(shard)) byShard.set(shard, keys);
  }
  const keys = [...byShard.values()].reduce((sum, n) => sum + n, 0);
  const tile = (/** @type {string} */ name, /** @type {string} */ value, /** @type {string} */ note) =>
    h("a.tile", { href: "#charts" }, h("span.muted", null, name), h("strong", null, value), h("span.muted", null, note));
  return h("div.tiles", { "data-key": "tiles" },
    tile("Throughput", compact(now?.commands), now?.missing ? `commands/s, without ${count(now.missing, "shard")}` : "commands/s"),
    tile("Latency, p99", micros(now?.p99), `median ${micros(now?.p50)}`),
    tile("Memory", bytes(now?.memory), now?.maxMemory ? `of ${bytes(now.maxMemory)}, in ${count(keys, "key")}` : `in ${count(keys, "key")}`),
    tile("Hit rate", percent(now?.hitRate), "of reads find their key"));
}

/** @param {Cluster} cluster */
function shardsCard(cluster) {
  if (cluster.astray && !cluster.created) return null;
  if (cluster.shards.length === 0) return card({ title: "Shards" }, empty("No shards yet", "Start some nodes with `--join`, and form the cluster with `clusterctl create`."));
  /** @type {Map<number, ClusterNode[]>} */
  const members = new Map();
  for (const node of cluster.nodes) members.set(node.shard, [...(members.get(node.shard) ?? []), node]);
  const shares = new Map(store.load?.seconds ? store.load.shards?.map((shard) => [shard.shard, shard.share]) : []);
  const rows = cluster.shards.map((shard) => {
    const replicas = members.get(shard.id)?.filter((node) => node.role === "replica") ?? [];
    const inSync = replicas.filter((node) => node.state === "in sync").length;
    const primary = members.get(shard.id)?.find((node) => node.role === "primary");
    return { ...shard, primary, replicas: replicas.length, inSync, trouble: !shard.serving ? 2 : Number(inSync < replicas.length), share: shares.get(shard.id) };
  });
  const paged = rows.length > 10;
  if (paged) rows.sort((a, b) => b.trouble - a.trouble);
  return card({ title: "Shards", note: paged ? "Those in trouble come first." : "", tools: paged && filterField("shards", "Filter shards") }, table("shards", rows, [
    { title: "Shard", cell: (shard) => shardName(shard.id) },
    { title: "State", cell: (shard) => [badge("good", "serving"), badge("warn", "degraded"), badge("bad", "not serving")][shard.trouble] },
    { title: "Primary", cell: (shard) => shard.primary?.addr ?? "–" },
    { title: "Replicas", cell: (shard) => (shard.replicas ? `${shard.inSync} of ${shard.replicas} in sync` : "none") },
    { title: "Slots", kind: "number", cell: (shard) => whole(shard.slots) },
    { title: "Keys", kind: "number", cell: (shard) => whole(shard.primary?.keys) },
    { title: "Commands/s", kind: "number", cell: (shard) => compact(shard.commands) },
    { title: "Share of load", cell: (shard) => (shard.share === undefined ? "–" : meter(shard.share)) },
    { title: "Action", kind: "action", cell: (shard) => shard.replicas > 0 && planButton("Fail over", { kind: "failover", shard: shard.id }, `shard ${shard.id}`) },
  ], { size: 10, key: (shard) => shard.id, text: paged ? (shard) => `shard ${shard.id} ${shard.primary?.addr}` : undefined }));
}

/** @param {Cluster} cluster */
function sentinelsCard({ sentinels }) {
  return sentinels.length > 0 && card({ title: "Sentinels" }, table("sentinels", sentinels, [
    { title: "Sentinel", cell: (sentinel) => sentinel.addr },
    { title: "Role", cell: (sentinel) => (sentinel.leader ? "leader" : "follower") },
    { title: "State", cell: (sentinel) => (sentinel.up ? badge("good", "up") : badge("bad", "down")) },
    { title: "Version", cell: (sentinel) => sentinel.version || "–" },
  ]));
}

// @ts-check
// The overview's nodes, by zone and host.

import { h } from "../dom.js";
import { bytes, count, whole } from "../format.js";
import { planButton } from "../plan.js";
import { filterField, table } from "../table.js";
import { badge, card, empty, meter, shardName } from "../widgets.js";

/** @typedef {import("../types.js").ClusterNode} ClusterNode */

const sound = ["serving", "in sync", "up"];
const pageSize = 25;
const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** @param {ClusterNode} node */
const placeOf = (node) => `${node.zone} ${node.host}`;

/** @param {import("../types.js").Cluster} cluster */
export function nodesCard({ nodes }) {
  if (nodes.length === 0) return card({ title: "Nodes" }, empty("No node has joined", "Start one with `slotkv-node --join SENTINELS`."));
  /** @type {Map<string, {nodes: number, primaries: number, troubled: boolean}>} */
  const places = new Map();
  const at = (/** @type {ClusterNode} */ node) => places.get(placeOf(node)) ?? { nodes: 0, primaries: 0, troubled: false };
  const urgent = (/** @type {ClusterNode} */ node) => nodes.length > pageSize && !sound.includes(node.state);
  for (const node of nodes) {
    const place = at(node);
    place.nodes++;
    place.primaries += Number(node.role === "primary");
    place.troubled ||= urgent(node);
    places.set(placeOf(node), place);
  }
  const sorted = [...nodes].sort((a, b) =>
    Number(at(b).troubled) - Number(at(a).troubled) || naturally(placeOf(a), placeOf(b)) || Number(urgent(b)) - Number(urgent(a)) || naturally(a.addr, b.addr));
  const heading = (/** @type {ClusterNode} */ node) => h("div", null,
    h("strong", null, node.host),
    node.zone && badge("plain", `zone ${node.zone}`),
    node.drained === "host" && badge("info", "drained"),
    h("span.muted", null, `${count(at(node).nodes, "node")}, leading ${count(at(node).primaries, "shard")}`),
    node.drained === "host" ? planButton("Undrain", { kind: "undrain", place: node.host }, `host ${node.host}`)
      : at(node).nodes > 1 && places.size > 1 && planButton("Drain host", { kind: "drain", place: node.host }, node.host));
  const note = nodes.length > pageSize ? "By zone and host. Those in trouble come first." : "By zone and host.";
  return card({ title: "Nodes", note, tools: filterField("nodes", "Filter nodes") }, table("nodes", sorted, [
    { title: "Node", cell: (node) => node.addr },
    { title: "Shard", cell: (node) => shardName(node.shard) },
    { title: "Role", cell: (node) => (node.role === "primary" ? h("strong", null, node.role) : node.role) },
    { title: "State", cell: stateOf },
    { title: "Lag", kind: "number", cell: (node) => bytes(node.lag) },
    { title: "Keys", kind: "number", cell: (node) => whole(node.keys) },
    { title: "Memory", cell: ({ memory, limit }) => (memory !== null && limit ? meter(memory / limit, `${bytes(memory)} of ${bytes(limit)}`) : bytes(memory)) },
    { title: "Version", cell: (node) => node.version || "–" },
    { title: "Action", kind: "action", cell: drainButton },
  ], {
    size: pageSize, key: (node) => node.id, group: placeOf, heading,
    text: (node) => `${node.addr} ${node.zone} shard ${node.shard} ${node.role} ${node.state} ${node.version} ${node.drained && "drained"} ${node.id}`,
  }));
}

/** @param {ClusterNode} node */
function stateOf(node) {
  return [
    badge(sound.includes(node.state) ? "good" : node.state === "down" || node.state === "faulty" ? "bad" : "warn", node.state),
    node.drained === "node" && badge("info", "drained"),
    node.unheard && h("span.badge.plain", { title: node.unheard }, "not measured"),
  ];
}

/** @param {ClusterNode} node */
function drainButton({ drained, id, addr }) {
  if (drained === "host") return null;
  return drained ? planButton("Undrain", { kind: "undrain", place: id }, addr) : planButton("Drain", { kind: "drain", place: id }, addr);
}

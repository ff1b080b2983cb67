// @ts-check
// Hot keys, big keys and slow commands.

import { h } from "../dom.js";
import { bytes, compact, count, dateTime, duration, micros, percent } from "../format.js";
import { store } from "../store.js";
import { table } from "../table.js";
import { card, empty, literal, meter, notice, shardName } from "../widgets.js";

/** @typedef {import("../types.js").Key} Key */
/** @typedef {import("../types.js").Load} Load */

/** @type {import("../table.js").Column<Key>[]} */
const naming = [
  { title: "Key", kind: "wide", cell: (key) => [literal(key.name), key.db > 0 && h("span.muted", null, ` in database ${key.db}`)] },
  { title: "Slot", kind: "number", cell: (key) => key.slot },
  { title: "Shard", cell: (key) => shardName(key.shard) },
];

const paging = { size: 10, key: (/** @type {Key} */ key) => `${key.db} ${key.slot} ${key.name}` };

export function keys() {
  const { load } = store;
  return load && [silenceNotice(), hotKeys(load), bigKeys(load), slowCommands(load)];
}

/** Says so if the load of some nodes is missing. */
export function silenceNotice() {
  const { load } = store;
  return load && load.silent > 0 && notice("warn", h("p", null, `These figures lack ${count(load.silent, "node")}. `, h("span.muted", null, load.problem)));
}

/** @param {Load} load */
function hotKeys({ hotKeys = [], seconds }) {
  if (!seconds) return card({ title: "Hot keys" }, empty("Measuring…", "The first figures take a few seconds."));
  return card({ title: "Hot keys", note: `Estimated from the last ${duration(1000 * seconds)}. Load counts commands, bytes and CPU time.` },
    hotKeys.length === 0 ? empty("No key is hot", "The busiest keys appear here once clients send commands.") : table("hot-keys", hotKeys, [
      ...naming,
      { title: "Share of load", cell: (key) => meter(key.share) },
      { title: "Commands/s", kind: "number", cell: (key) => compact(key.commands_per_second) },
      { title: "CPU", kind: "number", cell: (key) => percent(key.cpu) },
      { title: "Traffic", kind: "number", cell: (key) => `${bytes(key.bytes_in_per_second + key.bytes_out_per_second)}/s` },
    ], paging));
}

/** @param {Load} load */
function bigKeys({ bigKeys = [], searching }) {
  return card({ title: "Big keys", note: searching ? "The nodes are still searching their data, so some may be missing." : "The keys that take the most memory." },
    bigKeys.length === 0 ? empty("No big key has been found", "The nodes search their data in the background.") : table("big-keys", bigKeys, [
      ...naming,
      { title: "Type", cell: (key) => key.type },
      { title: "Memory", cell: (key) => meter(key.memory / bigKeys[0].memory, bytes(key.memory)) },
    ], paging));
}

/** @param {Load} load */
function slowCommands({ slow = [] }) {
  return card({ title: "Slow commands", note: "The latest in the slow logs of all nodes." },
    slow.length === 0 ? empty("No command has been slow", "`clusterctl config set slowlog-log-slower-than MICROSECONDS` says what counts as slow.") : table("slow", slow, [
      { title: "Command", kind: "wide", cell: (entry) => literal(entry.command) },
      { title: "Took", kind: "number", cell: (entry) => micros(entry.micros) },
      { title: "Time", cell: (entry) => dateTime(entry.at) },
      { title: "Node", cell: (entry) => entry.node },
      { title: "Client", cell: (entry) => h("span.client", null, entry.client) },
    ], { size: 10 }));
}

// @ts-check
// The JSON of the API. Times are milliseconds since 1970, by the console's clock.

/**
 * @typedef {object} Cluster
 * @property {number} now
 * @property {number} seenAt 0 if no sentinel has ever answered
 * @property {string} away why no sentinel answers now
 * @property {boolean} led
 * @property {boolean} created
 * @property {boolean} astray the sentinels have lost the cluster's map, or have an old one
 * @property {string} name of an unsharded cluster
 * @property {Warning[]} problems
 * @property {Warning[]} advice
 * @property {{addr: string, up: boolean, leader: boolean, version: string}[]} sentinels
 * @property {Shard[]} shards
 * @property {ClusterNode[]} nodes
 * @property {Move[]} moves
 */

/** @typedef {{kind: string, text: string, remedy: string, operation: string, grave: boolean}} Warning */
/** @typedef {{id: number, slots: number, ranges: string, serving: boolean, commands: ?number}} Shard */
/** @typedef {{from: number, to: number, slots: number, ranges: string, done: number}} Move */

/**
 * @typedef {object} ClusterNode
 * @property {string} id
 * @property {string} addr
 * @property {string} host
 * @property {string} zone
 * @property {number} shard
 * @property {"primary" | "replica" | "spare"} role
 * @property {string} state
 * @property {"" | "node" | "host"} drained
 * @property {string} version
 * @property {?number} keys
 * @property {?number} memory
 * @property {number} limit
 * @property {?number} lag
 * @property {string} unheard
 */

/** @typedef {"commands" | "p50" | "p99" | "wait" | "hitRate" | "memory" | "maxMemory"} Figure */
/** @typedef {Record<Figure, ?number> & {at: number, missing: number}} Point */
/** @typedef {{kind: "failover" | "move", at: number, until: number, text: string}} Mark */
/** @typedef {{at: number, since: number, values: number[], hottest: number[]}} HeatRow */

/** @typedef {{commands_per_second: number, cpu: number, bytes_in_per_second: number, bytes_out_per_second: number, share: number, keys: number, memory: number}} Usage */
/** @typedef {Usage & {name: string, db: number, slot: number, shard: number, type: string}} Key */
/** @typedef {{at: number, micros: number, command: string, node: string, client: string}} Slow */

/**
 * @typedef {object} Load
 * @property {number} seconds
 * @property {(Usage & {shard: number})[]} [shards]
 * @property {(Usage & {slot: number, shard: number})[]} [hotSlots]
 * @property {Key[]} [hotKeys]
 * @property {Key[]} [bigKeys]
 * @property {Slow[]} [slow]
 * @property {boolean} searching
 * @property {number} silent
 * @property {string} problem
 */

/** @typedef {{at: number, version: number, text: string}} ClusterEvent */
/** @typedef {{name: string, default: string, cluster: ?string, uniform: boolean, nodes: {value: string, count: number, first: string}[]}} Option */
/** @typedef {{name: string, on: boolean, noPass: boolean, passwords: number, rules: string}} User */
/** @typedef {{options: Option[], users: User[], problem: string}} Settings */

/** @typedef {{kind: "failover" | "drain" | "undrain" | "add-shard" | "rebalance", shard?: number, to?: string, place?: string, replicas?: number, by?: string}} PlanRequest */
/** @typedef {{id: string, title: string, idle: boolean, steps?: string[], moves?: Move[], cautions?: string[], shares?: {shard: number, before: number, after: number}[]}} Plan */
/** @typedef {{id: string, title: string, state: "running" | "done" | "failed", began: number, ended: number, steps: string[], moves: Move[], outcome: string}} Operation */

export {};

// @ts-check
// What the page knows, and how each part of that is brought up to date.

import { get } from "./api.js";

const keepFor = 3600_000;

export const store = {
  /** @type {?import("./types.js").Cluster} */
  cluster: null,
  /** @type {import("./types.js").Operation[]} */
  operations: [],
  /** @type {import("./types.js").Point[]} */
  points: [],
  /** @type {import("./types.js").Mark[]} */
  marks: [],
  /** @type {Record<string, import("./types.js").HeatRow[]>} by measure */
  heat: {},
  /** @type {?import("./types.js").Load} */
  load: null,
  /** @type {?import("./types.js").ClusterEvent[]} */
  events: null,
  /** @type {?import("./types.js").Settings} */
  settings: null,
  /** Set while the console's process does not answer. */
  unreachable: false,
  /** What the heat map shows. */
  measure: "commands",
  /** The milliseconds that the user wants charts and the heat map to cover, or 0. */
  chosenSpan: 0,
  /** The milliseconds that they cover. Unless that was chosen, it grows with the history from 1 to 15 minutes. */
  get span() {
    const known = (this.cluster?.now ?? 0) - (this.points[0]?.at ?? Infinity);
    return this.chosenSpan || Math.min(Math.max(known, 60_000), 900_000);
  },
};

/**
 * Returns a history with the entries that it lacks.
 * @template {{at: number}} T
 * @param {T[]} history
 * @param {(after: number) => Promise<T[]>} fetchAfter
 */
async function extended(history, fetchAfter) {
  const now = store.cluster?.now ?? Infinity;
  const kept = history.filter((entry) => entry.at > now - keepFor && entry.at < now + 60_000); // The clock may have been set back.
  return kept.concat(await fetchAfter(kept.at(-1)?.at ?? 0));
}

export const refreshers = {
  async cluster() {
    store.cluster = await get("cluster");
  },
  async operations() {
    store.operations = await get("operations");
  },
  async history() {
    store.points = await extended(store.points, async (after) => {
      const { points = [], marks = [] } = await get(`history?after=${after}`);
      store.marks = marks;
      return points;
    });
  },
  async heat() {
    const measure = store.measure;
    store.heat[measure] = await extended(store.heat[measure] ?? [], (after) => get(`heat?by=${measure}&after=${after}`));
  },
  async load() {
    store.load = await get("load");
  },
  async events() {
    store.events = await get("events");
  },
  async settings() {
    store.settings = await get("settings");
  },
};

/** Asks for the page to be drawn again. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}

/** Asks for new data now, without waiting for the next second. */
export function refresh() {
  dispatchEvent(new Event("refresh"));
}

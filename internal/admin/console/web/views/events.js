// @ts-check
// What the sentinels have decided.

import { h } from "../dom.js";
import { dateTime } from "../format.js";
import { store } from "../store.js";
import { filterField, table } from "../table.js";
import { card, empty } from "../widgets.js";

export function events() {
  const { events } = store;
  if (!events) return null;
  const head = { title: "Decisions of the sentinels", note: "Each change to the cluster's map, with its reason, the newest first." };
  if (events.length === 0) return card(head, empty("Nothing has happened yet", "Joins, failovers and moves appear here."));
  return card({ ...head, tools: filterField("events", "Filter events") }, table("events", events, [
    { title: "Time", cell: ({ at }) => [dateTime(at), h("span.muted", null, `.${String(at % 1000).padStart(3, "0")}`)] },
    { title: "Map", kind: "number", cell: (event) => event.version },
    { title: "Event", kind: "wide", cell: (event) => event.text },
  ], { key: (event) => event.version, text: (event) => event.text }));
}

// @ts-check
// The frame around the views, and the loop that keeps them current.

import { h, render } from "./dom.js";
import { clock } from "./format.js";
import { operationBanner, outageBanner, verdict } from "./health.js";
import { redraw, refresh, refreshers, store } from "./store.js";
import { charts } from "./views/charts.js";
import { events } from "./views/events.js";
import { keys } from "./views/keys.js";
import { operations } from "./views/operations.js";
import { overview } from "./views/overview.js";
import { settings } from "./views/settings.js";
import { slots } from "./views/slots.js";
import { badge, empty, segments } from "./widgets.js";

/** @type {{id: string, title: string, needs: (keyof refreshers)[], draw: (cluster: import("./types.js").Cluster) => import("./dom.js").Child}[]} */
const views = [
  { id: "overview", title: "Overview", needs: ["history", "load"], draw: overview },
  { id: "charts", title: "Charts", needs: ["history"], draw: charts },
  { id: "slots", title: "Slots", needs: ["history", "heat", "load"], draw: slots },
  { id: "keys", title: "Keys", needs: ["load"], draw: keys },
  { id: "events", title: "Events", needs: ["events"], draw: events },
  { id: "settings", title: "Settings", needs: ["settings"], draw: settings },
  { id: "operations", title: "Operations", needs: [], draw: operations },
];

const refreshEvery = 1000;
const root = h("div.app");
let theme = localStorage.getItem("theme") ?? "light dark";
let paused = false;

const currentView = () => views.find((view) => `#${view.id}` === location.hash) ?? views[0];

/** @param {string} scheme */
function setTheme(scheme) {
  theme = scheme;
  localStorage.setItem("theme", scheme);
}

function togglePause() {
  paused = !paused;
  refresh();
}

/** The title is all that shows of a tab in the background, where nothing is drawn. */
function entitle() {
  document.title = `${currentView().title} · ${paused ? "Paused" : verdict(store.cluster).word} · slotkv`;
}

function draw() {
  const { cluster } = store;
  const view = currentView();
  const health = verdict(cluster);
  document.documentElement.style.colorScheme = theme;
  const link = (/** @type {typeof view} */ { id, title }, /** @type {number} */ i) =>
    h("a", { href: `#${id}`, "aria-current": id === view.id && "page", "aria-keyshortcuts": i + 1 }, title, h("kbd", { "aria-hidden": "true" }, i + 1));
  render(root,
    h("aside", null,
      h("div.brand", null, h("span.logo"), h("strong", null, "slotkv"), h("span.muted", null, "console")),
      h("nav", { "aria-label": "Views" }, views.map(link)),
      segments("Theme", [["light dark", "Auto"], ["light", "Light"], ["dark", "Dark"]], theme, setTheme)),
    h("main", { class: (store.unreachable || Boolean(cluster?.away)) && "stale" },
      h("header.top", null,
        h("h1", { tabindex: -1 }, view.title),
        h("span", { id: "health", role: "status" }, paused ? badge("plain", "Paused") : badge(health.tone, health.word)),
        h("span.muted.updated", null, cluster && `${paused ? "Paused at" : "Updated"} ${clock(cluster.now)}`),
        h("button", { onclick: togglePause }, paused ? "Resume" : "Pause")),
      h("div.banners", { id: "banners" }, outageBanner(cluster), view.id !== "operations" && operationBanner()),
      h("div.view", { id: "view", "data-key": view.id },
        cluster?.seenAt ? view.draw(cluster) : h("section.card", null, empty(health.text, "The cluster appears here as soon as a sentinel answers.")))));
}

async function poll() {
  for (;;) {
    const asked = new Promise((resolve) => {
      const done = new AbortController();
      const wake = () => resolve(done.abort());
      addEventListener("refresh", wake, { signal: done.signal });
      setTimeout(wake, refreshEvery);
    });
    /** @type {(keyof refreshers)[]} */
    const needs = document.hidden ? ["cluster"] : ["cluster", "operations", ...currentView().needs];
    if (!paused) {
      try {
        await Promise.all(needs.map((need) => refreshers[need]().then(redraw)));
        store.unreachable = false;
      } catch {
        store.unreachable = true;
      }
    }
    redraw();
    await asked;
  }
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open], input:focus, select:focus")) return;
  const view = views[Number(event.key) - 1];
  if (view) location.hash = view.id;
  if (event.key === "/") {
    event.preventDefault();
    root.querySelector("input")?.focus();
  }
}

export function start() {
  document.body.append(root);
  let frame = 0;
  addEventListener("redraw", () => {
    entitle();
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  });
  addEventListener("hashchange", () => {
    paused = false;
    draw();
    scrollTo(0, 0);
    root.querySelector("h1")?.focus();
    refresh();
  });
  addEventListener("keydown", shortcut);
  document.addEventListener("visibilitychange", refresh);
  entitle();
  draw();
  poll();
}

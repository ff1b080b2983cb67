// @ts-check
// The cluster's options and users.

import { h } from "../dom.js";
import { count } from "../format.js";
import { store } from "../store.js";
import { filterField, table } from "../table.js";
import { badge, card, empty, literal, notice } from "../widgets.js";

export function settings() {
  const { settings } = store;
  return settings && [usersCard(settings), optionsCard(settings.options)];
}

/** @param {import("../types.js").Settings} settings */
function usersCard({ users, problem }) {
  const head = { title: "Users", note: "Change them with `ACL SETUSER` at any node. No password or hash is sent to this page." };
  if (users.length === 0) return card(head, empty("The users are not known", `They are read from a node, and ${problem}.`));
  return card({ ...head, tools: filterField("users", "Filter users") },
    problem && notice("warn", h("p", null, `This list may be out of date: ${problem}.`)),
    table("users", users, [
      { title: "User", cell: (user) => h("span.client", null, literal(user.name)) },
      { title: "State", cell: (user) => (user.on ? badge("good", "on") : badge("plain", "off")) },
      { title: "Login", cell: (user) => (user.noPass ? badge("warn", "no password needed") : user.passwords ? count(user.passwords, "password") : "not possible") },
      { title: "Rules", kind: "wide", cell: (user) => literal(user.rules) },
    ], { size: 10, text: (user) => `${user.name} ${user.rules}` }));
}

/** @param {import("../types.js").Option[]} options */
function optionsCard(options) {
  const head = { title: "Options", note: "Change one for all nodes with `clusterctl config set NAME VALUE`. Those that are set come first." };
  if (options.length === 0) return card(head, empty("The options are not known", "They appear once the sentinels have formed their group."));
  return card({ ...head, tools: filterField("options", "Filter options") }, table("options", options, [
    { title: "Option", cell: (option) => option.name },
    { title: "Value", kind: "wide", cell: valuesOf },
    { title: "Source", cell: sourceOf },
    { title: "Default", cell: (option) => h("span.client.muted", null, literal(option.default)) },
  ], { key: (option) => option.name, text: (option) => option.name }));
}

/** @param {import("../types.js").Option} option */
function valuesOf({ nodes, uniform, cluster, default: standard }) {
  if (uniform) return literal(nodes[0]?.value ?? cluster ?? standard);
  return [
    cluster !== null && h("div", null, literal(cluster), h("span.muted", null, " for the cluster")),
    nodes.slice(0, 5).map(({ value, count: n, first }) => h("div", null, literal(value), h("span.muted", null, ` at ${n === 1 ? first : count(n, "node")}`))),
    nodes.length > 5 && h("div.muted", null, `and ${count(nodes.length - 5, "other value")}`),
  ];
}

/** @param {import("../types.js").Option} option */
function sourceOf({ nodes, uniform, cluster }) {
  if (!uniform) return badge("warn", "nodes differ");
  if (cluster !== null) return badge("info", "cluster");
  return nodes.length > 0 ? badge("plain", "each node") : h("span.muted", null, "default");
}

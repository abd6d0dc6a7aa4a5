// Running, queued and recent queries.

import { view } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { bytes, count, duration, time } from "../lib/format.js";
import { highlight } from "../lib/highlight.js";
import {
  badge,
  bar,
  cancelButton,
  choice,
  empty,
  figures,
  grid,
  heading,
  isUnderWay,
  keepFresh,
  searchBox,
} from "../lib/widgets.js";

const REFRESH_MS = 1500;
const STATES = {
  "": "All",
  running: "Running",
  queued: "Queued",
  finished: "Finished",
  failed: "Failed",
  cancelled: "Cancelled",
};
const ORDERS = { newest: "Newest", slowest: "Slowest" };

/** It outlasts the page, so that coming back from a query finds the list as it was. */
const filter = { state: "", text: "", order: "newest" };

export function queriesPage({ signal }) {
  const [summary, states, orders, list] = [h("div"), h("div"), h("div"), h("div.card")];
  const [problem, refresh] = keepFresh(signal, REFRESH_MS, async (signal) => {
    const parameters = [filter.state, filter.text, filter.order === "slowest"];
    const [[totals], queries] = await Promise.all([view("summary", [], signal), view("queries", parameters, signal)]);
    update(summary, overview(totals));
    update(list, queries.length > 0 ? table(queries, totals[filter.state || "total"], refresh) : nothing());
  });
  // Asking the other nodes may take a while, and must not hold up this one's list.
  const others = h("div.card");
  const [, refreshOthers] = keepFresh(signal, REFRESH_MS, async (signal) => {
    const queries = await view("elsewhere", [], signal);
    update(others, queries.length > 0 && elsewhere(queries, refreshOthers));
  });
  const change = (part) => (value) => {
    filter[part] = value;
    showChoices();
    refresh();
  };
  function showChoices() {
    update(states, choice("State", STATES, filter.state, change("state")));
    update(orders, choice("Order", ORDERS, filter.order, change("order")));
  }
  showChoices();
  return h(
    "div.page",
    heading("Queries", "What this node is running, and what it ran last."),
    problem,
    summary,
    others,
    h("div.toolbar", states, orders, searchBox("Search SQL or role", filter.text, change("text"))),
    list,
  );
}

function overview(totals) {
  return figures([
    ["Running", count(totals.running)],
    ["Queued", count(totals.queued)],
    ["Finished", count(totals.finished)],
    ["Failed", count(totals.failed)],
    ["Median time", duration(totals.median_ms)],
    ["95th percentile", duration(totals.p95_ms)],
  ]);
}

function table(queries, total, refresh) {
  const link = (query) => `#/queries/${query.id}`;
  const longest = Math.max(...queries.map((query) => query.duration_ms));
  const text = (query) => [
    h("a.code", { href: link(query) }, highlight(query.query)),
    query.state === "failed" && h("small.failure", query.error),
    query.state === "queued" && h("small", `Waits in pool ${query.pool}`),
  ];
  // Times span many orders of magnitude.
  const length = (query) => Math.log1p(query.duration_ms) / Math.log1p(longest);
  const columns = [
    ["Id", (query) => shortId(query.id), "faint"],
    ["State", (query) => badge(query.state)],
    ["Statement", text, "wide"],
    ["Role", (query) => query.user_name, "name"],
    ["Started", (query) => time(query.started), "faint"],
    ["Duration", (query) => [duration(query.duration_ms), bar(length(query))], "number"],
    ["Rows", (query) => count(query.rows), "number"],
    ["Memory", (query) => bytes(query.memory_bytes || null), "number"],
    queries.some(isUnderWay) && ["", (query) => isUnderWay(query) && cancelButton(query, refresh), "action"],
  ];
  const isPart = !filter.text && total > queries.length;
  return [
    grid(columns, queries, link),
    isPart && h("footer", `${queries.length} of ${count(total)}. Search to find others.`),
  ];
}

function elsewhere(queries, refresh) {
  const columns = [
    ["On another node", (query) => query.node, "name"],
    ["State", (query) => badge(query.state)],
    ["Statement", (query) => h("span.code", highlight(query.query)), "wide"],
    ["Role", (query) => query.user_name, "name"],
    ["Duration", (query) => duration(query.duration_ms), "number"],
    ["", (query) => cancelButton(query, refresh), "action"],
  ];
  return grid(columns, queries);
}

/** In a cluster, all of a node's ids begin with the same many digits. */
function shortId(id) {
  return id < 1e9 ? id : h("span", { title: id }, `…${id % 1e9}`);
}

function nothing() {
  if (filter.text) return empty("search", "No query matches");
  if (filter.state) return empty("queries", `No ${filter.state} queries`);
  return empty(
    "queries",
    "No queries yet",
    "Connect a client, or ",
    h("a", { href: "#/sql" }, "run some SQL"),
    " here.",
  );
}

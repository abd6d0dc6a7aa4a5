// The pieces that pages share.

import { view } from "./api.js";
import { h, update } from "./dom.js";
import { capital } from "./format.js";
import { icon } from "./icons.js";

const TOAST_MS = 5000;
const TYPING_MS = 150;

/**
 * Calls `load` now and, given an `interval`, again that long after each call ends, until it gives `false`.
 * Gives an element that shows what went wrong, and a function that calls it again at once.
 */
export function keepFresh(signal, interval, load) {
  const problem = h("div.problem");
  let [timer, current] = [];
  const stop = () => {
    clearTimeout(timer);
    current?.abort();
  };
  async function refresh() {
    stop();
    if (signal.aborted) return;
    const mine = (current = new AbortController());
    let again = true;
    try {
      again = (await load(mine.signal)) !== false;
      update(problem);
    } catch (error) {
      if (!mine.signal.aborted) update(problem, report(error));
    }
    if (again && interval && !mine.signal.aborted) timer = setTimeout(whenSeen, interval);
  }
  function whenSeen() {
    if (document.hidden) timer = setTimeout(whenSeen, interval);
    else refresh();
  }
  signal.addEventListener("abort", stop);
  refresh();
  return [problem, refresh];
}

/** An error or a notice of the server's. */
export function report({ severity = "ERROR", code, message, detail, hint }, ...more) {
  return h(
    "div.report",
    { class: severity.toLowerCase(), role: severity === "ERROR" ? "alert" : "status" },
    icon("alert"),
    h("div", h("strong", message), detail && h("p", detail), hint && h("p", hint), more),
    code && code !== "00000" && h("code", { title: "SQLSTATE" }, code),
  );
}

export function toast(error) {
  const element = document.body.appendChild(h("div.toast", report(error)));
  setTimeout(() => element.remove(), TOAST_MS);
}

export function heading(title, subtitle, ...tools) {
  return h("header.heading", h("div", h("h1", title), subtitle && h("p", subtitle)), h("div.tools", tools));
}

export function backLink(path, title) {
  return h("a.back", { href: `#/${path}` }, icon("back"), title);
}

export function empty(symbol, title, ...advice) {
  return h("div.empty", h("span", icon(symbol)), h("strong", title), advice.length > 0 && h("p", advice));
}

export function iconButton(symbol, label, onclick) {
  return h("button.quiet.square", { onclick, title: label, "aria-label": label }, icon(symbol));
}

export function badge(state) {
  return h("span.badge", { "data-state": state }, capital(state));
}

/** A bar that is `share` full. */
export function bar(share) {
  return h("span.bar", { style: { "--share": Math.min(share || 0, 1) } });
}

/** A row of figures, each `[label, value]`. */
export function figures(entries) {
  return h(
    "dl.figures",
    entries.filter(Boolean).map(([label, value]) => h("div", h("dt", label), h("dd", value))),
  );
}

/** Buttons of which one is chosen. `options` maps each value to its label. */
export function choice(label, options, chosen, choose) {
  const button = ([value, text]) =>
    h("button", { "aria-pressed": String(value === chosen), onclick: () => choose(value) }, text);
  return h("div.choice", { role: "group", "aria-label": label }, Object.entries(options).map(button));
}

export function searchBox(label, value, change) {
  let timer;
  const oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => change(target.value), TYPING_MS);
  };
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, value, oninput });
  return h("label.search", icon("search"), input, h("kbd", { "aria-hidden": "true" }, "/"));
}

/** Each column is `[title, cell of a row, class]`. Rows with a `link` lead there when clicked. */
export function grid(columns, rows, link) {
  const shown = columns.filter(Boolean);
  const line = (row) => {
    const onclick = ({ target }) => {
      if (!target.closest("a, button") && getSelection().isCollapsed) location.hash = link(row);
    };
    const cells = shown.map(([, cell, kind]) => h("td", { class: kind }, cell(row)));
    return h("tr", link ? { key: link(row), class: "linked", onclick } : {}, cells);
  };
  const head = shown.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title));
  return h("div.scroller", h("table.grid", h("thead", h("tr", head)), h("tbody", rows.map(line))));
}

export const isUnderWay = (query) => query.state === "running" || query.state === "queued";

export function cancelButton(query, then) {
  const onclick = () => view("cancel_query", [query.id]).then(then, toast);
  return h(
    "button.danger",
    { key: query.id, onclick, "aria-label": `Cancel query ${query.id}` },
    icon("stop"),
    "Cancel",
  );
}

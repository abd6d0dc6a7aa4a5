// The SQL box. There is one, which keeps its text and goes on running while other pages are shown.

import { events, view } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge, empty, heading, report } from "../lib/widgets.js";
import { Editor } from "../sql/editor.js";
import { Results } from "../sql/results.js";

const TICK_MS = 100;
const QUERY_CANCELED = "57014";
const RUN_KEYS = /Mac|iPhone|iPad/.test(navigator.platform) ? "⌘ Enter" : "Ctrl Enter";

const [editor, results, controls] = [new Editor(), new Results(), h("footer")];
/** `{ began, pid, aborter }` of the run under way. */
let running;

export function sqlPage() {
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
    else if (event.key === "Escape") cancel();
    else return;
    event.preventDefault();
  };
  showControls();
  return h(
    "div.page",
    heading("SQL", "Each run has a session of its own, and commits statement by statement."),
    h("div.card.workbench", { onkeydown }, editor.element, controls),
    results.element,
  );
}

/** Opens the box with a text in it. */
export function editSql(text) {
  editor.text = text;
  location.hash = "#/sql";
}

function showControls() {
  const idle = [
    h("button.primary", { onclick: run }, icon("play"), "Run", h("kbd", RUN_KEYS)),
    h("span", "Select some text to run only that."),
  ];
  if (!running) return update(controls, idle);
  const elapsed = Math.round((performance.now() - running.began) / TICK_MS) * TICK_MS;
  update(
    controls,
    h("button.danger", { onclick: cancel }, icon("stop"), "Cancel", h("kbd", "Esc")),
    badge("running"),
    h("span", duration(elapsed)),
  );
}

async function run() {
  const [chosen, text] = [editor.chosen, editor.text];
  if (running || !chosen.sql.trim()) return;
  running = { began: performance.now(), aborter: new AbortController() };
  const ticker = setInterval(showControls, TICK_MS);
  showControls();
  editor.unmark();
  results.clear();
  try {
    for await (const event of events("sql", { sql: chosen.sql }, running.aborter.signal)) {
      if (event.event === "start") running.pid = event.pid;
      else if (event.event === "end") conclude(event, editor.text === text && chosen);
      else results[event.event](event);
    }
  } catch (error) {
    results.add(
      report(error.name === "AbortError" ? { severity: "NOTICE", message: "The session was ended." } : error),
    );
  }
  clearInterval(ticker);
  running = undefined;
  showControls();
}

/** `chosen` is what ran, unless the text has changed since. */
function conclude({ error, cut }, chosen) {
  if (cut)
    results.add(report({ severity: "NOTICE", message: "The rest of the output is more than the console shows." }));
  if (!error) return;
  // The server counts characters from one, and JavaScript counts UTF-16 units from zero.
  const place =
    chosen &&
    error.position &&
    editor.mark(chosen.start + [...chosen.sql].slice(0, error.position - 1).join("").length);
  const severity = error.code === QUERY_CANCELED ? "NOTICE" : "ERROR";
  const element = report({ ...error, severity }, place ? h("p", `Line ${place.line}, column ${place.column}`) : null);
  results.add(element);
  element.scrollIntoView({ block: "nearest" });
}

/** Asking leaves the server to say what was done. Where it cannot be asked, hanging up stops the statement too. */
function cancel() {
  if (!running) return;
  const { pid, aborter } = running;
  if (pid) view("cancel_session", [pid]).catch(() => aborter.abort());
  else aborter.abort();
}

results.add(
  empty(
    "sql",
    "Results appear here",
    "Not sure what to ask? Look through the ",
    h("a", { href: "#/tables" }, "tables"),
    ".",
  ),
);

// One query: its figures, its text and its plan.

import { view } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { bytes, count, duration, time } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import {
  backLink,
  badge,
  cancelButton,
  empty,
  figures,
  heading,
  isUnderWay,
  keepFresh,
  report,
} from "../lib/widgets.js";
import { PlanGraph } from "../plan/graph.js";
import { inspect } from "../plan/inspector.js";
import { editSql } from "./sql.js";

const REFRESH_MS = 1000;

export function queryPage({ id, signal }) {
  const [top, inspector] = [h("div.stack"), h("aside.inspector", { "aria-label": "Details", tabindex: 0 })];
  const absent = h("div.canvas");
  let query;
  const graph = new PlanGraph(() => update(inspector, inspect(query, graph)));
  const body = h("div.card.plan", { hidden: true }, graph.element, absent, inspector);

  const [problem, refresh] = keepFresh(signal, REFRESH_MS, async (signal) => {
    [query] = await view("query", [id], signal);
    body.hidden = !query;
    if (!query) {
      const why = "It is too old, it ran on another node or before a restart, or it is another role's.";
      update(top, empty("search", `There is no query ${id} here`, why));
      return false;
    }
    update(top, header(query, refresh));
    update(
      absent,
      empty(
        "plan",
        "No plan",
        isUnderWay(query) ? "It has none so far." : "This statement needed none, or its plan was not kept.",
      ),
    );
    absent.hidden = query.plan !== null;
    graph.show(query.plan, query.state);
    return isUnderWay(query);
  });
  return h("div.page.full", backLink("queries", "Queries"), problem, top, body);
}

function header(query, refresh) {
  const origin = [
    `${query.user_name} on ${query.database}`,
    query.application,
    query.pool && `pool ${query.pool}`,
    time(query.started),
  ];
  return [
    heading(
      [`Query ${query.id}`, badge(query.state)],
      origin.filter(Boolean).join(" · "),
      figures([
        ["Duration", duration(query.duration_ms)],
        query.queued_ms >= 1 && ["Queued", duration(query.queued_ms)],
        ["CPU", duration(query.cpu_ms)],
        ["Rows", count(query.rows)],
        ["Memory", bytes(query.memory_bytes)],
        query.spilled_bytes > 0 && ["Spilled", bytes(query.spilled_bytes)],
      ]),
      h("button", { onclick: () => editSql(query.query) }, icon("sql"), "Edit"),
      isUnderWay(query) && cancelButton(query, refresh),
    ),
    query.error &&
      report({ code: query.sqlstate, message: query.error, severity: query.state === "failed" ? "ERROR" : "NOTICE" }),
  ];
}

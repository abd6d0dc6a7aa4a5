// The panel beside a plan: all that is known of the selected operator, or else of the query.

import { h } from "../lib/dom.js";
import { bytes, count, duration, percent } from "../lib/format.js";
import { highlight } from "../lib/highlight.js";
import { icon } from "../lib/icons.js";
import { bar, iconButton } from "../lib/widgets.js";
import { title } from "./graph.js";

const SLOWEST_LISTED = 5;

export function inspect(query, graph) {
  if (graph.selected) return details(graph.selected, () => graph.select());
  const slowest = graph.operators.filter(({ share }) => share > 0).sort((a, b) => b.share - a.share);
  const entry = (operator) =>
    h(
      "button.slow",
      { "data-kind": operator.kind, onclick: () => graph.select(operator) },
      icon(operator.kind),
      h("span.label", title(operator), !operator.relation && h("small", operator.summary)),
      h("span", percent(operator.share)),
      bar(operator.share),
    );
  return [
    slowest.length > 0 &&
      h("section", { key: "slowest" }, h("h2", "Where the time went"), slowest.slice(0, SLOWEST_LISTED).map(entry)),
    h("section", { key: "text" }, h("h2", "Statement"), h("pre.code", highlight(query.query))),
  ];
}

function details(operator, close) {
  const { rows, estimate, unfiltered, time, share } = operator;
  const isNumber = ([, value]) => /^\d+(\.\d+)?$/.test(value);
  const numbers = operator.details.filter((entry) => isNumber(entry) && Number(entry[1]) > 0);
  const lines = [
    time !== undefined && ["CPU time", `${duration(time)} · ${percent(share)}`],
    rows !== undefined && ["Rows", count(rows)],
    ["Estimated rows", h("span", { class: operator.isFarOff && "far-off" }, count(estimate))],
    unfiltered > estimate && ["Estimate without filters", count(unfiltered)],
    ...numbers.map(([label, value]) => [label, (/memory|bytes/i.test(label) ? bytes : count)(Number(value))]),
  ];
  const text = ([label, value]) =>
    h("section", h("h2", label), h("pre.code", highlight(typeof value === "string" ? value : JSON.stringify(value))));
  return [
    h(
      "header",
      { "data-kind": operator.kind },
      icon(operator.kind),
      title(operator),
      iconButton("back", "Back to the query", close),
    ),
    h(
      "section",
      h(
        "dl.pairs",
        lines.filter(Boolean).map(([label, value]) => [h("dt", label), h("dd", value)]),
      ),
    ),
    operator.details.filter((entry) => !isNumber(entry)).map(text),
  ];
}

// A plan as a tree of operators. Rows flow up the solid lines, and runtime filters down the dashed ones.

import { h, update } from "../lib/dom.js";
import { compact, duration, percent } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { HEIGHT, WIDTH, arrange } from "./layout.js";
import { readPlan } from "./model.js";
import { Viewport } from "./viewport.js";

const MAX_CHIPS = 2;
const FILTER_INSET = 22;

export class PlanGraph {
  #viewport = new Viewport();
  #filters = [];
  #index;
  #changed;
  operators = [];
  element = this.#viewport.element;

  /** Calls `changed` whenever the plan or the selection has. */
  constructor(changed) {
    this.#changed = changed;
    this.element.onkeydown = (event) => this.#move(event);
    this.element.append(legend());
  }

  get selected() {
    return this.operators[this.#index];
  }

  show(plan, state) {
    this.element.hidden = !plan;
    this.element.classList.toggle("live", state === "running");
    ({ operators: this.operators, filters: this.#filters } = plan
      ? readPlan(plan, state === "finished")
      : { operators: [], filters: [] });
    if (plan) this.#viewport.resize(arrange(this.operators), this.operators[0].x + WIDTH / 2);
    this.#draw();
  }

  /** With no operator, selects none. */
  select(operator) {
    this.#index = operator?.index;
    this.#draw();
    this.element.querySelector("[aria-pressed=true]")?.focus();
  }

  #draw() {
    const { operators, selected } = this;
    const most = Math.max(1, ...operators.map(flowing));
    const flows = operators.slice(1).map((operator) => flow(operator, most));
    const filters = this.#filters.map((filter) =>
      filterLine(filter, [filter.source, filter.target].includes(selected)),
    );
    const cards = operators.map((operator) => this.#card(operator));
    update(this.#viewport.drawing, h("svg.lines", { "aria-hidden": "true" }, flows, filters), cards);
    this.#changed();
  }

  #card(operator) {
    const { kind, x, y, share, rows, estimate, time } = operator;
    const isSelected = operator === this.selected;
    const filters = [...operator.builds, ...operator.applies];
    const chips = filters.length > MAX_CHIPS ? [`${filters.length} RFs`] : filters;
    return h(
      "button.operator",
      {
        "data-kind": kind,
        "aria-pressed": String(isSelected),
        // The graph is one stop for Tab, and the arrow keys move within it.
        tabindex: operator === (this.selected ?? this.operators[0]) ? 0 : -1,
        style: { left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px`, "--share": share ?? 0 },
        onclick: () => this.select(isSelected ? undefined : operator),
      },
      h(
        "span.title",
        icon(kind),
        title(operator),
        chips.map((name) => h("span.chip", name)),
      ),
      h("span.summary", operator.summary),
      h(
        "span.measures",
        operator.wasSkipped
          ? h("span", "Never ran")
          : rows !== undefined && h("span", h("b", compact(rows)), rows === 1 ? " row" : " rows"),
        h("span.estimate", { class: operator.isFarOff && "far-off" }, `est. ${compact(estimate)}`),
        time !== undefined && h("span.time", { title: `${percent(share)} of the CPU time` }, duration(time)),
      ),
    );
  }

  #move(event) {
    if (!event.target.matches(".operator")) return;
    const from = this.selected ?? this.operators[0];
    const level = this.operators.filter(({ y }) => y === from.y);
    const beside = (offset) => level[level.indexOf(from) + offset];
    const moves = { ArrowUp: from.parent, ArrowDown: from.inputs[0], ArrowLeft: beside(-1), ArrowRight: beside(1) };
    if (event.key === "Escape") this.select();
    if (!(event.key in moves)) return;
    event.preventDefault();
    this.select(moves[event.key] ?? from);
  }
}

export function title({ type, relation }) {
  return h("span.label", relation ? [h("span.verb", type), " ", relation] : type);
}

const flowing = ({ rows, estimate }) => rows ?? estimate;

/** The line from an operator to the one that reads it, which is thicker for more rows. */
function flow(operator, most) {
  const { parent, x, y } = operator;
  const place = (parent.inputs.indexOf(operator) + 0.5) / parent.inputs.length - 0.5;
  const [from, to] = [x + WIDTH / 2, parent.x + WIDTH / 2 + (place * WIDTH) / 2];
  const middle = (y + parent.y + HEIGHT) / 2;
  const width = 1.25 + 7 * Math.cbrt(flowing(operator) / most);
  return h("path.flow", {
    d: `M${from} ${y}C${from} ${middle} ${to} ${middle} ${to} ${parent.y + HEIGHT}`,
    "stroke-width": width,
  });
}

/** It leaves the join's foot, and keeps to the gaps on the left of the operators that lie between it and the scan. */
function filterLine({ source, target }, isLit) {
  const between = [];
  for (let above = target.parent; above && above !== source; above = above.parent) between.unshift(above);
  // A filter may also reach into a shared subplan, which is not below its join.
  if (between[0]?.parent !== source) between.length = 0;
  const stops = [
    { x: source.x + FILTER_INSET, y: source.y },
    ...between.map(({ x, y }) => ({ x: x - FILTER_INSET / 2, y })),
    { x: target.x + FILTER_INSET, y: target.y },
  ];
  const legs = stops.slice(1).map((stop, index) => `V${stops[index].y + HEIGHT}${step(stops[index], stop)}`);
  return [
    h("path.filter", { d: `M${stops[0].x} ${source.y + HEIGHT}${legs.join("")}`, class: isLit && "lit" }),
    h("path.arrow", { d: `M${stops.at(-1).x} ${target.y}l-4 -7h8z`, class: isLit && "lit" }),
  ];
}

/** Down and across, with round corners, from the foot of one level to the head of another. */
function step(from, to) {
  const [y, side] = [from.y + HEIGHT + 11, Math.sign(to.x - from.x) * 6];
  return `V${y - 6}q0 6 ${side} 6H${to.x - side}q${side} 0 ${side} 6V${to.y}`;
}

function legend() {
  const entries = { flow: "Rows", filter: "Runtime filter", share: "Share of time" };
  return h(
    "div.legend",
    { "aria-hidden": "true" },
    Object.entries(entries).map(([kind, text]) => h("span", h("i", { class: kind }), text)),
  );
}

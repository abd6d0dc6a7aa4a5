// EXPLAIN's JSON as the graph and the inspector need it.

/** The keys that have a place of their own. Any other is shown as it is. */
const PLACED = new Set([
  "Node Type",
  "Relation Name",
  "Plans",
  "Plan Rows",
  "Unfiltered Rows",
  "Actual Rows",
  "Actual Time",
  "Actual Loops",
]);
/** What best tells an operator from others of its kind, in order of preference. */
const TELLING = [
  "Keys",
  "Condition",
  "Group Key",
  "Sort Key",
  "Filter",
  "Partition Key",
  "Computes",
  "Count",
  "Columns",
];
const KINDS = [
  [/^(Gather|Shuffle|Broadcast|Keep)/, "exchange"],
  [/^(Scan|Values|Empty|Read)/, "tables"],
  [/Join/, "join"],
  [/Aggregate|Window/, "aggregate"],
  [/^(Sort|Top|Limit)/, "sort"],
  [/^Filter/, "filter"],
];
/** An estimate is flagged when it is this many times off, unless both numbers are small. */
const FAR_OFF = 10;
const FEW_ROWS = 1000;

/** The operators in pre-order, and each runtime filter's way from its join to a scan. */
export function readPlan([{ Plan: root }], isFinished) {
  const operators = [];
  const visit = (node, parent) => {
    const operator = { index: operators.length, parent, ...describe(node, isFinished) };
    operators.push(operator);
    operator.inputs = (node.Plans ?? []).map((input) => visit(input, operator));
    return operator;
  };
  visit(root);
  const total = operators.reduce((sum, { time }) => sum + (time ?? 0), 0);
  for (const operator of operators) operator.share = total > 0 ? operator.time / total : null;
  const sources = new Map(operators.flatMap((source) => source.builds.map((name) => [name, source])));
  const filters = operators.flatMap((target) => target.applies.map((name) => ({ source: sources.get(name), target })));
  return { operators, filters: filters.filter(({ source }) => source) };
}

function describe(node, isFinished) {
  const [rows, estimate] = [node["Actual Rows"], node["Plan Rows"]];
  const filters = (arrow) => [...new Set(node["Runtime Filters"]?.match(new RegExp(`RF\\d+(?= ${arrow} )`, "g")))];
  const error = Math.max(rows, 1) / Math.max(estimate, 1);
  // Unless the query has finished, too few rows may only mean that the rest had yet to come.
  const isComplete = isFinished && node["Actual Loops"] !== 0;
  const isFarOff = Math.max(rows, estimate) > FEW_ROWS && (error >= FAR_OFF || (isComplete && error <= 1 / FAR_OFF));
  return {
    type: node["Node Type"],
    relation: node["Relation Name"],
    kind: KINDS.find(([pattern]) => pattern.test(node["Node Type"]))?.[1] ?? "project",
    summary: String(node[TELLING.find((key) => key in node)] ?? "").replace(/[^\s,]+ := /g, ""),
    details: Object.entries(node).filter(([key]) => !PLACED.has(key)),
    time: node["Actual Time"],
    unfiltered: node["Unfiltered Rows"],
    builds: filters("<-"),
    applies: filters("->"),
    rows,
    estimate,
    isFarOff,
    wasSkipped: isFinished && !isComplete,
  };
}

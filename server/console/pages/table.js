// One table: its columns with their statistics, its partitions and its files.

import { view } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { bytes, capital, count } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { backLink, bar, choice, empty, figures, grid, heading, keepFresh, report } from "../lib/widgets.js";
import { editSql } from "./sql.js";

const PARTS = { columns: "Columns", partitions: "Partitions", files: "Files" };

export function tablePage({ id, signal }) {
  const content = h("div.stack");
  let part = "columns";
  const choose = (chosen) => {
    part = chosen;
    refresh();
  };
  const [problem, refresh] = keepFresh(signal, 0, async (signal) => {
    const [[table], rows] = await Promise.all([view("table", [id], signal), view(part, [id], signal)]);
    if (!table) return update(content, empty("search", "There is no such table in this database"));
    update(
      content,
      header(table),
      figures([
        ["Rows", count(table.rows)],
        ["Size", bytes(table.bytes)],
        ["Columns", count(table.columns)],
        ["Partitions", count(table.partitions || null)],
        ["Files", count(table.files)],
      ]),
      table.error && report({ message: table.error }),
      h("div.toolbar", choice("Show", PARTS, part, choose)),
      h("div.card", listing(table, part, rows)),
    );
  });
  return h("div.page", backLink("tables", "Tables"), problem, content);
}

function header(table) {
  const facts = [`In schema ${table.schema_name}`, `owned by ${table.owner}`, table.location, table.comment];
  const onclick = () => editSql(`SELECT *\nFROM ${table.identifier}\nLIMIT 100`);
  return heading(
    [table.table_name, h("span.tag", capital(table.kind))],
    facts.filter(Boolean).join(" · "),
    table.is_readable && h("button", { onclick }, icon("sql"), "Query"),
  );
}

function listing(table, part, rows) {
  if (part === "columns") return columns(table, rows);
  if (!table.is_readable)
    return empty("lock", `Its ${part} are hidden`, "They are shown to roles that may read the table.");
  if (rows.length === 0)
    return empty(
      "tables",
      `It has no ${part}`,
      ...(part === "files" && table.rows > 0 ? ["Its rows are few, and are kept in the catalog."] : []),
    );
  const largest = Math.max(...rows.map((row) => row.bytes));
  // The start of a long path is the same for all.
  const path = ({ url }) => h("span.code.path", { title: url }, h("bdi", url));
  const shown = [
    part === "files" ? ["File", path, "wide"] : ["Partition", (row) => h("span.code", row.partition), "wide"],
    part === "partitions" && ["Files", (row) => count(row.files), "number"],
    ["Rows", (row) => count(row.rows), "number"],
    ["Size", (row) => [bytes(row.bytes), bar(row.bytes / largest)], "number"],
  ];
  return [
    grid(shown, rows),
    table[part] > rows.length &&
      h("footer", `${rows.length} of ${count(table[part])}. The view oribi_${part} has them all.`),
  ];
}

function columns(table, rows) {
  const bound = (text) => (text === null ? h("span.faint", "–") : h("span.code", { title: text }, text));
  const shown = [
    ["#", (column) => column.position, "faint"],
    [
      "Column",
      (column) => [h("b", column.column_name), column.is_partition_key && h("span.tag", "Partition key")],
      "wide",
    ],
    ["Type", (column) => h("span.code.faint", { title: column.type }, column.type), "name"],
    ["Distinct", (column) => count(column.distinct_values), "number"],
    ["Nulls", (column) => count(column.nulls), "number"],
    ["Least", (column) => bound(column.min), "name"],
    ["Greatest", (column) => bound(column.max), "name"],
  ];
  const note = table.is_readable
    ? "Distinct values are estimated once a column is cached, or by ANALYZE."
    : "Statistics are shown to roles that may read the table.";
  return [grid(shown, rows), h("footer", note)];
}

// The tables of the chosen database.

import { account, view } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { bytes, capital, count } from "../lib/format.js";
import { bar, empty, grid, heading, keepFresh, searchBox } from "../lib/widgets.js";

let search = "";

export function tablesPage({ signal }) {
  const list = h("div.card");
  const [problem, refresh] = keepFresh(signal, 0, async (signal) => {
    const tables = await view("tables", [search], signal);
    update(list, tables.length > 0 ? table(tables) : nothing());
  });
  const change = (text) => {
    search = text;
    refresh();
  };
  const subtitle = `In the database ${account.database}.`;
  return h("div.page", heading("Tables", subtitle, searchBox("Search tables", search, change)), problem, list);
}

function table(tables) {
  const link = (table) => `#/tables/${table.oid}`;
  const largest = Math.max(...tables.map((table) => table.bytes));
  const name = (table) => [
    h("a", { href: link(table) }, h("span.faint", `${table.schema_name}.`), h("b", table.table_name)),
    table.error && h("small.failure", table.error),
  ];
  const columns = [
    ["Table", name, "wide"],
    ["Kind", (table) => h("span.tag", capital(table.kind))],
    ["Partitions", (table) => count(table.partitions || null), "number"],
    ["Files", (table) => count(table.files), "number"],
    ["Rows", (table) => count(table.rows), "number"],
    ["Size", (table) => [bytes(table.bytes), bar(table.bytes / largest)], "number"],
  ];
  const [{ total }] = tables;
  return [
    grid(columns, tables, link),
    total > tables.length && h("footer", `${tables.length} of ${count(total)}. Search to find others.`),
  ];
}

function nothing() {
  if (search) return empty("search", "No table matches");
  return empty(
    "tables",
    "No tables yet",
    "Start the server with a folder of Parquet files, or ",
    h("a", { href: "#/sql" }, "create a table"),
    ".",
  );
}

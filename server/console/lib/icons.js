// Line icons, each one path on a grid of 16.

import { h } from "./dom.js";

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2z";
const PATHS = {
  aggregate: "M12 4.5V3H4l4.5 5L4 13h8v-1.5",
  alert: `${RING}M8 5v3.5M8 11v.01`,
  back: "M9.5 3.5 5 8l4.5 4.5",
  down: "M4.5 6.5 8 10l3.5-3.5",
  exchange: "M2.5 5.5h11l-3-3M13.5 10.5h-11l3 3",
  filter: "M2.5 3.5h11L9.3 8.6V13l-2.6-1.2V8.6z",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  join: "M2.5 3.5v9l11-9v9z",
  lock: "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
  logout: "M6.5 2.5H3v11h3.5M7 8h7l-3-3M14 8l-3 3",
  minus: "M3.5 8h9",
  plan: "M6 2h4v3.5H6zM2 10.5h4V14H2zM10 10.5h4V14h-4zM8 5.5V8M4 10.5V8h8v2.5",
  play: "M5 3v10l8-5z",
  plus: "M3.5 8h9M8 3.5v9",
  project: "M3 4.5h10M6 4.5V12M10 4.5V11q0 1.5 2 1",
  queries: "M1.5 8.5h3l2-5.5 3 10 2-4.5h3",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5l3 3",
  sort: "M3 4h10M3 8h6.5M3 12h3",
  sql: "M3 4l4 4-4 4M8.5 12.5H13",
  stop: "M4.5 4.5h7v7h-7z",
  system: "M2.5 2.5h11V7h-11zM2.5 9h11v4.5h-11zM5 4.75v.01M5 11.25v.01",
  tables: "M2.5 3h11v10h-11zM2.5 6.5h11M6.5 6.5V13",
  theme: `${RING}M8 2v12M8 5.5h5.4M8 8h6M8 10.5h5.4`,
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
}

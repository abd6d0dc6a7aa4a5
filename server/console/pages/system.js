// Nodes, pools and caches.

import { view } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { bytes, count, duration, percent, time } from "../lib/format.js";
import { badge, bar, figures, grid, heading, keepFresh } from "../lib/widgets.js";

const REFRESH_MS = 2000;
const CACHES = {
  column: ["Column cache", "Decoded columns, in the memory that queries leave."],
  disk: ["Disk cache", "Bytes of remote files, on local drives."],
};

export function systemPage({ signal }) {
  const content = h("div.stack");
  const [problem] = keepFresh(signal, REFRESH_MS, async (signal) => {
    const [nodes, pools, caches] = await Promise.all(
      ["nodes", "pools", "caches"].map((name) => view(name, [], signal)),
    );
    update(
      content,
      h("h2.section", "Nodes"),
      h("div.card", grid(NODE_COLUMNS, nodes)),
      h("h2.section", "Pools"),
      h("div.card", grid(POOL_COLUMNS, pools)),
      h("h2.section", "Caches of this node"),
      h("div.side-by-side", caches.map(cache)),
    );
  });
  return h("div.page", heading("System", "The nodes, and what their queries share."), problem, content);
}

const NODE_COLUMNS = [
  ["Node", (node) => [h("b", node.address ?? location.hostname), node.is_self && h("span.tag", "This node")], "wide"],
  ["State", (node) => badge(node.state)],
  ["Group", (node) => node.group_name, "name"],
  ["Version", (node) => node.version, "faint"],
  ["Threads", (node) => count(node.threads), "number"],
  ["Memory", (node) => bytes(node.memory_bytes), "number"],
  ["Started", (node) => time(node.started), "number"],
];

const usage = (format, used, limit) => [format(used), h("span.faint", ` of ${format(limit)}`), bar(used / limit)];

const POOL_COLUMNS = [
  ["Pool", (pool) => [h("b", pool.name), pool.role_names.map((role) => h("span.tag", role))], "wide"],
  ["Running", (pool) => usage(count, pool.running, pool.max_running + pool.max_short), "number"],
  ["Queued", (pool) => usage(count, pool.queued, pool.max_queued), "number"],
  ["Memory admitted", (pool) => usage(bytes, pool.memory_bytes, pool.max_memory_bytes), "number"],
  ["Wait limit", (pool) => duration(pool.max_wait_ms), "number"],
];

function cache({ tier, bytes: held, capacity_bytes: capacity, hits, misses }) {
  const [title, purpose] = CACHES[tier];
  return h(
    "section.card.cache",
    h("h3", title),
    h("p", purpose),
    h("div.usage", capacity > 0 ? usage(bytes, held, capacity) : ["Off", bar(0)]),
    figures([
      ["Hit rate", percent(hits + misses > 0 ? hits / (hits + misses) : null)],
      ["Hits", count(hits)],
      ["Misses", count(misses)],
    ]),
  );
}

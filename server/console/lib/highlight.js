// Colours for SQL. It only has to look right: the server does the parsing.

import { h } from "./dom.js";

const KEYWORDS = new Set(
  `all alter analyze and as asc begin between by case cast commit copy create cross date delete desc distinct drop else
  end except exists explain external false filter from full grant group having ilike in inner insert intersect interval
  into is join lateral left like limit location not null offset on or order outer over overwrite partition partitioned
  recursive refresh returning revoke right role rollback select set show table then to true union update user using
  values view when where window with`.split(/\s+/),
);
const TOKEN =
  /(?<comment>--.*|\/\*[^]*?(?:\*\/|$))|(?<string>'[^']*'?)|"[^"]*"?|(?<number>\d[\d.]*)|[\p{L}_][\p{L}\d_$]*/gu;
/** What lies beyond is left plain, so that typing in a long script stays quick. */
const MAX_COLOURED = 20_000;

export function highlight(sql) {
  const parts = [];
  let end = 0;
  for (const { 0: text, index, groups } of sql.slice(0, MAX_COLOURED).matchAll(TOKEN)) {
    const kind = KEYWORDS.has(text.toLowerCase()) ? "keyword" : Object.keys(groups).find((name) => groups[name]);
    if (!kind) continue;
    parts.push(sql.slice(end, index), h(`span.sql-${kind}`, text));
    end = index + text.length;
  }
  return [...parts, sql.slice(end)];
}

// What each statement of a run gave.

import { isNumeric } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { count, duration, plural } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { report } from "../lib/widgets.js";

/** Bounds on the page's work. Of a longer script, the last results are shown. */
const MAX_RESULTS = 50;
const MAX_CELLS = 50_000;
const MAX_SHOWN_CHARACTERS = 10_000;

export class Results {
  element = h("div.stack");
  /** The result of the statement that is running, once it has columns. */
  #open;

  clear() {
    this.#open = undefined;
    this.element.replaceChildren();
  }

  add(element) {
    this.element.append(element);
    if (this.element.childElementCount > MAX_RESULTS) this.element.firstChild.remove();
  }

  notice({ notice }) {
    this.add(report(notice));
  }

  columns({ columns }) {
    const kinds = columns.map(({ type }) => isNumeric(type) && "number");
    const title = ({ name, type }, at) => h("th", { class: kinds[at], scope: "col" }, name, h("small", type));
    const [header, body] = [h("header", h("strong", "Incomplete")), h("tbody")];
    const table = h("table.grid", h("thead", h("tr", h("th.ordinal"), columns.map(title), h("th.rest"))), body);
    this.add(h("section.card.result", header, h("div.scroller", { tabindex: 0 }, table)));
    this.#open = { header, body, kinds, shown: 0 };
  }

  rows({ rows }) {
    const { body, kinds, shown } = this.#open;
    const cell = (text, at) => h("td", { class: kinds[at] }, text === null ? h("i", "null") : shortened(text));
    for (const row of rows.slice(0, Math.floor(MAX_CELLS / (kinds.length || 1)) - shown)) {
      body.append(h("tr", h("td.ordinal", ++this.#open.shown), row.map(cell), h("td.rest")));
    }
  }

  done({ tag, id, ms }) {
    if (tag === null) return this.notice({ notice: { severity: "NOTICE", message: "There was no statement to run." } });
    const { header = h("header"), shown } = this.#open ?? {};
    if (!this.#open) this.add(h("section.card.result", header));
    const total = Number(tag.match(/ (\d+)$/)?.[1]);
    update(
      header,
      h("strong", this.#open && tag.startsWith("SELECT") ? plural(total, "row") : tag),
      h("span", duration(ms)),
      shown < total && h("span", `the first ${count(shown)} are shown`),
      h("a", { href: `#/queries/${id}` }, icon("plan"), this.#open ? "Plan" : "Details"),
    );
    this.#open = undefined;
  }
}

function shortened(text) {
  return text.length > MAX_SHOWN_CHARACTERS ? `${text.slice(0, MAX_SHOWN_CHARACTERS)}…` : text;
}

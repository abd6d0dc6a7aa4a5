// A plain text area over a coloured copy of its text, so that editing, undo and screen readers are the browser's own.

import { h, update } from "../lib/dom.js";
import { highlight } from "../lib/highlight.js";

export class Editor {
  #colours = h("pre", { "aria-hidden": "true" });
  #marks = h("pre.marks", { "aria-hidden": "true" });
  #numbers = h("pre.numbers", { "aria-hidden": "true" });
  #input = h("textarea", {
    "aria-label": "SQL",
    placeholder: "SELECT * FROM oribi_tables",
    autofocus: true,
    autocapitalize: "off",
    spellcheck: "false",
    wrap: "off",
    oninput: () => this.#paint(),
  });
  element = h(
    "div.editor.code",
    h("div.sheet", this.#numbers, h("div.layers", this.#marks, this.#colours, this.#input)),
  );

  constructor() {
    this.#paint();
  }

  get text() {
    return this.#input.value;
  }

  set text(text) {
    this.#input.value = text;
    this.#paint();
  }

  /** The selected text or else all of it, and where it starts. */
  get chosen() {
    const { value, selectionStart: start, selectionEnd: end } = this.#input;
    return start < end ? { sql: value.slice(start, end), start } : { sql: value, start: 0 };
  }

  /** Underlines the word at an offset, until the text changes, and gives its line and column. */
  mark(offset) {
    const [before, word] = [
      this.text.slice(0, offset),
      this.text.slice(offset).match(/^([\p{L}\d_$.]+|"[^"\n]*"|\S)?/u)[0],
    ];
    update(this.#marks, before, h("mark", word || " "));
    this.#marks.lastChild.scrollIntoView({ block: "nearest", inline: "nearest" });
    const lines = before.split("\n");
    return { line: lines.length, column: [...lines.at(-1)].length + 1 };
  }

  unmark() {
    update(this.#marks);
  }

  #paint() {
    this.unmark();
    update(this.#colours, highlight(this.text), " ");
    update(
      this.#numbers,
      this.text
        .split("\n")
        .map((_, index) => index + 1)
        .join("\n"),
    );
  }
}

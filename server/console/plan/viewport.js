// A drawing that can be scrolled, dragged and zoomed.

import { h } from "../lib/dom.js";
import { iconButton } from "../lib/widgets.js";

const [MIN_SCALE, MAX_SCALE, STEP] = [0.05, 1.6, 1.25];
/** A drawing is first shown no smaller than this, at which its text can still be read. */
const LEGIBLE = 0.7;

export class Viewport {
  drawing = h("div.drawing");
  #frame = h("div.frame", this.drawing);
  #scroller = h(
    "div.viewport",
    { onpointermove: (event) => this.#drag(event), onwheel: (event) => this.#pinch(event) },
    this.#frame,
  );
  #size = { width: 1, height: 1 };
  #scale = 1;

  element = h(
    "div.canvas",
    this.#scroller,
    h(
      "div.zoom",
      iconButton("minus", "Zoom out", () => this.#zoom(this.#scale / STEP)),
      iconButton("plus", "Zoom in", () => this.#zoom(this.#scale * STEP)),
      iconButton("fit", "Show the whole plan", () => this.#zoom(this.#fitting())),
    ),
  );

  /** Starts over with a drawing of a new size, looking at the top of it around `x`. */
  resize(size, x) {
    if (size.width === this.#size.width && size.height === this.#size.height) return;
    this.#size = size;
    this.#zoom(Math.max(this.#fitting(), LEGIBLE));
    this.#scroller.scrollTo(x * this.#scale - this.#scroller.clientWidth / 2, 0);
  }

  #fitting() {
    const { offsetWidth, offsetHeight } = this.#scroller;
    return Math.min(1, offsetWidth / this.#size.width, offsetHeight / this.#size.height);
  }

  /** What is in the middle stays there. */
  #zoom(wanted) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.#scroller;
    const scale = Math.min(Math.max(wanted, MIN_SCALE), MAX_SCALE);
    const moved = (start, length) => ((start + length / 2) * scale) / this.#scale - length / 2;
    const [left, top] = [moved(scrollLeft, clientWidth), moved(scrollTop, clientHeight)];
    this.#scale = scale;
    for (const [name, value] of Object.entries({ ...this.#size, scale }))
      this.#frame.style.setProperty(`--${name}`, value);
    this.#scroller.scrollTo(left, top);
  }

  #drag({ buttons, pointerType, movementX, movementY }) {
    if (buttons === 1 && pointerType === "mouse") this.#scroller.scrollBy(-movementX, -movementY);
  }

  /** Browsers report a pinch on a touchpad as the wheel with Ctrl. */
  #pinch(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.#zoom(this.#scale * STEP ** Math.max(-1, Math.min(1, -event.deltaY / 40)));
  }
}

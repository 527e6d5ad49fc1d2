// A chart's tooltip. It follows the mouse, a finger or the arrow keys, and lasts through redrawing.

import { element, shape } from "./dom.js";

const tips = new WeakMap();

/**
 * `spots` are the chart's points, from left to right: {id, x, y, text}, where `y` is left out if
 * only `x` matters, and `text` is a function.
 */
export function offerTips(figure, plot, spots) {
  if (!tips.has(figure)) tips.set(figure, new Tip(figure));
  tips.get(figure).follow(plot, spots);
}

class Tip {
  #figure;
  #plot;
  #spots = [];
  #box = element("div", { class: "tip", role: "tooltip", hidden: "" });
  #mark = null;
  /** Where the mouse is, or else the spot that was touched or stepped to, or null. */
  #aim = null;

  constructor(figure) {
    this.#figure = figure;
    figure.tabIndex = 0;
    figure.onpointerdown = figure.onpointermove = (event) => this.#point(event);
    figure.onpointerleave = (event) => event.pointerType === "mouse" && this.#aimAt(null);
    figure.onfocus = () => figure.matches(":focus-visible") && this.#aimAt(this.#aim ?? this.#spots.at(-1));
    figure.onblur = () => this.#aimAt(null);
    figure.onkeydown = (event) => this.#step(event);
  }

  follow(plot, spots) {
    [this.#plot, this.#spots] = [plot, spots];
    if (!this.#box.isConnected) this.#figure.append(this.#box);
    this.#show();
  }

  #point({ clientX, clientY, pointerType }) {
    const { left, top } = this.#plot?.svg.getBoundingClientRect() ?? {};
    this.#box.ariaLive = "off";
    this.#aimAt({ x: clientX - left, y: clientY - top });
    if (pointerType === "mouse") return;
    // A finger does not stay, so its spot does, until another place takes the focus.
    this.#aim = this.#spots[this.#nearest()];
    this.#figure.focus({ preventScroll: true });
  }

  #step(event) {
    const [last, now] = [this.#spots.length - 1, this.#aim ? this.#nearest() : this.#spots.length];
    const next = { ArrowLeft: now - 1, ArrowRight: now + 1, PageUp: now - 10, PageDown: now + 10, Home: 0, End: last }[event.key];
    if (event.key === "Escape") this.#aimAt(null);
    if (next === undefined) return;
    event.preventDefault();
    this.#box.ariaLive = "polite";
    this.#aimAt(this.#spots[Math.max(0, Math.min(last, next))]);
  }

  #aimAt(aim) {
    this.#aim = aim;
    this.#show();
  }

  #nearest() {
    const { id, x, y } = this.#aim;
    const distances = this.#spots.map((spot) => (spot.id === id ? -1 : Math.hypot(spot.x - x, spot.y - y || 0)));
    return distances.indexOf(Math.min(...distances));
  }

  #show() {
    const spot = this.#aim && this.#spots[this.#nearest()];
    this.#mark?.remove();
    this.#box.hidden = !spot;
    if (!spot) return;
    const { x, y } = spot;
    this.#mark =
      y === undefined
        ? shape("line", { class: "guide", x1: x, x2: x, y1: this.#plot.top, y2: this.#plot.bottom })
        : shape("circle", { class: "ring", cx: x, cy: y, r: 5 });
    this.#plot.svg.append(this.#mark);
    const text = spot.text();
    if (this.#box.textContent !== text) this.#box.textContent = text;
    // Beside the spot, on the side with more room, and never off the screen.
    const [size, { left, width }] = [this.#box.offsetWidth, this.#figure.getBoundingClientRect()];
    const beside = x < width / 2 ? x + 10 : x - 10 - size;
    this.#box.style.left = `${Math.max(4 - left, Math.min(beside, document.documentElement.clientWidth - 4 - left - size))}px`;
  }
}

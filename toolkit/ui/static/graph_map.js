// A small map of the whole picture, with the part in view. Pressing on it goes there.

const MAP_SIZE = 130;
const MAP_LEAST = 36;

class GraphMap {
  constructor(viewport) {
    this.viewport = viewport;
    this.canvas = h("canvas");
    this.window = h("div");
    this.element = h("div.tk-map", { hidden: true }, this.canvas, this.window);
    this.element.onpointerdown = (event) => (this.element.setPointerCapture(event.pointerId), this.goTo(event));
    this.element.onpointermove = (event) => event.buttons && this.goTo(event);
  }

  goTo({ clientX, clientY }) {
    const [map, frame] = [this.canvas.getBoundingClientRect(), this.viewport.element];
    const left = ((clientX - map.x) / map.width) * frame.scrollWidth - frame.clientWidth / 2;
    frame.scrollTo(left, ((clientY - map.y) / map.height) * frame.scrollHeight - frame.clientHeight / 2);
  }

  /** A very long or wide picture is stretched, or its map would be a line. */
  draw() {
    const { svg } = this.viewport;
    const whole = svg?.getBoundingClientRect();
    if (!whole?.width) return this.follow();
    const shrink = MAP_SIZE / Math.max(whole.width, whole.height);
    const [width, height] = [whole.width, whole.height].map((size) => Math.max(MAP_LEAST, Math.round(size * shrink)));
    Object.assign(this.canvas, { width: 2 * width, height: 2 * height });
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });
    const [pen, across, down] = [this.canvas.getContext("2d"), (2 * width) / whole.width, (2 * height) / whole.height];
    for (const shape of svg.querySelectorAll(".box path")) {
      const at = shape.getBoundingClientRect();
      pen.fillStyle = shape.getAttribute("stroke");
      pen.fillRect(
        (at.x - whole.x) * across,
        (at.y - whole.y) * down,
        Math.max(2, at.width * across),
        Math.max(2, at.height * down),
      );
    }
    this.follow();
  }

  follow() {
    const { scrollLeft, scrollTop, scrollWidth, scrollHeight, clientWidth, clientHeight } = this.viewport.element;
    this.element.hidden = !(scrollWidth * scrollHeight > 1.5 * clientWidth * clientHeight);
    const percent = (part, whole) => `${(100 * part) / whole}%`;
    Object.assign(this.window.style, {
      left: percent(scrollLeft, scrollWidth),
      top: percent(scrollTop, scrollHeight),
      width: percent(clientWidth, scrollWidth),
      height: percent(clientHeight, scrollHeight),
    });
  }
}

// A map of the whole picture, with the part in view. It stands beside the picture, and pressing on it goes there.

const MAP_WIDTH = 56;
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
    const { svg, element } = this.viewport;
    if (!svg || !element.clientHeight) return this.follow();
    const whole = this.viewport.size;
    const height = Math.round(
      Math.max(MAP_LEAST, Math.min(element.offsetHeight - 12, (MAP_WIDTH * whole.height) / whole.width)),
    );
    Object.assign(this.canvas, { width: 2 * MAP_WIDTH, height: 2 * height });
    Object.assign(this.canvas.style, { width: `${MAP_WIDTH}px`, height: `${height}px` });
    const [pen, across, down] = [
      this.canvas.getContext("2d"),
      (2 * MAP_WIDTH) / whole.width,
      (2 * height) / whole.height,
    ];
    pen.globalAlpha = 0.7;
    for (const shape of svg.querySelectorAll(".box .face")) {
      const at = shape.getBBox(); // Graphviz counts upwards from the bottom
      pen.fillStyle = shape.getAttribute("stroke");
      pen.fillRect(
        at.x * across,
        (at.y + whole.height) * down,
        Math.max(2, at.width * across),
        Math.max(2, at.height * down),
      );
    }
    this.follow();
  }

  follow() {
    const { scrollLeft, scrollTop, scrollWidth, scrollHeight, clientWidth, clientHeight } = this.viewport.element;
    this.element.hidden = !(scrollWidth * scrollHeight > 1.3 * clientWidth * clientHeight);
    const percent = (part, whole) => `${(100 * part) / whole}%`;
    Object.assign(this.window.style, {
      left: percent(scrollLeft, scrollWidth),
      top: percent(scrollTop, scrollHeight),
      width: percent(clientWidth, scrollWidth),
      height: percent(clientHeight, scrollHeight),
    });
  }
}

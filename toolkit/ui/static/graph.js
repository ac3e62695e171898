// The picture that Graphviz laid out, in a scrolling frame with zoom.

const READABLE_SCALE = 0.9;
const LEGEND_COLORS = 9;

class Viewport {
  scale = 1;
  svg = null;
  onchange = () => {};

  constructor() {
    this.element = h("div.tk-graph", { tabIndex: 0, role: "group", "aria-label": "Graph" });
    const wheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoomBy(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 150), event);
    };
    this.element.addEventListener("wheel", wheel, { passive: false });
  }

  /** A redrawn picture of the same thing keeps its place, so that the eye can find what changed. */
  show(markup, keepsPlace) {
    const { scrollLeft, scrollTop } = this.element;
    this.element.innerHTML = markup;
    this.svg = this.element.querySelector("svg");
    for (const title of this.element.querySelectorAll("title")) title.remove();
    this.placed &&= keepsPlace;
    this.resize(this.scale);
    this.element.scrollTo(scrollLeft, scrollTop);
    this.place();
  }

  /** Open at the top, as wide as the frame if the text stays readable. A hidden frame has no width yet. */
  place() {
    if (this.placed || !this.svg || !this.element.clientWidth) return;
    this.placed = true;
    this.resize(Math.max(READABLE_SCALE, Math.min(1.15, (this.element.clientWidth - 16) / this.size.width)));
    this.reveal(this.svg.querySelector(".selected") ?? this.svg.querySelector(".moved") ?? this.firstOnStream());
  }

  firstOnStream() {
    return this.svg.querySelector(".box.colored") ?? this.svg.querySelector(".box");
  }

  get size() {
    return this.svg.viewBox.baseVal;
  }

  resize(scale) {
    this.scale = scale;
    this.svg?.setAttribute("width", this.size.width * scale);
    this.svg?.setAttribute("height", this.size.height * scale);
    this.onchange();
  }

  zoomBy(factor, pointer) {
    if (!this.svg) return;
    const frame = this.element.getBoundingClientRect();
    const x = pointer?.clientX ?? frame.x + frame.width / 2;
    const y = pointer?.clientY ?? frame.y + frame.height / 2;
    const before = this.svg.getBoundingClientRect();
    this.resize(Math.max(0.02, Math.min(4, this.scale * factor)));
    keepUnderPointer(this.element, before, this.svg.getBoundingClientRect(), x, y);
  }

  fit() {
    if (!this.svg) return;
    const { offsetWidth, offsetHeight } = this.element;
    this.resize(Math.min(1.5, (offsetWidth - 4) / this.size.width, (offsetHeight - 4) / this.size.height));
  }

  reveal(box) {
    if (!box) return;
    const [frame, at] = [this.element.getBoundingClientRect(), box.getBoundingClientRect()];
    const dx = at.left < frame.left || at.right > frame.right ? at.x + at.width / 2 - frame.x - frame.width / 2 : 0;
    const dy = at.top < frame.top || at.bottom > frame.bottom ? at.y + at.height / 2 - frame.y - frame.height / 2 : 0;
    this.element.scrollBy(dx, dy);
  }
}

function graphLegend({ legend, caption }, svg) {
  const keys = legend.slice(0, LEGEND_COLORS).map(([name, color]) => legendKey("swatch", name, color));
  return [
    keys,
    legend.length > LEGEND_COLORS && h("span", {}, `+${legend.length - LEGEND_COLORS} more`),
    svg?.querySelector(".event") && legendKey("arrow", "event"),
    svg?.querySelector(".moved") && legendKey("outline", "moved"),
    h("span.tk-caption", {}, caption),
  ];
}

function render({ model, el }) {
  const viewport = new Viewport();
  const map = new GraphMap(viewport);
  const [choices, legend, status] = [h("div.tk-fields"), h("div.tk-legend"), h("div.tk-status", { role: "status" })];
  const zoom = zoomButtons(
    (factor) => viewport.zoomBy(factor),
    () => viewport.fit(),
  );
  const stage = h("div.tk-stage", {}, viewport.element, map.element, status);
  fill(el, h("div.tk-pane", {}, h("div.tk-toolbar", {}, choices, zoom), stage, legend));

  const mark = () => {
    const box = viewport.svg?.getElementById(`box${model.get("selected")}`);
    viewport.svg?.querySelector(".selected")?.classList.remove("selected");
    box?.classList.add("selected");
    viewport.reveal(box);
  };
  const click = ({ target }) => {
    const box = target.closest(".box");
    if (box) act(model, "pick", model.get("picture").serial, Number(box.id.slice("box".length)));
  };
  onDrag(viewport.element, (dx, dy) => viewport.element.scrollBy(-dx, -dy), click);

  viewport.onchange = viewport.element.onscroll = () => map.follow();

  watch(model, "data", (data) => {
    const choose = (name, title, options) =>
      field(
        title,
        menu(title, options, data[name], (value) => act(model, name, value)),
      );
    update(choices, choose("show", "Show", data.levels), choose("by", "Colour", data.colorings));
    fill(status, prose(data.status));
    stage.classList.toggle("tk-stale", Boolean(data.status));
  });
  let subject;
  watch(model, "picture", (picture) => {
    viewport.show(picture.svg ?? "", picture.subject === subject);
    subject = picture.subject;
    fill(legend, picture.svg && graphLegend(picture, viewport.svg));
    map.draw();
    mark();
  });
  watch(model, "selected", mark);
  const resized = new ResizeObserver(() => (viewport.place(), map.draw(), mark()));
  resized.observe(viewport.element);
  return () => resized.disconnect();
}

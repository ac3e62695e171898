// The picture that Graphviz laid out, in a scrolling frame with zoom.

const [LEAST_SCALE, FAR_SCALE, READABLE_SCALE, USUAL_SCALE] = [0.42, 0.8, 0.92, 1.1];
const [ROOM, NEAR_TOP] = [14, 130];
const MOST_GLIDING = 60;
const GLIDE = { duration: 220, easing: "ease-out" };

class Viewport {
  scale = USUAL_SCALE;
  svg = null;
  keys = [];
  onchange = () => {};

  constructor() {
    const help = "Graph. The arrow keys go from box to box, Enter opens one, and Backspace leads back.";
    this.element = h("div.tk-graph.tk-drawing", {
      tabIndex: 0,
      role: "group",
      "aria-label": "Graph",
      "aria-description": help,
    });
    const wheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoomBy(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 150), event);
    };
    this.element.addEventListener("wheel", wheel, { passive: false });
    this.element.onpointerover = ({ target }) => this.markEdges(target.closest(".box") ?? undefined);
  }

  get boxes() {
    return [...(this.svg?.querySelectorAll(".box") ?? [])].sort((a, b) => boxNumber(a) - boxNumber(b));
  }

  /** The frame of the innermost open module. */
  get opened() {
    return [...(this.svg?.querySelectorAll(".cluster[id^=open]") ?? [])].at(-1);
  }

  get innermostBoxes() {
    const { opened } = this;
    return this.boxes.filter((box) => !opened || this.encloses(opened, box));
  }

  /** A redrawn picture of the same thing keeps its place, so that the eye can find what changed. */
  show({ svg = "", keys = [] }, keepsPlace, selected) {
    const { scrollLeft, scrollTop } = this.element;
    const before = new Map(this.boxes.map((box) => [this.keys[boxNumber(box)], box.getBoundingClientRect()]));
    const closed = [...(this.svg?.querySelectorAll(".cluster") ?? [])].map(
      (frame) => frame.querySelector("text")?.textContent,
    );
    this.element.innerHTML = svg;
    this.svg = this.element.querySelector("svg");
    this.keys = keys;
    if (this.svg) dressBoxes(this.svg);
    this.mark(selected);
    this.placed &&= keepsPlace;
    this.resize(this.scale);
    this.element.scrollTo(scrollLeft, scrollTop);
    this.place(this.boxes.find((box) => closed.includes(box.querySelector("text").textContent)));
    if (keepsPlace) this.reveal(this.svg?.querySelector(".selected:not(.fold)"));
    if (this.svg && before.size && !matchMedia("(prefers-reduced-motion)").matches) this.glide(before);
  }

  /** Boxes that were there before move to their new places, and all else fades in. Only what is in view is worth it. */
  glide(before) {
    const frame = this.element.getBoundingClientRect();
    const inView = (parts) =>
      [...parts]
        .map((part) => [part, part.getBoundingClientRect()])
        .filter(([, at]) => at.bottom > frame.top && at.top < frame.bottom);
    const lines = inView(this.svg.querySelectorAll(".edge, .cluster"));
    const moves = inView(this.boxes).map(([box, now]) => [box, before.get(this.keys[boxNumber(box)]), now]);
    const stays = ([, was, now]) => was && Math.hypot(was.x - now.x, was.y - now.y) < 1;
    if (moves.length > MOST_GLIDING || moves.every(stays)) return;
    const fadeIn = (part) => part.animate({ opacity: [0, 1] }, GLIDE);
    for (const [box, was, now] of moves) {
      const from = was && `translate(${(was.x - now.x) / this.scale}px, ${(was.y - now.y) / this.scale}px)`;
      if (was) box.animate({ transform: [from, "none"] }, GLIDE);
      else fadeIn(box);
    }
    for (const [line] of lines) fadeIn(line);
  }

  /** The edges of the box under the pointer stand out, or else those of the selected node. */
  markEdges(box = this.svg?.querySelector(".selected:not(.fold)")) {
    const number = box && String(boxNumber(box));
    for (const edge of this.svg?.querySelectorAll(".edge") ?? []) {
      edge.classList.toggle("near", edge.id.split("_").includes(number));
    }
  }

  mark(number) {
    this.svg?.querySelector(".selected")?.classList.remove("selected");
    const box = this.svg?.getElementById(`box${number}`);
    box?.classList.add("selected");
    this.markEdges();
    return box;
  }

  /** Show the innermost open module, or the one just closed, as large as stays readable. A hidden frame has no width yet. */
  place(justClosed) {
    if (this.placed || !this.svg || !this.element.clientWidth) return;
    this.placed = true;
    const { opened } = this;
    const { width, height } = opened?.getBBox() ?? this.size;
    const stage = this.element.closest(".tk-stage");
    const [full, down] = [(stage.clientWidth - ROOM) / width, (stage.clientHeight - 2 * ROOM) / height];
    const across = (stage.clientWidth - MAP_WIDTH - 2 * ROOM) / width;
    // A long chain is read by scrolling. A wide picture is seen from afar, unless a node in it was asked for.
    const whole = Math.min(opened ? across : full, down);
    const scale =
      whole >= READABLE_SCALE ? whole : across >= FAR_SCALE ? across : Math.max(whole, Math.min(across, 0.55));
    const least = this.innermostBoxes.some((box) => box.matches(".selected:not(.fold)")) ? 1 : LEAST_SCALE;
    this.resize(Math.max(least, Math.min(USUAL_SCALE, scale)));
    this.element.scrollTo(0, 0);
    this.centre(opened ?? this.svg);
    if (this.element.scrollTop < NEAR_TOP && down < this.scale) this.element.scrollTop = 0;
    const inside = this.innermostBoxes;
    const first =
      inside.find((box) => box.matches(".moved")) ?? inside.find((box) => box.matches(".colored")) ?? inside[0];
    this.reveal(inside.find((box) => box.matches(".selected")) ?? justClosed ?? first);
  }

  encloses(outer, inner) {
    const [a, b] = [outer.getBoundingClientRect(), inner.getBoundingClientRect()];
    return a.left <= b.left && b.right <= a.right && a.top <= b.top && b.bottom <= a.bottom;
  }

  /** What is taller than the frame shows its top. */
  centre(part) {
    const [frame, at] = [this.element.getBoundingClientRect(), part.getBoundingClientRect()];
    const above = Math.max(ROOM, (frame.height - at.height) / 2);
    this.element.scrollBy(at.x + at.width / 2 - frame.x - frame.width / 2, at.y - frame.y - above);
  }

  get size() {
    return this.svg.viewBox.baseVal;
  }

  resize(scale) {
    this.scale = scale;
    if (scale < FAR_SCALE && this.svg && this.element.clientWidth && !this.svg.querySelector(".far"))
      addFarLabels(this.svg);
    this.element.classList.toggle("tk-far", scale < FAR_SCALE);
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

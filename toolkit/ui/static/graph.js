// The graph view: the breadcrumb, the picture with its map, the menus and the legend.

function graphLegend({ legend }, svg) {
  return [
    svg?.querySelector(".event") && legendKey("arrow", "event"),
    svg?.querySelector(".moved") && legendKey("outline", "moved"),
    legend.map(([name, color]) => legendKey("swatch", name, color)),
  ];
}

/** The arrow keys move a cursor through the boxes in the order of execution. */
function followKeys(viewport, pick, goUp) {
  viewport.element.onkeydown = (event) => {
    const { boxes } = viewport;
    const cursor = boxes.findIndex((box) => box.matches(".cursor"));
    const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
    if (step) {
      const start = viewport.svg?.querySelector(".selected") ?? viewport.innermostBoxes[0];
      const next = cursor < 0 ? start : (boxes[cursor + step] ?? boxes[cursor]);
      boxes[cursor]?.classList.remove("cursor");
      next?.classList.add("cursor");
      viewport.reveal(next);
    } else if (event.key === "Enter" && cursor >= 0) pick(boxes[cursor]);
    else if (event.key === "Backspace") goUp();
    else return;
    event.preventDefault();
  };
}

function render({ model, el }) {
  const viewport = new Viewport();
  const map = new GraphMap(viewport);
  const [choices, legend, status] = [h("div.tk-fields"), h("div.tk-legend"), h("div.tk-status", { role: "status" })];
  const [way, caption] = [h("nav.tk-way", { "aria-label": "Open modules" }), h("span.tk-caption")];
  const zoom = zoomButtons(
    (factor) => viewport.zoomBy(factor),
    () => viewport.fit(),
  );
  const stage = h("div.tk-stage.tk-mapped", {}, h("div", {}, viewport.element), map.element, status);
  const [top, bottom] = [
    h("div.tk-toolbar.tk-line", {}, way, caption, zoom),
    h("div.tk-toolbar.tk-line", {}, choices, legend),
  ];
  fill(el, h("div.tk-pane", {}, top, stage, bottom));

  const mark = () => viewport.reveal(viewport.mark(model.get("selected")));
  const pick = (box) => act(model, "pick", model.get("picture").serial, boxNumber(box));
  const click = ({ target }) => {
    const [box, opened] = [target.closest(".box"), target.closest(".cluster[id^=open] text")?.closest(".cluster")];
    if (box) pick(box);
    else if (opened) act(model, "close", model.get("picture").serial, Number(opened.id.slice("open".length)));
  };
  onDrag(viewport.element, (dx, dy) => viewport.element.scrollBy(-dx, -dy), click);
  followKeys(viewport, pick, () => way.children.length > 1 && act(model, "back", way.children.length - 2));
  viewport.onchange = viewport.element.onscroll = () => map.follow();

  watch(model, "data", ({ menus = [], way: titles = [], status: text = "" }) => {
    const choice = ([name, title, options, value]) => menu(title, options, value, (chosen) => act(model, name, chosen));
    update(choices, menus.map(choice));
    update(
      way,
      breadcrumb(titles, (depth) => act(model, "back", depth)),
    );
    fill(status, prose(text));
    stage.classList.toggle("tk-stale", Boolean(text));
  });
  let subject;
  watch(model, "picture", (picture) => {
    viewport.show(picture, picture.subject === subject, model.get("selected"));
    subject = picture.subject;
    fill(legend, picture.svg && graphLegend(picture, viewport.svg));
    fill(caption, picture.caption).title = picture.caption ?? "";
    map.draw();
  });
  // A box that is still gliding has been placed already, and is not where it will be.
  model.on("change:selected", () =>
    viewport.svg?.getAnimations({ subtree: true }).length ? viewport.mark(model.get("selected")) : mark(),
  );
  const resized = new ResizeObserver(() => (viewport.place(), map.draw()));
  resized.observe(viewport.element);
  return () => resized.disconnect();
}

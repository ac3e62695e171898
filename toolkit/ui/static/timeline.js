// The timeline's frame: zoom, pan, hover and selection. The painting is in timeline_chart.js.

function waitSentence(track, wait) {
  const { length, cause, causes, blocker } = track.waits;
  const until = blocker[wait] < 0 ? "" : `, until ${track.names[blocker[wait]]} ends`;
  return `waits ${timeText(length[wait])} for ${causes[cause[wait]]}${until}`;
}

function spanText(start, end) {
  return `${timeText(end - start)} from ${timeText(start, start, start / 1e3)}`;
}

function barCard({ track, bar, isInWait }) {
  const facts = `${spanText(track.start[bar], track.end[bar])} · ${track.lanes[track.lane[bar]].name}`;
  return [
    h("b", {}, track.names[bar]),
    !isInWait && h("div", {}, facts, track.critical[bar] ? " · critical path" : ""),
    track.waitOf[bar] >= 0 && h("div", {}, isInWait ? "" : "It first ", waitSentence(track, track.waitOf[bar])),
  ];
}

function followPointer(chart, frame, card, repaint, pick, enter) {
  const { canvas } = chart;
  const wheel = (event) => {
    const [span, sideways] = [chart.to - chart.from, Math.abs(event.deltaX) > Math.abs(event.deltaY)];
    // Over the names, and once there is nothing left to zoom out of, the wheel scrolls as usual.
    if (event.offsetX < GUTTER || (!sideways && event.deltaY > 0 && span >= chart.total)) return;
    event.preventDefault();
    if (sideways) chart.look(chart.time(GUTTER + event.deltaX), span);
    else chart.zoomBy(Math.exp(-Math.max(-100, Math.min(100, event.deltaY)) / 250), event.offsetX);
    repaint();
  };
  const drag = (dx, dy) => {
    chart.look(chart.time(GUTTER - dx), chart.to - chart.from);
    frame.scrollBy(0, -dy);
    repaint();
  };
  canvas.addEventListener("wheel", wheel, { passive: false });
  onDrag(canvas, drag, ({ offsetX, offsetY }) => {
    const [hit, band] = [chart.barAt(offsetX, offsetY), chart.bandAt(offsetX, offsetY)];
    if (hit) pick(hit);
    else if (band >= 0) enter(band);
  });
  const hover = (band) => band !== chart.hovered && ((chart.hovered = band), repaint());
  canvas.onpointerleave = () => void (fill(card), hover(-1));
  canvas.onpointermove = ({ offsetX: x, offsetY: y, buttons }) => {
    hover(buttons ? -1 : chart.bandAt(x, y));
    const [hit, band] = [buttons ? null : chart.barAt(x, y), chart.bands[chart.hovered]];
    fill(card, hit && barCard(hit), band && [h("b", {}, band.title), h("div", {}, spanText(band.start, band.end))]);
    canvas.style.cursor = hit ? "pointer" : band ? "zoom-in" : "grab";
    card.style.left = `${Math.max(0, Math.min(x + 12, chart.width - card.offsetWidth - 4))}px`;
    card.style.top = `${y + 20 + card.offsetHeight > chart.height ? y - card.offsetHeight - 10 : y + 16}px`;
  };
}

/** Scroll and pan so that the selected bar of the first track can be seen. With `zooms`, a narrow one is widened. */
function revealSelected(chart, frame, zooms) {
  const [track, bar] = [chart.tracks[0], chart.selected[0]];
  if (!(bar >= 0)) return;
  const [span, [top]] = [chart.to - chart.from, chart.band(track, track.lane[bar])];
  const length = track.end[bar] - track.start[bar];
  if (zooms && length > 0 && (length / span) * chart.plot < 4) chart.look(track.start[bar] - 12 * length, 25 * length);
  else if (track.end[bar] < chart.from || track.start[bar] > chart.to) chart.look(track.start[bar] - span / 3, span);
  if (top < chart.head || top > chart.height - chart.pitch) frame.scrollBy(0, top - chart.height / 2);
}

function render({ model, el }) {
  const chart = new Chart(h("canvas", { role: "img", "aria-label": "Timeline" }));
  const [content, card, status] = [h("div", {}, chart.canvas), h("div.tk-card"), h("div.tk-status")];
  const frame = h("div.tk-timeline", { tabIndex: 0 }, content);
  const [choices, caption] = [h("div.tk-fields"), h("span.tk-caption")];
  const [way, modules, keys] = [
    h("nav.tk-way", { "aria-label": "Open modules" }),
    h("div.tk-fields"),
    h("div.tk-legend"),
  ];
  let clicked = null;
  let waiting = false;
  const repaint = () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      chart.scrolled = frame.scrollTop;
      if (chart.width) chart.paint();
      const [from, to] = [chart.from, chart.to].map((time) => timeText(time, chart.to, (chart.to - chart.from) / 100));
      chart.canvas.ariaLabel = `Timeline from ${from} to ${to}`;
    });
  };
  const arrange = () => {
    content.style.height = `${chart.arrange(frame.clientWidth, frame.clientHeight)}px`;
    repaint();
  };
  let unshifted = [];
  const align = (parts) => (chart.tracks = unshifted.map((track, index) => focused(track, parts[index])));
  const mark = () => {
    // A selection is a name, or where names repeat, {bar} of the first track.
    const selected = model.get("selected");
    chart.selected = selected?.bar >= 0 ? [selected.bar] : chart.tracks.map((track) => track.names.indexOf(selected));
    if (chart.width) revealSelected(chart, frame, chart.tracks[0]?.names[chart.selected[0]] !== clicked);
    repaint();
  };
  const toggle = (name, kind, text) => {
    const onchange = ({ target }) => ((chart.shows[name] = target.checked), repaint());
    return h(
      "label.tk-field",
      {},
      h("input", { type: "checkbox", checked: chart.shows[name], onchange }),
      legendKey(kind, text),
    );
  };
  const zoom = zoomButtons(
    (factor) => (chart.zoomBy(factor), repaint()),
    () => (chart.look(0, Infinity), repaint()),
  );
  const legend = () => {
    const has = (holds) => chart.tracks.some(holds);
    return [
      has((track) => track.waits.bar.length) && toggle("waits", "hatch", "waits"),
      has((track) => track.sender.length) && toggle("events", "arrow", "events"),
      has((track) => track.critical.includes(1)) && toggle("critical", "underline", "critical path"),
      has((track) => track.bound) && legendKey("dashes", "lower bound"),
      has((track) => track.marks.length) && legendKey("diamond", "profiling point"),
    ];
  };
  const stage = h("div.tk-stage", {}, frame, card, status);
  const [top, bottom] = [
    h("div.tk-toolbar.tk-line", {}, way, modules, caption, zoom),
    h("div.tk-toolbar.tk-line", {}, choices, keys),
  ];
  fill(el, h("div.tk-pane", {}, top, stage, bottom));

  const pick = ({ track, bar }) => act(model, "pick", (clicked = track.names[bar]), chart.tracks.indexOf(track), bar);
  const enter = (band) => act(model, "enter", model.get("focus").serial, band);
  followPointer(chart, frame, card, repaint, pick, enter);
  frame.onscroll = repaint;
  frame.onkeydown = (event) => {
    const [direction, span] = [{ ArrowLeft: -1, ArrowRight: 1 }[event.key], chart.to - chart.from];
    if (!direction) return;
    event.preventDefault();
    chart.look(chart.from + (direction * span) / 5, span);
    repaint();
  };
  watch(model, "data", (data) => {
    const showsAll = !chart.tracks.length || chart.to - chart.from >= chart.total;
    unshifted = (data.tracks ?? []).map(unpack);
    align(model.get("focus")?.tracks ?? []);
    chart.look(chart.from, showsAll ? Infinity : chart.to - chart.from);
    const choose = (name) => act(model, "beside", name);
    update(choices, data.others && field("vs", menu("Compare with", data.others, data.beside, choose)));
    fill(keys, legend());
    fill(status, prose(data.status ?? ""));
    fill(caption, data.caption).title = data.caption ?? "";
    arrange();
    mark();
  });
  let focusedOn = "";
  watch(model, "focus", ({ way: titles = [], window: times, tracks = [], bands = [] } = {}) => {
    Object.assign(chart, { bands, hovered: -1 });
    align(tracks);
    // The whole run keeps its zoom when the plan changes.
    if (times) chart.look(times[0], times[1] - times[0]);
    else if (titles.length === 1 && focusedOn) chart.look(0, Infinity);
    focusedOn = titles.slice(1).join();
    const back = (depth) => (depth || chart.look(0, Infinity), act(model, "back", depth));
    const inner = [["", "zoom to…"], ...bands.map(({ title }, index) => [String(index), title])];
    update(way, breadcrumb(titles, back));
    fill(card);
    const hadFocus = modules.contains(document.activeElement);
    fill(modules, bands.length > 0 && menu("Zoom to a module", inner, "", (band) => band && enter(Number(band))));
    if (hadFocus) holdFocus(modules.firstElementChild ?? frame);
    arrange();
  });
  watch(model, "selected", mark);

  const [resized, themed] = [new ResizeObserver(() => arrange()), new MutationObserver(() => setTimeout(repaint, 300))];
  resized.observe(frame);
  themed.observe(document.body, { attributes: true });
  return () => (resized.disconnect(), themed.disconnect());
}

// The timeline's frame: zoom, pan, hover and selection. The painting is in timeline_chart.js.

function barCard({ track, bar }) {
  const [start, length] = [track.start[bar], track.end[bar] - track.start[bar]];
  const facts = `${timeText(length)} from ${timeText(start, start, start / 1e3)} · ${track.lanes[track.lane[bar]].name}`;
  return [h("b", {}, track.names[bar]), h("div", {}, facts, track.critical[bar] ? " · critical path" : "")];
}

function followPointer(chart, frame, card, repaint, pick) {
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
    const found = chart.barAt(offsetX, offsetY);
    if (found) pick(found.track.names[found.bar]);
  });
  canvas.onpointerleave = () => fill(card);
  canvas.onpointermove = ({ offsetX: x, offsetY: y, buttons }) => {
    const found = buttons ? null : chart.barAt(x, y);
    fill(card, found && barCard(found));
    canvas.style.cursor = found ? "pointer" : "grab";
    card.style.left = `${Math.max(0, Math.min(x + 12, chart.width - card.offsetWidth - 4))}px`;
    card.style.top = `${y + 60 > chart.height ? y - card.offsetHeight - 10 : y + 16}px`;
  };
}

/** Scroll and pan so that the selected bar of the first track can be seen. */
function revealSelected(chart, frame) {
  const [track, bar] = [chart.tracks[0], chart.selected[0]];
  if (!(bar >= 0)) return;
  const [span, [top]] = [chart.to - chart.from, chart.band(track, track.lane[bar])];
  if (track.end[bar] < chart.from || track.start[bar] > chart.to) chart.look(track.start[bar] - span / 3, span);
  if (top < AXIS || top > chart.height - chart.pitch) frame.scrollBy(0, top - chart.height / 2);
}

function render({ model, el }) {
  const chart = new Chart(h("canvas", { role: "img", "aria-label": "Timeline" }));
  const [content, card, status] = [h("div", {}, chart.canvas), h("div.tk-card"), h("div.tk-status")];
  const frame = h("div.tk-timeline", { tabIndex: 0 }, content);
  const [choices, caption] = [h("div.tk-fields"), h("span.tk-caption")];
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
  const mark = () => {
    chart.selected = chart.tracks.map((track) => track.names.indexOf(model.get("selected")));
    if (chart.width) revealSelected(chart, frame);
    repaint();
  };
  const toggle = (name, kind, text) => {
    const onchange = ({ target }) => ((chart.shows[name] = target.checked), repaint());
    return h("label.tk-field", {}, h("input", { type: "checkbox", checked: true, onchange }), legendKey(kind, text));
  };
  const zoom = zoomButtons(
    (factor) => (chart.zoomBy(factor), repaint()),
    () => (chart.look(0, Infinity), repaint()),
  );
  const toggles = [toggle("events", "arrow", "events"), toggle("critical", "underline", "critical path")];
  const keys = [legendKey("diamond", "profiling point"), legendKey("dashes", "lower bound"), caption];
  const stage = h("div.tk-stage", {}, frame, card, status);
  fill(el, h("div.tk-pane", {}, h("div.tk-toolbar", {}, choices, toggles, zoom), stage, h("div.tk-legend", {}, keys)));

  followPointer(chart, frame, card, repaint, (name) => act(model, "pick", name));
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
    chart.tracks = (data.tracks ?? []).map(unpack);
    chart.look(chart.from, showsAll ? Infinity : chart.to - chart.from);
    const choose = (name) => act(model, "beside", name);
    update(choices, data.others && field("Compare with", menu("Compare with", data.others, data.beside, choose)));
    fill(status, prose(data.status ?? ""));
    fill(caption, data.caption).title = data.caption ?? "";
    arrange();
    mark();
  });
  watch(model, "selected", mark);

  const [resized, themed] = [new ResizeObserver(arrange), new MutationObserver(() => setTimeout(repaint, 300))];
  resized.observe(frame);
  themed.observe(document.body, { attributes: true });
  return () => (resized.disconnect(), themed.disconnect());
}

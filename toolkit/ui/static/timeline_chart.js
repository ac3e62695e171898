// Paints runs on a canvas: a lane per stream. One paint touches each visible bar once, and draws per pixel.

const GUTTER = 128;
const AXIS = 22;
const BAND = 19;
const HEADING = 24;
const MARGIN = 14;
const MOST_ARROWS = 300;
const SHADES = 6;
const FADED = 0.3;

function typed(Type, view) {
  return new Type(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
}

function decoded(packed, columns) {
  return {
    ...packed,
    ...Object.fromEntries(Object.entries(columns).map(([name, Type]) => [name, typed(Type, packed[name])])),
  };
}

/** Decode a track as `timeline_bars.packed` wrote it. */
function unpack(packed) {
  const bars = { start: Float64Array, end: Float64Array, first: Int32Array, lane: Int32Array, critical: Uint8Array };
  const track = decoded(packed, { ...bars, sender: Int32Array, receiver: Int32Array, redundant: Uint8Array });
  track.names = JSON.parse(new TextDecoder().decode(packed.names));
  track.waits = decoded(packed.waits, {
    bar: Int32Array,
    length: Float64Array,
    cause: Int32Array,
    blocker: Int32Array,
  });
  track.waitOf = new Int32Array(track.names.length).fill(-1);
  track.waits.bar.forEach((bar, wait) => (track.waitOf[bar] = wait));
  return track;
}

/** Mark the bars of the open module, and shift the track so that the module starts together in all. */
function focused(track, part) {
  if (!part) return track;
  const { shift, facts } = part;
  const marked = { ...track, facts, own: typed(Uint8Array, part.own) };
  if (!shift) return marked;
  const [start, end] = [track.start, track.end].map((times) => times.map((time) => time + shift));
  const marks = track.marks.map(([lane, time, text]) => [lane, time + shift, text]);
  return { ...marked, start, end, marks, total: track.total + shift, bound: 0 };
}

/** Write a time in the unit that suits `scale`, with the digits that `step` needs. */
function timeText(us, scale = us, step = scale / 100) {
  const [size, unit] = scale >= 1e6 ? [1e6, "s"] : scale >= 1e3 ? [1e3, "ms"] : [1, "µs"];
  const digits = step > 0 ? Math.max(0, Math.min(9, -Math.floor(Math.log10(step / size) + 1e-9))) : 0;
  return `${(us / size).toFixed(digits)} ${unit}`;
}

/** Return the first bar of a lane that starts after `time`. */
function barAfter(track, lane, time) {
  let [low, high] = [track.first[lane], track.first[lane + 1]];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (track.start[middle] <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Chart {
  tracks = [];
  from = 0;
  to = 1;
  scrolled = 0;
  selected = [];
  bands = [];
  shows = { events: true, critical: true, waits: true };

  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
  }

  get total() {
    return Math.max(1e-3, ...this.tracks.map((track) => track.total)) * 1.005;
  }

  /** Fit the canvas to its frame, and give each track its place. Return the height of all lanes. */
  arrange(width, height) {
    const ratio = window.devicePixelRatio;
    Object.assign(this, { width, height, plot: Math.max(1, width - GUTTER - MARGIN) });
    Object.assign(this.canvas, { width: width * ratio, height: height * ratio });
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });
    this.pen.scale(ratio, ratio);
    const lanes = this.tracks.reduce((sum, track) => sum + track.lanes.length, 0);
    this.head = AXIS + BAND * Math.max(0, ...this.bands.map(({ row }) => row + 1));
    this.pitch = Math.max(
      22,
      Math.min(56, Math.floor((height - this.head - HEADING * this.tracks.length - 4) / lanes)),
    );
    let top = this.head;
    for (const track of this.tracks) {
      track.top = top + HEADING;
      top = track.top + track.lanes.length * this.pitch;
    }
    return top;
  }

  x(time) {
    return GUTTER + ((time - this.from) / (this.to - this.from)) * this.plot;
  }

  time(x) {
    return this.from + ((x - GUTTER) / this.plot) * (this.to - this.from);
  }

  /** The top and height of a lane's bars. */
  band(track, lane) {
    const gap = Math.round(this.pitch * 0.2);
    return [track.top + lane * this.pitch + gap - this.scrolled, this.pitch - 2 * gap];
  }

  look(from, span) {
    span = Math.max(1e-3, Math.min(span, this.total));
    this.from = Math.max(0, Math.min(from, this.total - span));
    this.to = this.from + span;
  }

  zoomBy(factor, x = GUTTER + this.plot / 2) {
    const [pivot, span] = [this.time(x), Math.max(1e-3, (this.to - this.from) / factor)];
    this.look(pivot - ((x - GUTTER) / this.plot) * span, span);
  }

  /** Return the number of the module's band under a point, or -1. */
  bandAt(x, y) {
    const [time, row] = [this.time(x), Math.floor((y - AXIS) / BAND)];
    return x < GUTTER ? -1 : this.bands.findIndex((band) => band.row === row && band.start <= time && time <= band.end);
  }

  /** Return the bar under a point, or the nearest within a few pixels, or the one that a wait there is for. */
  barAt(x, y) {
    for (const track of x >= GUTTER && y >= this.head ? this.tracks : []) {
      const lane = Math.floor((y + this.scrolled - track.top) / this.pitch);
      if (lane < 0 || lane >= track.lanes.length) continue;
      const last = barAfter(track, lane, this.time(x + 4));
      let [hit, nearest] = [null, 4];
      for (let bar = Math.max(track.first[lane], barAfter(track, lane, this.time(x - 4)) - 1); bar < last; bar++) {
        const distance = Math.max(this.x(track.start[bar]) - x, x - this.x(track.end[bar]), 0);
        if (distance < nearest && track.end[bar] > track.start[bar]) [hit, nearest] = [{ track, bar }, distance];
      }
      const next = barAfter(track, lane, this.time(x));
      const wait = next < track.first[lane + 1] ? track.waitOf[next] : -1;
      const isInWait = wait >= 0 && this.time(x) >= track.start[next] - track.waits.length[wait];
      return hit ?? (isInWait ? { track, bar: next, isInWait } : null);
    }
    return null;
  }

  paint() {
    const { pen, width, height } = this;
    const style = getComputedStyle(this.canvas);
    // Only a property that takes a colour tells which of a light and a dark one is in force.
    for (const name of ["ink", "quiet", "line", "paper", "panel", "accent", "warning"]) {
      this.canvas.style.color = `var(--tk-${name})`;
      this[name] = style.color;
    }
    this.family = style.fontFamily;
    pen.clearRect(0, 0, width, height);
    pen.textBaseline = "middle";
    this.paintAxis();
    this.paintBands();
    this.tracks.forEach((track, index) => {
      const lanes = this.visibleLanes(track);
      this.within(0, () => this.paintNames(track, lanes));
      this.within(GUTTER - 1, () => {
        for (const lane of this.shows.waits ? lanes : []) this.paintWaits(track, lane);
        for (const lane of lanes) this.paintLane(track, lane);
        if (this.shows.events) this.paintArrows(track);
        this.paintMarks(track);
        this.paintSelected(track, this.selected[index]);
      });
    });
  }

  within(left, paint) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(left, this.head, this.width, this.height);
    this.pen.clip();
    paint();
    this.pen.restore();
  }

  visibleLanes(track) {
    const first = Math.max(0, Math.floor((this.scrolled - track.top) / this.pitch));
    const end = Math.min(track.lanes.length, Math.ceil((this.scrolled + this.height - track.top) / this.pitch));
    return Array.from({ length: Math.max(0, end - first) }, (_, index) => first + index);
  }

  /** Write text, cut to `room` pixels by dropping its scopes, or else its end. */
  write(text, x, y, color, { align = "left", font = "11px", room = Infinity } = {}) {
    Object.assign(this.pen, { fillStyle: color, textAlign: align, font: `${font} ${this.family}` });
    const width = this.pen.measureText(text).width;
    const letters = Math.max(1, Math.floor((text.length * room) / width) - 1);
    const last = text.slice(text.lastIndexOf("/") + 1);
    const cut = last.length > letters ? `${last.slice(0, letters)}…` : `…${text.slice(-letters)}`;
    const shown = width > room ? cut : text;
    this.pen.fillText(shown, x, y, Math.min(room, 1e4));
    return Math.min(width, room);
  }

  box(color, x, y, width, height, alpha = 1) {
    Object.assign(this.pen, { fillStyle: color, globalAlpha: alpha });
    this.pen.fillRect(x, y, width, height);
    this.pen.globalAlpha = 1;
  }

  paintAxis() {
    const least = ((this.to - this.from) * 80) / this.plot;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((multiple) => power * multiple >= least);
    for (let tick = Math.ceil(this.from / step); tick * step <= this.to; tick++) {
      const x = Math.round(this.x(tick * step));
      this.box(this.line, x, AXIS - 4, 1, this.height, 0.55);
      if (x < this.width - 28) this.write(timeText(tick * step, this.to, step), x, 10, this.quiet, { align: "center" });
    }
  }

  paintBands() {
    if (this.bands.length) this.write("modules", 8, AXIS + BAND / 2, this.quiet);
    this.bands.forEach(({ title, start, end, row }, index) => {
      const [left, right] = [Math.max(GUTTER, this.x(start)), Math.min(GUTTER + this.plot, this.x(end))];
      const [top, width] = [AXIS + row * BAND, right - left];
      if (width <= 0) return;
      this.box(this.paper, left, top, width, BAND - 2);
      this.box(this.accent, left, top, Math.max(1, width - 1), BAND - 2, index === this.hovered ? 0.45 : 0.18);
      const number = title.match(/\d+$/)?.[0] ?? "";
      const text =
        width > 6.5 * title.length + 6 || (width > 60 && !number) ? title : width > 7 * number.length + 2 && number;
      if (text) this.write(text, left + width / 2, top + BAND / 2 - 1, this.ink, { align: "center", room: width - 2 });
    });
  }

  /** A wait is a hatched strip before its bar, with its length and its cause where they fit. */
  paintWaits(track, lane) {
    const [top, height] = this.band(track, lane);
    const { length, cause, causes } = track.waits;
    const last = Math.min(track.first[lane + 1], barAfter(track, lane, this.to) + 1);
    const least = (3 * (this.to - this.from)) / this.plot;
    for (let bar = barAfter(track, lane, this.from); bar < last; bar++) {
      const wait = track.waitOf[bar];
      if (wait < 0 || length[wait] < least) continue;
      const left = Math.max(GUTTER, this.x(track.start[bar] - length[wait]));
      const right = Math.min(GUTTER + this.plot, this.x(track.start[bar]));
      if (right <= left) continue;
      const hatch = new Path2D();
      for (let x = left; x + 3 <= right; x += 5) (hatch.moveTo(x, top + height), hatch.lineTo(x + 3, top + height - 4));
      Object.assign(this.pen, { strokeStyle: this.warning, lineWidth: 1, font: `11px ${this.family}` });
      this.pen.stroke(hatch);
      if (right - left < 40) continue;
      const time = timeText(length[wait]);
      const fits = (text) => this.pen.measureText(text).width + 10 < right - left;
      const text = [`waits ${time} for ${causes[cause[wait]]}`, `waits ${time}`, time].find(fits);
      if (text) this.write(text, (left + right) / 2, top + (height - 4) / 2, this.quiet, { align: "center" });
    }
  }

  paintNames(track, lanes) {
    const y = track.top - HEADING - this.scrolled;
    this.box(this.panel, 0, y + 1, this.width, HEADING - 3);
    const used = this.write(track.title, 8, y + HEADING / 2, this.ink, { font: "600 11px" });
    this.write(track.facts, used + 16, y + HEADING / 2, this.quiet);
    for (const lane of lanes) {
      const [top, height] = this.band(track, lane);
      const { name, detail, color, busy } = track.lanes[lane];
      const [middle, hasTwoLines] = [top + height / 2, this.pitch >= 28 && detail];
      this.box(color, 8, top, 3, height);
      this.write(name, 16, middle - (hasTwoLines ? 6 : 0), this.ink, { room: GUTTER - 50 });
      this.write(busy, GUTTER - 6, middle - (hasTwoLines ? 6 : 0), this.quiet, { align: "right" });
      if (hasTwoLines) this.write(detail, 16, middle + 7, this.quiet, { room: GUTTER - 22 });
    }
  }

  /** Wide bars are drawn one by one. The others add up in their pixels, which are shaded by how busy they are. */
  paintLane(track, lane) {
    const [top, height] = this.band(track, lane);
    const [{ start, end, critical, own }, { color }] = [track, track.lanes[lane]];
    const [busy, faded, onPath] = [0, 1, 2].map(() => new Float32Array(this.plot + 4));
    const [scale, last] = [this.plot / (this.to - this.from), barAfter(track, lane, this.to)];
    for (let bar = Math.max(track.first[lane], barAfter(track, lane, this.from) - 1); bar < last; bar++) {
      const left = Math.max(0, (start[bar] - this.from) * scale);
      const right = Math.min(this.plot, (end[bar] - this.from) * scale);
      if (right <= left) continue;
      if (critical[bar]) for (let x = Math.floor(left); x < right; x++) onPath[x] = 1;
      const isOwn = !own || own[bar];
      const pixels = isOwn ? busy : faded;
      if (right - left >= 3)
        this.paintBar(track.names[bar], GUTTER + left, top, right - left - 1, height, color, isOwn);
      else for (let x = Math.floor(left); x < right; x++) pixels[x] += Math.min(right, x + 1) - Math.max(left, x);
    }
    this.paintShades(faded, color, top, height, FADED);
    this.paintShades(busy, color, top, height);
    if (this.shows.critical) this.paintShades(onPath, this.ink, top + height + 1, 2);
  }

  paintBar(name, x, y, width, height, color, isOwn) {
    this.box(color, x, y, width, height, isOwn ? 0.65 : 0.65 * FADED);
    if (width > 38) this.write(name, x + 3, y + height / 2 + 0.5, isOwn ? this.ink : this.quiet, { room: width - 6 });
  }

  paintShades(shares, color, top, height, strength = 1) {
    let [from, shade] = [0, 0];
    for (let x = 0; x < shares.length; x++) {
      const here = Math.ceil(Math.min(1, shares[x]) * SHADES);
      if (here === shade) continue;
      if (shade) this.box(color, GUTTER + from, top, x - from, height, strength * (0.33 + (0.4 * shade) / SHADES));
      [from, shade] = [x, here];
    }
  }

  paintArrows(track) {
    const { sender, receiver, start, end } = track;
    const seen = [];
    for (let event = 0; event < sender.length && seen.length <= MOST_ARROWS; event++) {
      const [sent, received] = [end[sender[event]], start[receiver[event]]];
      if ((sent >= this.from && sent <= this.to) || (received >= this.from && received <= this.to)) seen.push(event);
    }
    if (seen.length <= MOST_ARROWS)
      for (const event of seen) this.paintArrow(track, event, seen.length > 60 ? 0.4 : 0.8);
    else
      this.write("zoom in for events", this.width - MARGIN, track.top - HEADING / 2 - this.scrolled, this.quiet, {
        align: "right",
      });
  }

  paintArrow(track, event, alpha) {
    const { pen } = this;
    const [from, to] = [track.sender[event], track.receiver[event]];
    const [[fromTop, height], [toTop]] = [this.band(track, track.lane[from]), this.band(track, track.lane[to])];
    const down = toTop > fromTop;
    const [x0, y0] = [this.x(track.end[from]), fromTop + height / 2];
    const [x1, y1] = [this.x(track.start[to]), toTop + (down ? 0 : height)];
    const back = down ? -5 : 5;
    Object.assign(pen, { strokeStyle: this.ink, fillStyle: this.ink, lineWidth: 1, globalAlpha: alpha });
    // Dashing a line that runs far outside the canvas takes long.
    pen.setLineDash(track.redundant[event] && Math.abs(x1 - x0) < 1e4 ? [3, 3] : []);
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.bezierCurveTo(x0, (y0 + y1) / 2, x1, (y0 + y1) / 2, x1, y1 + back);
    pen.stroke();
    pen.setLineDash([]);
    pen.fill(new Path2D(`M${x1} ${y1}l-3 ${back}h6z`));
    pen.globalAlpha = 1;
  }

  /** Profiling points are diamonds above their bars, as many as fit; the lower bound is a dashed line. */
  paintMarks(track) {
    const [taken, lastMark] = [new Map(), new Map()];
    for (const [lane, time, text] of track.marks) {
      const x = this.x(time);
      if (x < GUTTER - 5 || x > this.width || (!text && x - lastMark.get(lane) < 8)) continue;
      const [top] = this.band(track, lane);
      lastMark.set(lane, x);
      this.pen.fillStyle = this.ink;
      this.pen.fill(new Path2D(`M${x} ${top + 2}l-4 -4l4 -4l4 4z`));
      if (!text || x < (taken.get(lane) ?? 0)) continue;
      const side = x > this.width - 40 ? -1 : 1;
      const look = { font: "600 11px", align: side < 0 ? "right" : "left" };
      taken.set(lane, x + 10 + this.write(text, x + 6 * side, top - 4, this.ink, look));
    }
    if (!track.bound) return;
    const [x, top] = [Math.round(this.x(track.bound)), track.top - this.scrolled];
    const bottom = Math.min(this.height, top + track.lanes.length * this.pitch);
    for (let y = Math.max(top, 0); y < bottom; y += 6) this.box(this.quiet, x, y, 1, 3);
  }

  paintSelected(track, bar = -1) {
    if (bar < 0) return;
    const [top, height] = this.band(track, track.lane[bar]);
    const [left, right] = [Math.max(0, this.x(track.start[bar])), Math.min(this.width + 9, this.x(track.end[bar]))];
    if (right < left) return;
    const lanes = track.lanes.length * this.pitch;
    this.box(this.ink, left, track.top - this.scrolled, Math.max(1, right - left), lanes, 0.07);
    Object.assign(this.pen, { strokeStyle: this.ink, lineWidth: 2 });
    this.pen.strokeRect(left - 1, top - 1, Math.max(2, right - left + 1), height + 2);
  }
}

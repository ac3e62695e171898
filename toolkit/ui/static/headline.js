// The title, the baseline, and the figures with their changes.

function tile(model, { key, title, value, change, trend, view, help }) {
  return h(
    `button.tk-tile.${trend}`,
    { type: "button", title: help, "data-figure": key, onclick: () => act(model, "open", view) },
    h("span.tk-tile-title", {}, title),
    h("span.tk-tile-value", {}, value),
    h("span.tk-tile-change", {}, change),
  );
}

function titleBar(model, data) {
  return [
    h("div.tk-title", {}, h("b", { title: data.name }, data.name), h("span.tk-quiet", {}, data.facts)),
    field(
      "Baseline",
      menu("Baseline", data.baselines, data.baseline, (name) => act(model, "use_baseline", name)),
    ),
    button("Pin", () => act(model, "pin"), { title: "Make this plan the baseline", off: data.is_baseline }),
    button("Reset", () => act(model, "reset"), { title: "Go to the baseline's plan", off: data.is_baseline }),
    button("Undo", () => act(model, "undo"), { title: "Take back the last change", off: !data.can_undo }),
  ];
}

function render({ model, el }) {
  const [bar, caveats] = [h("div.tk-toolbar"), h("div.tk-caveats")];
  const [figures, speedup, memory, checks] = [0, 1, 2, 3].map(() => h("div.tk-tile-group"));
  const tiles = (list) => list.map((figure) => tile(model, figure));
  fill(el, h("div.tk-headline", {}, bar, h("div.tk-tiles", {}, figures, speedup, memory, checks), caveats));
  watch(model, "data", (data) => {
    update(bar, titleBar(model, data));
    update(figures, tiles(data.figures));
    update(caveats, prose(data.caveats.join(" ")));
  });
  watch(model, "speedup", (list) => update(speedup, tiles(list)));
  watch(model, "memory", (list) => update(memory, tiles(list)));
  watch(model, "checks", (list) => update(checks, tiles(list)));
}

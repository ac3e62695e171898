// The title, the baseline, and the figures with their changes.

function planSwitch(model, isRecorded) {
  const side = (text, isWanted, title) =>
    button(text, () => act(model, "show_recorded", isWanted), { "aria-pressed": isWanted === isRecorded, title });
  const sides = [side("Recorded", true, "What GE did, from the file"), side("Predicted", false, "What GE would do")];
  return h("div.tk-joined", {}, sides);
}

/** It starts from the model's open shapes, in which the user replaces each -1. */
function sizeBox(model, { given, template }) {
  const onfocus = ({ target }) => void (target.value ||= template);
  const onblur = ({ target }) => void (target.value === template && (target.value = given));
  const title = "The sizes at which this dynamic plan is timed. Replace each -1, and press Enter";
  const box = textBox("Input shapes", (text) => act(model, "sizes", text), {
    title,
    onfocus,
    onblur,
    defaultValue: given,
  });
  box.classList.add("tk-sizes");
  return box;
}

function titleBar(model, data) {
  const choice = ({ name, title, choices, value }) => {
    const list = menu(title, choices, value, (chosen) => act(model, "choose", name, chosen));
    return Object.assign(list, { title, className: "tk-input tk-target" });
  };
  const facts = h("span.tk-quiet", { title: data.facts }, data.facts);
  const baselines = menu("Baseline", data.baselines, data.baseline, (name) => act(model, "use_baseline", name));
  return [
    h("div.tk-title", {}, h("b", { title: data.name }, data.name), facts),
    data.is_recorded !== null && planSwitch(model, data.is_recorded),
    data.sizes && sizeBox(model, data.sizes),
    data.menus.map(choice),
    h("label.tk-field.tk-baseline", { title: "The baseline, from which changes are counted" }, "vs", baselines),
    h(
      "div.tk-joined",
      {},
      button("Pin", () => act(model, "pin"), { title: "Make this plan the baseline", off: data.is_baseline }),
      button("Reset", () => act(model, "reset"), { title: "Go to the baseline's plan", off: data.is_baseline }),
      button("Undo", () => act(model, "undo"), { title: "Take back the last change", off: !data.can_undo }),
    ),
    expandButton(),
  ];
}

function render({ model, el }) {
  const [bar, caveats] = [h("div.tk-toolbar.tk-line"), h("div")];
  const [figures, speedup, memory, checks] = [0, 1, 2, 3].map(() => h("div.tk-tile-group"));
  const tiles = (list) => list.map((figure) => tile(model, figure));
  fill(el, h("div.tk-headline", {}, bar, h("div.tk-tiles", {}, figures, speedup, memory, checks), caveats));
  watch(model, "data", (data) => {
    update(bar, titleBar(model, data));
    update(figures, tiles(data.figures));
    update(caveats, data.caveats.length > 0 && remark("tk-caveats", prose(data.caveats.join(" "))));
  });
  watch(model, "speedup", (list) => update(speedup, tiles(list)));
  watch(model, "memory", (list) => update(memory, tiles(list)));
  watch(model, "checks", (list) => update(checks, tiles(list)));
}

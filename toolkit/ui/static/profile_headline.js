// The title of a profile, the choice of its step, its figures, and what it cannot show.

function render({ model, el }) {
  const [bar, figures, remarks] = [h("div.tk-toolbar.tk-line"), h("div.tk-tile-group"), h("div")];
  fill(el, h("div.tk-headline", {}, bar, h("div.tk-tiles", {}, figures), remarks));
  watch(model, "data", (data) => {
    const parts = data.parts.map((title, number) => [String(number), title]);
    const choose = (number) => act(model, "part", Number(number));
    update(bar, [
      h("div.tk-title", {}, h("b", { title: data.name }, data.name), h("span.tk-quiet", {}, data.facts)),
      parts.length > 1 && field("Show", menu("Step", parts, String(data.part), choose)),
      expandButton(),
    ]);
    update(figures, data.figures.map((figure) => tile(model, figure)));
    update(remarks, [
      data.caveats.length > 0 && remark("tk-caveats", prose(data.caveats.join(" "))),
      remark("tk-caveats", data.why_no_plan),
    ]);
  });
}

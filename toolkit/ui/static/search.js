// Ranks GE's automatic modes, and runs the optimiser.

/** The advice in the last column gets a line of its own, as it is long. */
function resultTable(model, { columns, rows, modes }) {
  const kind = (index) => (columns[index].numeric ? "tk-number" : "");
  const row = (cells, place) => {
    const use = h("td", {}, modes[place] && button("Try", () => act(model, "use_mode", ...modes[place])));
    const figures = cells.slice(0, -1).map((text, index) => h(`td.${kind(index)}`, {}, text));
    const advice = h("td.tk-prose.tk-quiet", { colSpan: figures.length }, cells.at(-1));
    return h("tbody", {}, h("tr", {}, use, figures), cells.at(-1) && h("tr", {}, h("td"), advice));
  };
  const headings = columns.slice(0, -1).map(({ name }, index) => h(`th.${kind(index)}`, {}, name));
  return h("table.tk-table", {}, h("thead", {}, h("tr", {}, h("th"), headings)), rows.map(row));
}

function render({ model, el }) {
  const number = (name, value) => h("input.tk-input", { type: "number", "aria-label": name, min: 1, value });
  const [streams, seconds] = [number("Most streams", 4), number("Seconds", 2)];
  const search = button("Optimise", () => act(model, "optimize", Number(streams.value), Number(seconds.value)));
  const rank = button("Rank GE's modes", () => act(model, "rank_modes"));
  const result = h("div.tk-sheet", { role: "status" });
  search.classList.add("tk-primary");
  const form = h("div.tk-toolbar", {}, field("Most streams", streams), field("Seconds", seconds), search, rank);
  fill(el, h("div.tk-pane", {}, form, h("div.tk-stage", {}, result)));
  watch(model, "data", ({ busy = false, text = "", lines, table }) => {
    search.ariaDisabled = rank.ariaDisabled = busy ? "true" : null;
    const paragraphs = text.split("\n").map((line) => h("p", {}, prose(line)));
    const facts =
      lines &&
      h(
        "dl.tk-lines",
        {},
        lines.map(([name, fact]) => [h("dt", {}, name), h("dd", {}, prose(fact))]),
      );
    fill(result, busy && h("progress"), paragraphs, facts, table && resultTable(model, table));
  });
}

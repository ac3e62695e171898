// Ranks GE's automatic modes, and runs the optimiser.

function modeDetails({ advice, command, code }) {
  const script = code && h("details", {}, h("summary", {}, "The same in Python"), snippet("Python", code));
  return [prose(advice), command && h("code.tk-command", {}, command), script];
}

/** A row's advice and command get a line of their own, as they are long. */
function resultTable(model, { columns, rows, details }, current) {
  const kind = (index) => (columns[index].numeric ? "tk-number" : "");
  const row = (cells, place) => {
    const isCurrent = place === current;
    const use = button(isCurrent ? "Current" : "Try", () => act(model, "use_mode", place), { off: isCurrent });
    const figures = cells.map((text, index) => h(`td.${kind(index)}`, {}, text));
    const more = h("td.tk-prose.tk-quiet", { colSpan: figures.length }, h("div.tk-advice", {}, modeDetails(details[place])));
    const body = details[place].available ? "tbody" : "tbody.tk-unavailable";
    return h(body, {}, h("tr", {}, h("td", {}, use), figures), h("tr", {}, h("td"), more));
  };
  const headings = columns.map(({ name }, index) => h(`th.${kind(index)}`, {}, name));
  return h("table.tk-table", {}, h("thead", {}, h("tr", {}, h("th"), headings)), rows.map(row));
}

function factList(lines) {
  const fact = ([name, text]) => [h("dt", {}, name), h("dd", {}, prose(text))];
  return h("dl.tk-lines", {}, lines.map(fact));
}

function render({ model, el }) {
  const optimize = () => {
    if (!streams.reportValidity() || !seconds.reportValidity()) return;
    act(model, "optimize", streams.value ? Number(streams.value) : null, Number(seconds.value));
  };
  const number = (name, properties) => textBox(name, optimize, { type: "number", ...properties });
  const streams = number("Most streams", { min: 1, placeholder: "auto", title: "4, or as many as the graph needs" });
  const seconds = number("Seconds", { min: 0, step: "any", value: 2, required: true, placeholder: "" });
  const search = button("Optimise", optimize);
  const rank = button("Rank GE's modes", () => act(model, "rank_modes"));
  const result = h("div.tk-sheet", { role: "status" });
  search.classList.add("tk-primary");
  const form = h("div.tk-toolbar", {}, field("Most streams", streams), field("Seconds", seconds), search, rank);
  fill(el, h("div.tk-pane", {}, form, h("div.tk-stage", {}, result)));
  watch(model, "data", ({ busy, text = "", caveats = "", lines, can_use, table, current }) => {
    search.ariaDisabled = rank.ariaDisabled = busy ? "true" : null;
    const paragraphs = text.split("\n").map((line) => h("p", {}, prose(line)));
    const use = can_use && button("Use this plan", () => act(model, "use_optimum"));
    update(
      result,
      h("div", {}, busy && h("progress"), paragraphs, use),
      h("div.tk-caveats", {}, prose(caveats)),
      lines && factList(lines),
      table && resultTable(model, table, current),
    );
  });
}

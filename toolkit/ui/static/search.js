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

function editCard(model, { title, figures, how, code, can_use, is_current }, place) {
  const stopHere = () => act(model, "use_edits", place);
  const use = can_use && button(is_current ? "Current" : "Stop after this edit", stopHere, { off: is_current });
  const lines = code && snippet(`Edit ${place + 1}`, code);
  return h(
    "div.tk-edit",
    {},
    h("p", {}, h("b", {}, `${place + 1}. `, prose(title))),
    h("p", {}, figures, " ", use),
    h("details", {}, h("summary", {}, "How to write it"), h("p", {}, prose(how)), lines),
  );
}

function render({ model, el }) {
  const optimize = () => {
    const isByModule = by.value === "module";
    if (!streams.reportValidity() || !(isByModule ? scopes : seconds).reportValidity()) return;
    const most = streams.value ? Number(streams.value) : null;
    if (isByModule) act(model, "optimize_by_module", most, Number(scopes.value));
    else act(model, "optimize", most, Number(seconds.value));
  };
  const showFields = () => {
    scopesField.classList.toggle("tk-off", by.value !== "module");
    secondsField.classList.toggle("tk-off", by.value === "module");
  };
  const kinds = [
    ["operator", "Labels on operators"],
    ["module", "Edits to the source"],
  ];
  const by = menu("Search for", kinds, model.get("first_choice"), showFields);
  const number = (name, properties) => textBox(name, optimize, { type: "number", ...properties });
  const streams = number("Most streams", { min: 1, placeholder: "auto", title: "4, or as many as the graph needs" });
  const seconds = number("Seconds", { min: 0, step: "any", value: 2, required: true, placeholder: "" });
  const scopes = number("Most scopes", { min: 0, value: 5, required: true, placeholder: "" });
  const [secondsField, scopesField] = [field("Seconds", seconds), field("Most scopes", scopes)];
  const search = button("Optimise", optimize);
  const stop = button("Stop", () => act(model, "stop"), { title: "End the search, and keep the best plan so far" });
  const rank = button("Rank GE's modes", () => act(model, "rank_modes"));
  const result = h("div.tk-sheet", { role: "status" });
  search.classList.add("tk-primary");
  const fields = [field("Search for", by), field("Most streams", streams), secondsField, scopesField];
  const form = h("div.tk-toolbar", {}, fields, search, stop, rank);
  fill(el, h("div.tk-pane", {}, form, h("div.tk-stage", {}, result)));
  showFields();
  watch(model, "data", (data) => {
    const { busy, can_stop, text = "", caveats = "", edits = [], lines, can_use, table, current } = data;
    search.ariaDisabled = rank.ariaDisabled = busy ? "true" : null;
    stop.ariaDisabled = can_stop ? null : "true";
    const paragraphs = text.split("\n").map((line) => h("p", {}, prose(line)));
    const use = can_use && button("Use this plan", () => act(model, "use_optimum"));
    const cards = edits.map((edit, place) => editCard(model, edit, place));
    update(
      result,
      h("div", {}, busy && h("progress"), paragraphs, use),
      h("div.tk-caveats", {}, prose(caveats)),
      h("div", {}, cards),
      lines && factList(lines),
      table && resultTable(model, table, current),
    );
  });
}

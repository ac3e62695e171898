// One page of a table. Python searches, sorts and pages.

const TYPING_PAUSE_MS = 150;

function headCell(model, data, { name, numeric }) {
  const order = name !== data.sort ? "none" : data.descending ? "descending" : "ascending";
  const sort = h(
    "button",
    { type: "button", title: data.meanings?.[name] ?? "", onclick: () => act(model, "sort", name) },
    name,
  );
  return h(`th.${numeric ? "tk-number" : ""}`, { "aria-sort": order }, sort);
}

function bodyRow(model, { columns, links, picks_rows }, cells, place) {
  const nodes = cells.filter((text, index) => text && columns[index].is_node);
  const cell = (text, index) => {
    const { numeric, is_node, is_module, is_prose } = columns[index];
    const kind = numeric ? "tk-number" : is_prose ? "tk-prose" : is_node && text ? "tk-node" : "";
    const open = (event) => {
      event.stopPropagation();
      holdFocus(event.target.closest(".tk")); // as the graph takes the table's place
      act(model, "module", text);
    };
    const toModule = is_module && text && h("button.tk-link", { type: "button", tabIndex: -1, onclick: open }, text);
    const content = is_prose ? linked(model, text, links) : toModule || text;
    const element = h(`td.${kind}`, kind === "tk-node" ? { tabIndex: -1 } : {}, content);
    if (text.length > 36 && !is_prose) element.title = text;
    return element;
  };
  const onclick = ({ target }) => act(model, "pick", target.matches(".tk-node") ? target.textContent : nodes[0]);
  if (picks_rows) return h("tr", { onclick: () => act(model, "pick_row", place) }, cells.map(cell));
  return h("tr", nodes.length ? { onclick } : {}, cells.map(cell));
}

/** Tab stops once at the names. The arrows move among them, and Enter selects one. */
function onNameKey(event) {
  const { key, target } = event;
  if (!target.matches(".tk-node")) return;
  const names = [...target.closest("tbody").querySelectorAll(".tk-node")];
  const column = names.filter((name) => name.cellIndex === target.cellIndex);
  const moves = { ArrowUp: [column, -1], ArrowDown: [column, 1], ArrowLeft: [names, -1], ArrowRight: [names, 1] };
  if (key === "Enter" || key === " ") {
    event.preventDefault();
    target.click();
  } else if (key in moves) {
    event.preventDefault();
    const [line, step] = moves[key];
    line[line.indexOf(target) + step]?.focus();
  }
}

function table(model, data) {
  if (!data.rows.length) return h("p.tk-empty", {}, prose(data.empty));
  const headings = data.columns.map((column) => headCell(model, data, column));
  const rows = data.rows.map((cells, place) => bodyRow(model, data, cells, place));
  const body = h("tbody", { onkeydown: onNameKey }, rows);
  body.querySelector(".tk-node")?.setAttribute("tabindex", 0);
  return h("table.tk-table", {}, h("thead", {}, h("tr", {}, headings)), body);
}

function pager(model, { page, pages, range }) {
  const turn = (text, name, to, off) => button(text, () => act(model, "turn", to), { "aria-label": name, off });
  const back = [turn("«", "First page", 0, !page), turn("‹", "Previous page", page - 1, !page)];
  const isLast = page + 1 >= pages;
  const on = [turn("›", "Next page", page + 1, isLast), turn("»", "Last page", pages - 1, isLast)];
  return [h("span.tk-quiet", {}, range), pages > 1 && h("div.tk-joined", {}, back, on)];
}

function render({ model, el }) {
  let timer = null;
  const send = () => {
    clearTimeout(timer);
    timer = null;
    act(model, "search", search.value);
  };
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(send, TYPING_PAUSE_MS);
  };
  // What was typed belongs to this table, and must not reach the next one.
  const onblur = () => timer && send();
  const search = textBox("Search", send, { type: "search", oninput, onblur });
  const [chips, paging, frame, caption] = [
    h("div.tk-chips"),
    h("div.tk-fields"),
    h("div.tk-rows"),
    h("span.tk-caption"),
  ];
  const footer = h("div.tk-toolbar.tk-line.tk-footer", {}, search, caption, paging);
  const all = h("div.tk-fields");
  fill(el, h("div.tk-pane", {}, h("div.tk-toolbar.tk-line", {}, chips, all), h("div.tk-stage", {}, frame), footer));

  const mark = () => {
    const isSelected = (name) => name.textContent === model.get("selected");
    for (const row of frame.querySelectorAll("tbody tr")) {
      row.classList.toggle("selected", [...row.querySelectorAll(".tk-node")].some(isSelected));
    }
    const tops = [...frame.querySelectorAll("tr.selected")].map((row) => row.offsetTop - frame.scrollTop);
    if (tops.length && !tops.some((top) => top > 20 && top < frame.clientHeight - 20)) {
      frame.scrollBy(0, tops[0] - frame.clientHeight / 2);
    }
  };
  watch(model, "data", (data) => {
    if (!data.columns) return;
    const chip = (name) =>
      button(name.replaceAll("_", " "), () => act(model, "open", name), { "aria-pressed": name === data.table });
    const names = [...data.tables, ...data.more].sort().map((name) => [name, name.replaceAll("_", " ")]);
    update(chips, data.tables.map(chip));
    update(
      all,
      menu("All tables", names, data.table, (name) => act(model, "open", name)),
    );
    update(frame, table(model, data)).scrollTop = 0;
    update(paging, pager(model, data));
    const about = [data.about, data.caption].filter(Boolean).join(" ");
    fill(caption, data.caption || prose(about)).title = about;
    if (document.activeElement !== search) search.value = data.search;
    mark();
  });
  watch(model, "selected", mark);
  const resized = new ResizeObserver(mark);
  resized.observe(frame);
  return () => resized.disconnect();
}

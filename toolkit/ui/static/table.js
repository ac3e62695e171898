// One page of a table. Python searches, sorts and pages.

const TYPING_PAUSE_MS = 150;

function headCell(model, data, { name, numeric }) {
  const order = name !== data.sort ? "none" : data.descending ? "descending" : "ascending";
  const sort = h("button", { type: "button", onclick: () => act(model, "sort", name) }, name);
  return h(`th.${numeric ? "tk-number" : ""}`, { "aria-sort": order }, sort);
}

function bodyRow(model, { columns }, cells) {
  const nodes = cells.filter((text, index) => text && columns[index].is_node);
  const cell = (text, index) => {
    const { numeric, is_node, is_prose } = columns[index];
    const kind = numeric ? "tk-number" : is_prose ? "tk-prose" : is_node && text ? "tk-node" : "";
    return h(`td.${kind}`, text.length > 36 && !is_prose ? { title: text } : {}, is_prose ? prose(text) : text);
  };
  const onclick = ({ target }) => act(model, "pick", target.matches(".tk-node") ? target.textContent : nodes[0]);
  return Object.assign(h("tr", nodes.length ? { onclick } : {}, cells.map(cell)), { nodes });
}

function pager(model, { page, pages, range }) {
  const turn = (text, name, to, disabled) =>
    button(text, () => act(model, "turn", to), { "aria-label": name, disabled });
  const back = [turn("«", "First page", 0, !page), turn("‹", "Previous page", page - 1, !page)];
  const isLast = page + 1 >= pages;
  const on = [turn("›", "Next page", page + 1, isLast), turn("»", "Last page", pages - 1, isLast)];
  return [h("span.tk-quiet", {}, range), pages > 1 && h("div.tk-joined", {}, back, on)];
}

function render({ model, el }) {
  let timer;
  const send = () => act(model, "search", search.value);
  const oninput = () => (clearTimeout(timer), (timer = setTimeout(send, TYPING_PAUSE_MS)));
  const search = textBox("Search", send, { type: "search", oninput });
  const [chips, paging, frame, caption] = [
    h("div.tk-chips"),
    h("div.tk-fields"),
    h("div.tk-rows"),
    h("span.tk-caption"),
  ];
  const footer = h("div.tk-toolbar.tk-footer", {}, search, caption, paging);
  fill(el, h("div.tk-pane", {}, chips, h("div.tk-stage", {}, frame), footer));

  const mark = () => {
    const rows = [...frame.querySelectorAll("tbody tr")];
    for (const row of rows) row.classList.toggle("selected", row.nodes.includes(model.get("selected")));
    const tops = [...frame.querySelectorAll("tr.selected")].map((row) => row.offsetTop - frame.scrollTop);
    if (tops.length && !tops.some((top) => top > 20 && top < frame.clientHeight - 20)) {
      frame.scrollBy(0, tops[0] - frame.clientHeight / 2);
    }
  };
  watch(model, "data", (data) => {
    if (!data.columns) return;
    const chip = (name) =>
      button(name.replaceAll("_", " "), () => act(model, "open", name), { "aria-pressed": name === data.table });
    const head = h(
      "thead",
      {},
      h(
        "tr",
        {},
        data.columns.map((column) => headCell(model, data, column)),
      ),
    );
    const body = h(
      "tbody",
      {},
      data.rows.map((cells) => bodyRow(model, data, cells)),
    );
    fill(chips, data.tables.map(chip));
    fill(
      frame,
      data.rows.length ? h("table.tk-table", {}, head, body) : h("p.tk-empty", {}, prose(data.empty)),
    ).scrollTop = 0;
    fill(paging, pager(model, data));
    fill(caption, data.caption).title = data.caption;
    if (document.activeElement !== search) search.value = data.search;
    mark();
  });
  watch(model, "selected", mark);
  const resized = new ResizeObserver(mark);
  resized.observe(frame);
  return () => resized.disconnect();
}

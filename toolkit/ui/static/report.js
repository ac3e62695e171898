// Makes the report's tables sortable and searchable, lets a click open a module, and enlarges pictures.

function sortBy(heading, body) {
  const descending = heading.ariaSort === "ascending";
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const number = (row) => Number(text(row).replaceAll(",", ""));
  const compare = heading.matches(".tk-number")
    ? (a, b) => number(a) - number(b)
    : (a, b) => text(a).localeCompare(text(b));
  for (const other of heading.parentElement.cells) other.ariaSort = "none";
  heading.ariaSort = descending ? "descending" : "ascending";
  body.append(...[...body.rows].sort((a, b) => !text(a) - !text(b) || compare(a, b) * (descending ? -1 : 1)));
}

/** Figures match with or without their commas, and `column=value` needs exactly that value, as in the explorer. */
function searchIn(table, search) {
  const constants = Object.entries(JSON.parse(table.dataset.constants)).map(([name, text]) => ({ name, text }));
  const headings = [...table.tHead.rows[0].cells];
  const names = [...headings.map((heading) => heading.textContent), ...constants.map(({ name }) => name)];
  const bare = (text) => (/^-?\d[\d,]*(\.\d*)?$/.test(text) ? text.replaceAll(",", "") : text);
  const holds = (texts, word) => {
    const [, name, value] = word.match(/^([^=]+)=(.+)$/) ?? [];
    const column = names.indexOf(name);
    if (column < 0) return texts.some((text) => text.includes(word) || bare(text).includes(bare(word)));
    const isFigure = texts[column] && headings[column]?.matches(".tk-number");
    return isFigure ? Number(bare(texts[column])) === Number(bare(value)) : texts[column] === value;
  };
  const words = search.toLowerCase().split(/\s+/);
  for (const row of table.tBodies[0].rows) {
    const cells = [...[...row.cells].map((cell) => cell.textContent), ...constants.map(({ text }) => text)];
    const texts = cells.map((text) => text.toLowerCase());
    row.hidden = !words.every((word) => holds(texts, word));
  }
}

/** Without this script, the pictures of the modules stand below each other. With it, one takes the place of another. */
function openModules(holder) {
  const pictures = [...holder.children];
  const way = h("nav.tk-way", { "aria-label": "Open modules" });
  const show = (number) => {
    pictures.forEach((picture, index) => Object.assign(picture, { open: true, hidden: index !== number }));
    const levels = JSON.parse(pictures[number].dataset.way);
    const titles = levels.map(([title]) => title);
    update(
      way,
      breadcrumb(titles, (depth) => show(levels[depth][1])),
    );
    const frame = pictures[number].querySelector(".tk-picture");
    frame.scrollLeft = (frame.scrollWidth - frame.clientWidth) / 2;
  };
  for (const picture of pictures) {
    const opens = JSON.parse(picture.dataset.opens);
    for (const box of picture.querySelectorAll(".fold")) {
      const inside = opens[boxNumber(box)];
      if (inside === undefined) continue;
      const open = () => (show(inside), way.lastChild.focus());
      Object.assign(box, {
        onclick: open,
        onkeydown: ({ key }) => void (key === "Enter" && open()),
        tabIndex: 0,
        role: "button",
      });
    }
  }
  holder.prepend(
    h(
      "div.tk-toolbar",
      {},
      way,
      pictures.length > 1 && h("span.tk-caption", {}, "A click opens a module. Of repeats, the first one opens."),
    ),
  );
  holder.classList.add("tk-scripted");
  show(0);
}

/** A picture that is too wide is shrunk, though never so far that it cannot be read, and can be seen at full size. */
function offerFullSize(frame) {
  const svg = frame.querySelector("svg");
  const width = svg.width.baseVal.value;
  if (frame.matches(".tk-drawing")) svg.style.minWidth = `${LEAST_SIZE * width}px`;
  if (width <= Math.min(document.body.clientWidth - 48, 1000)) return;
  const enlarge = () => {
    const [before, { x, y, width, height }] = [svg.getBoundingClientRect(), frame.getBoundingClientRect()];
    enlarger.ariaPressed = frame.classList.toggle("tk-enlarged");
    keepUnderPointer(frame, before, svg.getBoundingClientRect(), x + width / 2, y + height / 2);
  };
  const enlarger = button("Full size", enlarge, { "aria-pressed": false });
  frame.before(enlarger);
}

/** Make each name a link to its row in the table of nodes, if the table reaches that far. */
function linkNames(chapter) {
  const nodes = chapter.querySelector("[data-table=Nodes]");
  const rows = new Map([...(nodes?.querySelectorAll("tbody tr") ?? [])].map((row) => [row.cells[0].textContent, row]));
  const link = (name, tabIndex) => {
    const onclick = () => {
      nodes.open = true;
      nodes.querySelector(".selected")?.classList.remove("selected");
      Object.assign(rows.get(name), { hidden: false, className: "selected" }).scrollIntoView({ block: "center" });
    };
    return h(
      "a.tk-link",
      { role: "link", tabIndex, onclick, onkeydown: ({ key }) => void (key === "Enter" && onclick()) },
      name,
    );
  };
  // Tab would take for ever through the names of a table.
  for (const cell of chapter.querySelectorAll(":is(td, span).tk-node")) {
    if (rows.has(cell.textContent) && !nodes.contains(cell))
      fill(cell, link(cell.textContent, cell.matches("td") ? -1 : 0));
  }
  for (const sentences of chapter.querySelectorAll(".tk-problem p, .tk-lines dd, td.tk-prose")) {
    for (const text of [...sentences.childNodes].filter((part) => part.nodeType === Node.TEXT_NODE)) {
      const parts = text.data.split(/(?<![\w{])'([^']+)'/);
      const part = (piece, index) => (index % 2 ? (rows.has(piece) ? link(piece, 0) : `'${piece}'`) : piece);
      if (parts.length > 1) text.replaceWith(...parts.map(part));
    }
  }
}

const LEAST_SIZE = 0.6;
document.querySelectorAll(".tk-drawing svg").forEach(dressBoxes);
document.querySelectorAll(".tk-picture").forEach(offerFullSize);
document.querySelectorAll(".tk-chapter").forEach(linkNames);
document.querySelectorAll(".tk-modules").forEach(openModules);

for (const table of document.querySelectorAll(".tk-table")) {
  const [body] = table.tBodies;
  for (const heading of table.tHead.rows[0].cells) heading.onclick = () => sortBy(heading, body);
  const oninput = ({ target }) => searchIn(table, target.value);
  if (body.rows.length > 12) table.parentElement.before(textBox("Search", () => {}, { type: "search", oninput }));
}

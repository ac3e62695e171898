// Makes the report's tables sortable and searchable, and lets a click enlarge a picture.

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

for (const frame of document.querySelectorAll(".tk-picture")) {
  const svg = frame.querySelector("svg");
  if (svg.width.baseVal.value <= frame.clientWidth) continue;
  const enlarge = (x, y) => {
    const before = svg.getBoundingClientRect();
    enlarger.ariaPressed = frame.classList.toggle("tk-enlarged");
    keepUnderPointer(frame, before, svg.getBoundingClientRect(), x ?? before.x, y ?? before.y);
  };
  const enlarger = button("Full size", () => enlarge(), { "aria-pressed": false });
  svg.onclick = ({ clientX, clientY }) => enlarge(clientX, clientY);
  frame.classList.add("tk-shrunk");
  frame.before(enlarger);
}

for (const table of document.querySelectorAll(".tk-table")) {
  const [body] = table.tBodies;
  for (const heading of table.tHead.rows[0].cells) heading.onclick = () => sortBy(heading, body);
  const oninput = ({ target }) => searchIn(table, target.value);
  if (body.rows.length > 12) table.parentElement.before(textBox("Search", () => {}, { type: "search", oninput }));
}

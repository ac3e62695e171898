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

function searchIn(body, text) {
  const words = text.toLowerCase().split(/\s+/);
  for (const row of body.rows) {
    const cells = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join("\t");
    row.hidden = !words.every((word) => cells.includes(word));
  }
}

for (const frame of document.querySelectorAll(".tk-picture")) {
  const svg = frame.querySelector("svg");
  frame.classList.toggle("tk-shrunk", svg.width.baseVal.value > frame.clientWidth);
  svg.onclick = ({ clientX, clientY }) => {
    const before = svg.getBoundingClientRect();
    frame.classList.toggle("tk-enlarged");
    keepUnderPointer(frame, before, svg.getBoundingClientRect(), clientX, clientY);
  };
}

for (const table of document.querySelectorAll(".tk-table")) {
  const [body] = table.tBodies;
  for (const heading of table.tHead.rows[0].cells) heading.onclick = () => sortBy(heading, body);
  const oninput = ({ target }) => searchIn(body, target.value);
  if (body.rows.length > 12) table.parentElement.before(textBox("Search", () => {}, { type: "search", oninput }));
}

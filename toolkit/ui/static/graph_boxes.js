// Finishes a picture that Graphviz laid out, in the explorer and in a report.

/** Graphviz only guesses how wide bold text is. */
function centreTitle(outline) {
  const xs = outline
    .getAttribute("d")
    .match(/[-\d.]+(?=,)/g)
    .map(Number);
  const title = outline.parentNode.querySelector("text");
  title.setAttribute("x", (Math.min(...xs) + Math.max(...xs)) / 2);
  title.setAttribute("text-anchor", "middle");
}

/** Give each box an opaque back, so that edges pass behind it, and draw repeats as a stack of cards. */
function dressBoxes(svg) {
  for (const outline of svg.querySelectorAll(".box a > path:first-child")) {
    const offsets = outline.closest(".repeats") ? [6, 3, 0] : [0];
    for (const offset of offsets) {
      const card = outline.cloneNode();
      card.setAttribute("class", "card");
      card.setAttribute("transform", `translate(${offset} ${offset})`);
      outline.before(card);
    }
    outline.classList.add("face");
    if (outline.closest(".fold")) centreTitle(outline);
  }
}

function boxNumber(box) {
  return Number(box.id.slice("box".length));
}

/** From afar the small print is noise. Add to each box its name, and for a module its share, as large as fit. */
function addFarLabels(svg) {
  const measured = [...svg.querySelectorAll(".box .face")].map((face) => [face, face.getBBox()]);
  for (const [face, { x, y, width, height }] of measured) {
    const texts = [...face.parentNode.querySelectorAll("text")];
    const [title, ...others] = texts.map((text) => text.textContent);
    const dots = texts.filter((text) => text.textContent === "●").slice(0, 4);
    const isFold = Boolean(face.closest(".fold"));
    const share = isFold && others.join(" ").match(/<?[\d.]+%/)?.[0];
    const name = isFold ? title : title.replace(/^.*\/(?=.)/, "");
    const letters = Math.floor(width / 10);
    const lines = [name.length > letters ? `${name.slice(0, letters - 6)}…${name.slice(-5)}` : name, share].filter(
      Boolean,
    );
    lines.forEach((line, row) => {
      const label = document.createElementNS(svg.namespaceURI, "text");
      const size = row ? 18 : Math.min(isFold ? 24 : 18, (1.6 * width) / line.length);
      const place = { x: x + width / 2, y: y + height / 2 + (share ? 23 * row - 10 : 0) + size / 3 };
      const look = { class: isFold && !row ? "far bold" : "far", "font-size": size, ...place };
      for (const [attribute, value] of Object.entries(look)) label.setAttribute(attribute, value);
      face.parentNode.appendChild(label).textContent = line;
      for (const dot of row && dots.length > 1 ? dots : []) {
        const sign = label.appendChild(document.createElementNS(svg.namespaceURI, "tspan"));
        sign.setAttribute("fill", dot.getAttribute("fill"));
        sign.textContent = " ●";
      }
    });
  }
}

// The plot of live bytes, which Python draws, and the buffers that are alive at the selected node.

function bufferTable(model, buffers, links) {
  const row = ([maker, size, life]) =>
    h(
      "tr",
      {},
      h("td", {}, nodeLink(model, maker)),
      h("td.tk-number", {}, size),
      h("td.tk-prose", {}, linked(model, life, links)),
    );
  const headings = h("tr", {}, h("th", {}, "maker"), h("th.tk-number", {}, "size"), h("th", {}, "life"));
  return h("table.tk-table", {}, h("thead", {}, headings), h("tbody", {}, buffers.map(row)));
}

function render({ model, el }) {
  const plot = h("div.tk-memory-plot", {
    tabIndex: 0,
    role: "group",
    "aria-label": "Live bytes. Arrow keys move the selection.",
  });
  const [bar, below] = [h("div.tk-toolbar"), h("div")];
  fill(el, h("div.tk-pane", {}, bar, h("div.tk-stage", {}, h("div.tk-sheet.tk-memory", {}, plot, below))));

  plot.onclick = ({ clientX, clientY }) => {
    const svg = plot.firstElementChild;
    const { x } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
    act(model, "point", x / svg.viewBox.baseVal.width);
  };
  plot.onkeydown = (event) => {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    act(model, "move", direction);
  };
  watch(model, "data", ({ svg = "", heading, buffers, links, text = "" }) => {
    plot.innerHTML = svg; // it holds figures and fixed words only
    plot.hidden = !svg;
    update(
      bar,
      svg && [
        button("Select the peak", () => act(model, "move", 0)),
        h("span.tk-caption", { title: heading }, linked(model, heading, links)),
      ],
    );
    update(below, buffers && bufferTable(model, buffers, links), h("p.tk-quiet", {}, prose(text)));
  });
}

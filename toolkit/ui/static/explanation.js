// Why the selected node is where it is, and what it reads and writes.

function portRow(model, [tensor, nodes, more]) {
  const names = nodes.map((name, index) => [index > 0 && ", ", nodeLink(model, name)]);
  return h("p.tk-port", {}, h("code", {}, tensor), names, more > 0 && ` and ${more.toLocaleString("en")} more`);
}

function attributeList(attributes) {
  const rows = attributes.map(([name, value]) => h("p", {}, h("code", {}, name), " ", value));
  return h("details.tk-attributes", {}, h("summary", {}, "Attributes"), rows);
}

function render({ model, el }) {
  let shown;
  watch(model, "data", ({ name, facts, topics, links, module, line, ports = [], attributes = [] }) => {
    // The explanation and the diagnosis take each other's place, and what is hidden would drop the focus.
    const answer = el.closest(".tk-answer");
    if ((name === undefined) !== (shown === undefined) && answer?.contains(document.activeElement)) holdFocus(answer);
    const isNew = name !== shown;
    shown = name;
    if (name === undefined) return update(el);
    const close = button("×", () => act(model, "close"), { "aria-label": "Clear the selection" });
    const entry = (title, rows) => rows.length > 0 && [h("dt", {}, title), h("dd", {}, rows)];
    const sentence = (text) => h("p", {}, linked(model, text, links));
    const [first, ...others] = topics.map(([title, sentences]) => entry(title, sentences.map(sentence)));
    const tensors = ports.map(([title, rows]) =>
      entry(
        title,
        rows.map((port) => portRow(model, port)),
      ),
    );
    const toModule =
      module && h("button.tk-link", { type: "button", onclick: () => act(model, "module", module) }, module);
    const origin = (module || line) && h("p.tk-origin", {}, module && ["in ", toModule], module && line && " · ", line);
    const heading = h("header", {}, h("b", { title: name }, name), close);
    const lines = h("dl", {}, first, tensors, others);
    const parts = [
      heading,
      h("p.tk-origin", {}, facts),
      origin,
      lines,
      attributes.length > 0 && attributeList(attributes),
    ];
    update(el, h("section.tk-explanation", { "aria-label": "Explanation" }, parts));
    if (isNew) el.firstElementChild.scrollTop = 0;
  });
}

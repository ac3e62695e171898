// Why the selected node is where it is.

function render({ model, el }) {
  watch(model, "data", ({ name, facts, topics }) => {
    if (name === undefined) return update(el);
    const close = button("×", () => act(model, "close"), { "aria-label": "Clear the selection" });
    const topic = ([title, sentences]) => [
      h("dt", {}, title),
      h(
        "dd",
        {},
        sentences.map((text) => h("p", {}, prose(text))),
      ),
    ];
    const heading = h("header", {}, h("div", {}, h("b", {}, name), h("span.tk-quiet", {}, facts)), close);
    update(el, h("section.tk-explanation", { "aria-label": "Explanation" }, heading, h("dl", {}, topics.map(topic))));
  });
}

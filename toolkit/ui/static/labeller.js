// Gives the selection, or all nodes that fit a pattern, a stream label.

function render({ model, el }) {
  const apply = () => act(model, "label", label.value, pattern.value);
  const pattern = textBox("Node or pattern", apply, {
    placeholder: "the selected node, or a pattern such as tower_1/*",
  });
  const label = textBox("Stream label", apply, { value: "side", placeholder: "none", size: 9 });
  const help = "Nodes with the same label share a stream. An empty label removes theirs.";
  pattern.classList.add("tk-grow");
  fill(
    el,
    h("div.tk-toolbar.tk-labeller", { title: help }, "Put", pattern, "on the stream", label, button("Label", apply)),
  );
  watch(model, "selected", (name) => (pattern.value = name ?? ""));
}

// The code that reproduces the plan, and the files that it can be written to.

function snippet(title, code) {
  const text = h("pre", {}, code);
  const copy = async () => {
    getSelection().selectAllChildren(text);
    // A page served over plain HTTP has no clipboard object.
    if (navigator.clipboard) await navigator.clipboard.writeText(code);
    else document.execCommand("copy");
    copier.textContent = "Copied";
  };
  const copier = button("Copy", copy, { "aria-label": `Copy ${title}` });
  return h("section.tk-snippet", {}, h("header", {}, h("b", {}, title), copier), text);
}

function render({ model, el }) {
  const write = (replace = false) => act(model, "write", path.value, replace);
  const path = textBox("File", () => write());
  const [kinds, snippets, result] = [h("div.tk-fields"), h("div"), h("div", { role: "status" })];
  path.classList.add("tk-grow");
  const form = h(
    "div.tk-toolbar",
    {},
    kinds,
    path,
    button("Write", () => write()),
  );
  fill(el, h("div.tk-pane", {}, form, h("div.tk-stage", {}, h("div.tk-sheet", {}, result, snippets))));
  watch(model, "data", (data) => {
    if (!data.routes) return;
    if (!kinds.firstChild) {
      fill(
        kinds,
        field(
          "Export",
          menu("Export", data.routes, "", (name) => (path.value = name)),
        ),
      );
      path.value = data.routes[0][0];
    }
    fill(
      snippets,
      data.snippets.map(([title, code]) => snippet(title, code)),
    );
    const replace = data.exists && button("Replace it", () => write(true));
    fill(result, data.result && h("div.tk-result", {}, prose(data.result), " ", replace));
  });
}

// The code that reproduces what is shown, and the files that it can be written to.

function render({ model, el }) {
  const write = () => act(model, "write", path.value, false);
  const showResult = () => {
    const { result, question } = model.get("data");
    // The question is about one file, and goes when the box names another.
    if (!result || (question && question !== path.value.trim())) return update(status);
    const replace = question && button("Replace it", () => act(model, "write", question, true));
    update(status, h("div.tk-result", {}, prose(result), " ", replace));
  };
  const choose = (name) => {
    path.value = name;
    showResult();
  };
  const path = textBox("File", write, { oninput: showResult });
  const [kinds, snippets, status] = [h("div.tk-fields"), h("div"), h("div", { role: "status" })];
  // The second click of a double click would ask about the file that the first has written.
  const writer = button("Write", ({ detail }) => void (detail < 2 && write()));
  const sheet = h("div.tk-sheet", {}, status, snippets);
  path.classList.add("tk-grow");
  fill(el, h("div.tk-pane", {}, h("div.tk-toolbar", {}, kinds, path, writer), h("div.tk-stage", {}, sheet)));
  let routes = [];
  watch(model, "data", (data) => {
    if (!data.routes) return;
    // Another release has other routes. A name that the user has typed stays.
    if (JSON.stringify(data.routes) !== JSON.stringify(routes)) {
      if (!path.value || routes.some(([name]) => name === path.value)) path.value = data.routes[0][0];
      routes = data.routes;
      fill(kinds, field("Export", menu("Export", data.routes, "", choose)));
    }
    const sections = data.snippets.map(([title, code]) => snippet(title, code));
    update(snippets, sections);
    showResult();
  });
}

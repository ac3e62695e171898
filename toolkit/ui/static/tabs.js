// The row of views.

function render({ model, el }) {
  watch(model, "data", ({ tabs, current }) => {
    const tab = ([name, title]) =>
      h("button.tk-tab", { role: "tab", "aria-selected": name === current, onclick: () => act(model, "open", name) }, title);
    fill(el, h("div.tk-tabs", { role: "tablist" }, tabs.map(tab)));
  });
}

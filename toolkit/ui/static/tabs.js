// The row of views, the search for a node, and the reason for a refusal.

function render({ model, el }) {
  const [list, message] = [h("div", { role: "tablist" }), h("div.tk-message", { role: "alert" })];
  const find = textBox("Find a node", (text) => act(model, "find", text), { title: "Enter goes to the next match" });
  fill(el, h("div.tk-tabs", {}, list, find), message);
  watch(model, "data", ({ tabs, current, error, notice }) => {
    const tab = ([name, title]) => {
      const onclick = () => act(model, "open", name);
      return h("button.tk-tab", { role: "tab", "aria-selected": name === current, onclick }, title);
    };
    update(list, tabs.map(tab));
    fill(message, prose(error || notice)).classList.toggle("tk-notice", !error);
  });
}

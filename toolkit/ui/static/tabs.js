// The row of views, the search for a node, the reason for a refusal, and remarks on the plan.

function render({ model, el }) {
  const [list, changes] = [h("div", { role: "tablist" }), h("div.tk-changes")];
  const [message, notice] = [h("div.tk-message", { role: "alert" }), h("div.tk-message.tk-notice", { role: "status" })];
  let again = false;
  const onenter = (text) => {
    act(model, "find", text, again);
    again = true;
  };
  const startOver = () => {
    again = false;
  };
  const title = "Enter goes to the next match";
  const find = textBox("Find a node", onenter, { title, oninput: startOver, onfocus: startOver });
  fill(el, h("div.tk-tabs", {}, list, find), h("div.tk-messages", {}, message, notice, changes));
  watch(model, "data", (data) => {
    const tab = ([name, title]) => {
      const onclick = () => act(model, "open", name);
      return h("button.tk-tab", { role: "tab", "aria-selected": name === data.current, onclick }, title);
    };
    update(list, data.tabs.map(tab));
    update(message, prose(data.error));
    update(notice, prose(data.notices.join(" ")));
    update(changes, data.changes.join(" "));
  });
}

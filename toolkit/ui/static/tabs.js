// The row of views, the search, the reason for a refusal, and remarks on the plan.

function render({ model, el }) {
  const [list, notice, changes] = [h("div", { role: "tablist" }), h("div", { role: "status" }), h("div")];
  const message = h("div.tk-message", { role: "alert" });
  const toggleOptions = ({ target }) => {
    target.ariaPressed = !el.closest(".tk-explorer").toggleAttribute("data-no-options");
  };
  const options = button("Options", toggleOptions, { "aria-pressed": true, title: "Show or hide the options" });
  fill(el, h("div.tk-tabs", {}, finder(model), list, options), h("div.tk-messages", {}, message, notice, changes));
  watch(model, "data", (data) => {
    const tab = ([name, title]) => {
      const onclick = () => act(model, "open", name);
      return h("button.tk-tab", { role: "tab", "aria-selected": name === data.current, onclick }, title);
    };
    update(list, data.tabs.map(tab));
    update(message, linked(model, data.error, data.links));
    update(notice, data.notices.length > 0 && remark("tk-notice", linked(model, data.notices.join(" "), data.links)));
    update(changes, data.changes.length > 0 && remark("tk-changes", data.changes.join(" ")));
  });
}

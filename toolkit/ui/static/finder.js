// The search for a node or a module, with the count and the list of its matches.

const SUGGESTION_PAUSE_MS = 120;

/** Long names differ at their ends, so the text around the match is kept. */
function highlighted(name, text) {
  const word =
    text
      .trim()
      .split(/\s+/)
      .find((each) => name.toLowerCase().includes(each.toLowerCase())) ?? "";
  const at = name.toLowerCase().indexOf(word.toLowerCase());
  return [name.slice(0, at), h("mark", {}, name.slice(at, at + word.length)), name.slice(at + word.length)];
}

function finder(model) {
  let [timer, active, again] = [null, 0, false];
  const id = `tk-matches-${Math.random().toString(36).slice(2)}`;
  const list = h("div.tk-matches", { id, role: "listbox", "aria-label": "Matches", hidden: true });
  const count = h("span.tk-count", { role: "status" });
  const open = (isOpen) => {
    list.hidden = !isOpen;
    box.ariaExpanded = isOpen;
  };
  const choose = (place) => {
    clearTimeout(timer);
    act(model, "find", box.value, again, place);
    again = true;
    open(false);
  };
  const show = () => {
    const { text, count: total, listed = [], place } = model.get("matches");
    const isFresh = text === box.value && text.trim() !== "";
    const row = ({ name, about }, index) => {
      const onclick = () => ((again = false), choose(index));
      const properties = { role: "option", "aria-selected": index === active, onclick };
      return h("div", properties, h("div", {}, highlighted(name, text)), h("small", {}, about));
    };
    const rest = total > listed.length && h("p", {}, `and ${(total - listed.length).toLocaleString("en")} more`);
    fill(list, isFresh && [listed.map(row), rest, !total && h("p", {}, "No node or module matches.")]);
    list.children[active]?.scrollIntoView({ block: "nearest" });
    const all = total?.toLocaleString("en");
    fill(count, isFresh && (place === null ? `${all} ${total === 1 ? "match" : "matches"}` : `${place + 1} of ${all}`));
  };
  const startOver = () => {
    [active, again] = [0, false];
    clearTimeout(timer);
    timer = setTimeout(() => act(model, "suggest", box.value), SUGGESTION_PAUSE_MS);
    open(true);
    if (!box.value) show();
  };
  const box = textBox("Find a node", () => box.value.trim() && choose(active), {
    placeholder: "Find a node or module",
    title: "Any part of a name, type or module. Enter goes to the next match",
    role: "combobox",
    "aria-controls": id,
    "aria-expanded": false,
    autocomplete: "off",
    oninput: startOver,
    onfocus: startOver,
    onblur: () => open(false),
  });
  box.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape" && list.offsetHeight) {
      event.stopPropagation();
      open(false);
    } else if (step) {
      event.preventDefault();
      const listed = model.get("matches").listed?.length || 1;
      active = (active + (list.hidden ? 0 : step) + listed) % listed;
      again = false;
      open(true);
      show();
    }
  });
  list.onpointerdown = (event) => event.preventDefault(); // the box keeps the focus
  watch(model, "matches", show);
  return h("div.tk-finder", {}, box, count, list);
}

// Shared by all panes, each of which is sent to the browser joined to this file.

/** Make an element, as in h("div.card", {title}, ...children). Strings always become text, never markup. */
function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-") || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  element.handlers = Object.keys(properties).filter((name) => name.startsWith("on"));
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Like `fill`, but elements that can stay do, so that a focus, an open menu and a click under way survive. */
function update(element, ...children) {
  const hadFocus = element.contains(document.activeElement);
  copyChildren(element, h("div", {}, children));
  if (hadFocus && !element.contains(document.activeElement)) holdFocus(element);
  return element;
}

function copyChildren(element, model) {
  const [present, wanted] = [[...element.childNodes], [...model.childNodes]];
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) element.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old.nodeType === Node.ELEMENT_NODE) copyElement(old, node);
    else if (old.data !== node.data) old.data = node.data;
  });
  for (const old of present.slice(wanted.length)) old.remove();
}

function copyElement(element, model) {
  // What the user has opened stays open.
  for (const name of element.getAttributeNames())
    if (!model.hasAttribute(name) && name !== "open") element.removeAttribute(name);
  for (const { name, value } of model.attributes) element.setAttribute(name, value);
  for (const name of [...element.handlers, ...model.handlers]) element[name] = model[name];
  element.handlers = model.handlers;
  const chosen = model.value;
  copyChildren(element, model);
  // While someone steps through a menu, Python's answers lag behind the keys.
  if (element.matches("select:not(:focus)")) element.value = chosen;
}

/** Keep the focus at this place, from where Tab goes on. */
function holdFocus(element) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/** Show `code` in backticks as code. */
function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** A button that is off keeps the focus, which a disabled one would drop. */
function button(text, onclick, { off = false, ...properties } = {}) {
  const state = off ? { "aria-disabled": true } : { onclick };
  return h("button.tk-button", { type: "button", ...state, ...properties }, text);
}

function field(text, control) {
  return h("label.tk-field", {}, text, control);
}

/** A drop-down list of [value, text] pairs. */
function menu(name, choices, value, onchoose) {
  const options = choices.map(([key, text]) => h("option", { value: key, selected: key === value }, text));
  return h("select.tk-input", { "aria-label": name, onchange: (event) => onchoose(event.target.value) }, options);
}

function textBox(name, onenter, properties = {}) {
  // A handler that returns false cancels the key, so this one returns nothing.
  const onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) onenter(event.target.value);
  };
  return h("input.tk-input", { "aria-label": name, placeholder: name, spellcheck: false, onkeydown, ...properties });
}

/** Call `show` with a trait's value, now and whenever Python changes it. */
function watch(model, trait, show) {
  model.on(`change:${trait}`, () => show(model.get(trait)));
  show(model.get(trait));
}

/** Run one of the pane's actions in Python. */
function act(model, action, ...values) {
  model.send({ action, values });
}

/** Report each step of a drag, and a press that did not move as a click. */
function onDrag(element, ondrag, onclick) {
  element.addEventListener("pointerdown", (down) => {
    if (down.button !== 0) return;
    let last = down;
    let dragged = false;
    const done = new AbortController();
    const move = (event) => {
      dragged ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 4;
      if (!dragged) return;
      ondrag(event.clientX - last.clientX, event.clientY - last.clientY);
      last = event;
    };
    const release = () => {
      done.abort();
      if (!dragged) onclick(down);
    };
    window.addEventListener("pointermove", move, { signal: done.signal });
    window.addEventListener("pointerup", release, { signal: done.signal });
    window.addEventListener("pointercancel", () => done.abort(), { signal: done.signal });
  });
}

/** After a picture has grown from one rectangle to another, scroll its frame so that the same spot is at x, y. */
function keepUnderPointer(frame, before, after, x, y) {
  const grown = after.width / before.width;
  frame.scrollBy(after.x + (x - before.x) * grown - x, after.y + (y - before.y) * grown - y);
}

/** Code with a button that copies it. */
function snippet(title, code) {
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(target.closest("section").querySelector("pre"));
    // A page served over plain HTTP has no clipboard object.
    if (navigator.clipboard) await navigator.clipboard.writeText(code);
    else document.execCommand("copy");
    target.textContent = "Copied";
  };
  const copier = button("Copy", copy, { "aria-label": `Copy ${title}` });
  return h("section.tk-snippet", {}, h("header", {}, h("b", {}, title), copier), h("pre", {}, code));
}

function zoomButtons(zoomBy, fit) {
  return h(
    "div.tk-joined",
    {},
    button("−", () => zoomBy(1 / 1.5), { "aria-label": "Zoom out", title: "Zoom out" }),
    button("+", () => zoomBy(1.5), { "aria-label": "Zoom in", title: "Zoom in" }),
    button("Fit", fit, { title: "Show all of it" }),
  );
}

function legendKey(kind, text, color) {
  const sign = h(`i.tk-sign.${kind}`);
  if (color) sign.style.setProperty("--sign", color);
  return h("span.tk-key", {}, sign, text);
}

/** A node's name, which selects that node and opens the way to it. */
function nodeLink(model, name) {
  const onclick = (event) => {
    event.stopPropagation();
    act(model, "link", name);
  };
  // A button could not break across lines as the text around it does.
  const onkeydown = (event) => void (event.key === "Enter" && onclick(event));
  const text = name.length > 40 ? name.replace(/^.*?(\/[^/]*|\/.{1,30})$/, "…$1") : name;
  return h("a.tk-link", { role: "link", tabIndex: 0, title: name, onclick, onkeydown }, text);
}

/** Like `prose`, with a link for each quoted name that `links` has. */
function linked(model, text, links = {}) {
  const quoted = Object.keys(links).filter((each) => text.includes(each));
  if (!quoted.length) return prose(text);
  const pattern = quoted.map((each) => each.replace(/[^\w\s]/g, "\\$&")).join("|");
  // In `labels={'a': 'side'}` the quotes belong to the code.
  const isKey = (pieces, index) => pieces[index + 1].startsWith(":") && /[{,] ?$/.test(pieces[index - 1]);
  const part = (piece, index, pieces) => (index % 2 && !isKey(pieces, index) ? nodeLink(model, links[piece]) : piece);
  // Code stays as it is, with its quotes, to be copied.
  return prose(text).map((each) =>
    typeof each === "string" ? each.split(new RegExp(`(${pattern})`)).map(part) : each,
  );
}

/** The open modules, outermost first. Each leads back to its level. */
function breadcrumb(titles, onchoose) {
  const crumb = (title, depth) => {
    const state = depth === titles.length - 1 ? { "aria-current": "location" } : {};
    return h("button.tk-crumb", { type: "button", title, onclick: () => onchoose(depth), ...state }, title);
  };
  return titles.map(crumb);
}

/** Remarks that take one line until they are opened. */
function remark(kind, content) {
  return h(`details.tk-remark.${kind}`, {}, h("summary", {}, content));
}

function tile(model, { key, title, value, change, trend, view, help }) {
  return h(
    `button.tk-tile.${trend}`,
    { type: "button", title: help, "data-figure": key, onclick: () => act(model, "open", view) },
    h("span.tk-tile-title", {}, title),
    h("span.tk-tile-value", {}, value),
    h("span.tk-tile-change", {}, change),
  );
}

/** Lift the explorer above the page. It stays where it is in the document, so that it loses nothing. */
function fillWindow({ currentTarget }) {
  const explorer = currentTarget.closest(".tk-explorer");
  explorer.popover = explorer.popover ? null : "manual";
  if (explorer.popover) explorer.showPopover();
}

function expandButton() {
  return h("button.tk-button.tk-expand", {
    type: "button",
    "aria-label": "Fill the window",
    title: "Fill the window, or leave it",
    onclick: fillWindow,
  });
}

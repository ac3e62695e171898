// Keeps the keys that are pressed in our widgets from JupyterLab, where "m" or "dd" would destroy the cell.

/** Escape leaves the widget, and shortcuts such as Ctrl+S go on working. */
function isForJupyter({ key, ctrlKey, metaKey }) {
  return key === "Escape" || ((ctrlKey || metaKey) && key.length === 1);
}

function render() {
  const removed = new AbortController();
  const listen = (type, listener, capture) =>
    document.body.addEventListener(type, listener, { capture, signal: removed.signal });
  // JupyterLab listens on the document, one step further up.
  listen("keydown", (event) => {
    const widget = event.target.closest(".tk");
    if (widget && !isForJupyter(event)) event.stopPropagation();
    else if (widget?.popover && event.key === "Escape") (event.stopPropagation(), (widget.popover = null));
    else if (widget && event.key === "Escape") widget.closest(".jp-Cell")?.focus({ preventScroll: true });
  });
  // A click on the background would otherwise hand the focus, and the next key, to the cell.
  listen("pointerdown", ({ target }) => target.closest(".tk")?.setAttribute("tabindex", -1), true);
  return () => removed.abort();
}

// Lists the folders where the kernel runs, and uploads a file in pieces, as Jupyter limits the size of a message.

const PIECE_BYTES = 2 << 20;

function render({ model, el }) {
  let [asProfile, upload] = [false, null];
  const [way, rows, roles] = [h("nav.tk-way", { "aria-label": "Folders" }), h("div.tk-entries"), h("div.tk-joined")];
  const [message, sent] = [h("div.tk-message", { role: "alert" }), h("span.tk-caption", { role: "status" })];
  const filter = textBox("Filter", () => {}, {
    type: "search",
    size: 12,
    oninput: () => act(model, "list", filter.value),
  });
  const show = (isOpen) => {
    const hadFocus = panel.contains(document.activeElement);
    panel.hidden = !isOpen;
    opener.ariaExpanded = isOpen;
    if (isOpen) act(model, "list", filter.value);
    else if (hadFocus) opener.focus();
  };
  const choose = (name) => (act(model, "choose", name, asProfile), show(false));
  const move = (action, place) => ((filter.value = ""), act(model, action, place));
  const send = (file) => {
    if (!file) return;
    upload = { file, id: Date.now(), asProfile };
    act(model, "start_upload", upload.id, file.name, file.size);
  };
  const picker = h("input", {
    type: "file",
    hidden: true,
    onchange: () => (send(picker.files[0]), (picker.value = "")),
  });
  const showRoles = () => {
    const role = (text, value) =>
      button(text, () => ((asProfile = value), showRoles()), { "aria-pressed": asProfile === value });
    update(roles, role("as the graph", false), role("as the profile", true));
  };
  const uploader = button("Upload…", () => picker.click(), {
    title: "Or drop a file here. It is saved in this folder, and replaces nothing",
  });
  const whole = button("Open this folder", () => choose(""), { title: "A folder of dumps, or a profiler's folder" });
  const panel = h(
    "div.tk-browser",
    { hidden: true, role: "dialog", "aria-label": "Files" },
    h("div.tk-toolbar.tk-line", {}, way, h("span.tk-caption"), filter),
    message,
    rows,
    h("div.tk-toolbar.tk-line", {}, "Open", roles, sent, whole, uploader, picker),
  );
  const opener = button("Browse…", () => show(panel.hidden), { "aria-expanded": false });
  fill(el, opener, panel);
  showRoles();

  el.onkeydown = (event) => {
    if (event.key !== "Escape" || panel.hidden) return;
    event.stopPropagation();
    show(false);
  };
  // JupyterLab would take a dropped file for itself.
  panel.ondragover = panel.ondrop = (event) => {
    event.preventDefault();
    event.stopPropagation();
    if (event.type === "drop") send(event.dataTransfer.files[0]);
  };
  watch(model, "data", ({ way: folders = [], entries = [], more = 0, error = "" }) => {
    const row = ([name, isFolder, size]) => {
      const onclick = () => (isFolder ? move("enter", name) : choose(name));
      return h(
        `button.${isFolder ? "tk-folder" : ""}`,
        { type: "button", onclick },
        h("span", {}, name),
        h("small", {}, size),
      );
    };
    const rest = more
      ? `${more.toLocaleString("en")} more. Type in the filter to find them.`
      : !entries.length && "Nothing here.";
    update(
      way,
      breadcrumb(folders, (depth) => move("back", depth)),
    );
    update(rows, entries.map(row), rest && h("p.tk-empty", {}, rest)).scrollTop = 0;
    update(message, error);
  });
  model.on("change:progress", async () => {
    const { id, received, saved } = model.get("progress");
    if (id !== upload?.id) return;
    const { file } = upload;
    fill(
      sent,
      saved ? `Saved as ${saved}` : received >= 0 && `${Math.round((100 * received) / (file.size || 1))}% sent`,
    );
    if (saved) show(false);
    if (!(received >= 0)) return;
    try {
      const piece = await file.slice(received, received + PIECE_BYTES).arrayBuffer();
      model.send({ action: "upload", values: [id, upload.asProfile] }, undefined, piece.byteLength ? [piece] : []);
    } catch {
      fill(sent);
      update(message, `The browser cannot read ${file.name}. A folder cannot be uploaded: send its best dump.`);
    }
  });
}

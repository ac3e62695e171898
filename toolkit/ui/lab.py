"""Starting JupyterLab on a notebook."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from toolkit.errors import FormatError
from toolkit.files import write_atomically

STAY_OFFLINE = (
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)
# Saved as the cell's output, this runs when the notebook opens, and the run replaces it.
_RUN_ON_OPENING = """
const app = window.jupyterapp;
app?.restored.then(() => app.shell.currentWidget.sessionContext.ready)
  .then(() => app.commands.execute("notebook:run-all-cells"));
"""


def explorer_notebook(graph: Path | None, costs: Path | None, reading: dict[str, Any], options: dict[str, Any]) -> Path:
    """Write a new notebook in the current folder that opens the explorer on a file."""
    import nbformat
    from nbformat.sign import NotebookNotary

    def keywords(found: dict[str, Any]) -> str:
        return "".join(f", {name}={value!r}" for name, value in found.items())

    arguments = keywords(({"costs": str(costs.resolve())} if costs else {}) | options)
    source = f"import toolkit as tk\n\ntk.explore({arguments.removeprefix(', ')})"
    if graph:
        source = f"import toolkit as tk\n\ngraph = tk.load({str(graph.resolve())!r}{keywords(reading)})\n"
        source += f"explorer = tk.explore(graph{arguments})\nexplorer"
    start = nbformat.v4.new_output("display_data", {"application/javascript": _RUN_ON_OPENING})
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(source, outputs=[start])], metadata={"kernelspec": kernel}
    )
    path = next(path for number in count(1) if not (path := Path(f"explore_{number}.ipynb")).exists())
    try:
        write_atomically(path, nbformat.writes(notebook))
    except FormatError as error:
        raise FormatError(f"{error} Start from a folder that you can write to.") from error
    NotebookNotary().sign(notebook)  # or JupyterLab would not run the saved output
    return path


def open_lab(notebook: Path, flags: Sequence[str] = ()) -> int:
    """Run JupyterLab in the current folder, with this interpreter's kernel, until the user stops it."""
    as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    # As the default address, the notebook is also what the printed link opens when there is no browser to start.
    opening = f"--LabApp.default_url=/lab/tree/{quote(notebook.as_posix())}"
    command = [sys.executable, "-m", "jupyterlab", opening, "--expose-app-in-browser", *STAY_OFFLINE]
    environment = {**os.environ, "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])}
    with subprocess.Popen([*command, *as_root, *flags], env=environment) as server:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the server too, which asks before it stops
        signal.signal(signal.SIGTERM, lambda *_: server.terminate())
        return server.wait()


if __name__ == "__main__":
    sys.exit(open_lab(Path(sys.argv[1]), sys.argv[2:]))

"""Starting JupyterLab on a notebook."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True, repr=False)
class Call:
    """A call of `tk.<function>`. Its repr is its code, so it can be an argument of another."""

    function: str
    arguments: Sequence[Any]
    keywords: Mapping[str, Any]

    def __repr__(self) -> str:
        return f"tk.{self.function}({_listed(map(repr, self.arguments), self.keywords)})"


def _listed(arguments: Iterable[str], keywords: Mapping[str, Any]) -> str:
    return ", ".join([*arguments, *(f"{name}={value!r}" for name, value in keywords.items())])


def explorer_notebook(graph: Call | None, settings: Mapping[str, Any]) -> Path:
    """Write a new notebook in the current folder that opens the explorer. `settings` are keywords of `tk.explore`."""
    import nbformat
    from nbformat.sign import NotebookNotary

    source = "import toolkit as tk\n\n"
    if graph:
        variable = "profile" if graph.function == "load_profile" else "graph"
        source += f"{variable} = {graph!r}\nexplorer = tk.explore({_listed([variable], settings)})\nexplorer"
    else:
        source += repr(Call("explore", [], settings))
    start = nbformat.v4.new_output("display_data", {"application/javascript": _RUN_ON_OPENING})
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(source, outputs=[start])], metadata={"kernelspec": kernel}
    )
    names = (f"explore_{number}.ipynb" for number in count(1))
    path = Path(next(name for name in names if not os.path.lexists(name)))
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

"""A real JupyterLab on the loopback address, in headless Chromium. The browser tests and the benchmark share it."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat

from toolkit.ui.lab import STAY_OFFLINE

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET_CHROMIUM = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
]
KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
_EVALUATE = f"""async (expression) => {{
  const asked = {KERNEL}.requestExecute({{ code: "", silent: true, user_expressions: {{ value: expression }} }});
  return (await asked.done).content.user_expressions.value;
}}"""
_RUN = """async (code) => {
  jupyterapp.shell.currentWidget.content.widgets[0].model.sharedModel.setSource(code);
  await jupyterapp.commands.execute("notebook:run-all-cells");
}"""
PATIENCE_S = 120


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET_CHROMIUM)
        yield browser
        browser.close()


class Watched:
    """A page, with its errors and its requests to anywhere but `home`. Those are stopped."""

    def __init__(self, browser, home, width=1366, height=768, scale=1):
        self.page = browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=scale)
        self.errors, self.outside = [], []
        self.page.set_default_timeout(PATIENCE_S * 1000)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.route(lambda url: not url.startswith((home, "blob:", "data:")), self._stop)

    def _stop(self, route):
        self.outside.append(route.request.url)
        route.abort()


class Notebook(Watched):
    def command(self, name, **arguments):
        self.page.evaluate("([name, values]) => { jupyterapp.commands.execute(name, values) }", [name, arguments])

    def run(self, code):
        """Put other code in the cell, and run it."""
        self.page.evaluate(_RUN, code)

    def expect(self, expression, value):
        """Wait until an expression has this value in the kernel, which answers widgets on another thread."""
        deadline = time.monotonic() + PATIENCE_S
        while (answer := self.python(expression)) != value:
            assert time.monotonic() < deadline, f"{expression} is {answer!r}, not {value!r}"

    def python(self, expression):
        """Return the value of an expression in the notebook's kernel, by way of JSON."""
        reply = self.page.evaluate(_EVALUATE, f"__import__('json').dumps({expression}).encode().hex()")
        assert reply["status"] == "ok", reply
        return json.loads(bytes.fromhex(reply["data"]["text/plain"].strip("'")))


class Lab:
    def __init__(self, folder, browser, home, token):
        self.folder, self.browser, self.home, self.token = folder, browser, home, token

    @contextmanager
    def notebook(self, code, **window):
        """Open a new notebook of one cell, and run it."""
        name = f"explore_{len(list(self.folder.glob('*.ipynb')))}"
        kernel = {"name": "python3", "display_name": "Python 3"}
        cells = [nbformat.v4.new_code_cell(code)]
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), self.folder / f"{name}.ipynb"
        )
        opened = Notebook(self.browser, self.home, **window)
        opened.page.goto(f"{self.home}/lab/workspaces/{name}/tree/{name}.ipynb?token={self.token}")
        opened.page.wait_for_function(f"{KERNEL}?.status === 'idle'")
        opened.command("notebook:run-all-cells")
        yield opened
        opened.page.evaluate(f"{KERNEL}.shutdown()")
        opened.page.close()


def _address(runtime, server):
    for _ in range(PATIENCE_S * 10):
        assert server.poll() is None, "JupyterLab has stopped"
        for file in runtime.glob("jpserver-*.json"):
            if (text := file.read_text()).rstrip().endswith("}"):
                return f"http://127.0.0.1:{json.loads(text)['port']}"
        time.sleep(0.1)
    raise TimeoutError("JupyterLab did not start")


@contextmanager
def jupyter_lab(folder: Path):
    """Serve a folder, with settings of its own."""
    places = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | {name: str(folder / ".jupyter" / name) for name in places}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    environment["PYTHONPATH"] = str(Path(__file__).resolve().parents[2])  # this checkout, and its tests
    environment["JUPYTER_TOKEN"] = token = secrets.token_hex(16)
    settings = folder / ".jupyter/JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    command = [sys.executable, "-m", "jupyterlab", *flags, *STAY_OFFLINE]
    with (
        (folder / ".jupyter/log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stderr=log) as server,
    ):
        try:
            with chromium() as browser:
                yield Lab(folder, browser, _address(Path(environment["JUPYTER_RUNTIME_DIR"]), server), token)
        finally:
            server.terminate()

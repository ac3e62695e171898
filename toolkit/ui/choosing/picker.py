"""The choice of a sample, or of the user's own graph and profile."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from toolkit.analysis.costs.pricing import Pricing
from toolkit.api import samples, timing
from toolkit.api.loading import load_profile
from toolkit.errors import ToolkitError
from toolkit.files import as_path
from toolkit.formats.ge import dump_folder
from toolkit.ui.choosing.chooser import LABEL_STYLE, Chooser
from toolkit.ui.choosing.file_browser import FileBrowser
from toolkit.ui.choosing.flow_explorer import FlowExplorer
from toolkit.ui.choosing.screens import open_explorer
from toolkit.ui.explorer.plan_explorer import Explorer
from toolkit.ui.profile_screen.screen import ProfileExplorer, profile_alone
from toolkit.words import counted

_GRAPH_SUFFIXES = (".txt", ".pbtxt", ".om", ".air", ".onnx", ".json", ".gz")
_FILES_OFFERED = 200


def _files_here(*suffixes: str) -> list[str]:
    names = (file.name for file in Path().glob("[!.]*") if file.suffix.lower() in suffixes)
    return sorted(islice(names, _FILES_OFFERED))


def _version(path: str) -> tuple[str, int]:
    """Tell a file from another, and from itself once it has changed."""
    file = as_path(path)
    return os.path.realpath(file), file.stat().st_mtime_ns if os.path.exists(file) else 0  # noqa: PTH110 (long names)


class Picker(Chooser):
    """Set `sample.value` or `file.value`, and `profile.value`. It starts on the first sample.

    For a folder, `dump.value` and `stage.value` choose among its graphs and their stages.

    A graph on which the user has worked is kept, and comes back as it was left.
    """

    def __init__(self, pricing: Pricing, device: timing.Device, options: dict[str, Any]) -> None:
        self._pricing = pricing
        self._device = device
        self._options = options
        self._opened: dict[Hashable, Explorer | FlowExplorer | ProfileExplorer] = {}
        self._profile_of: dict[Hashable, str] = {}
        self._is_setting = False
        typed = {"continuous_update": False, "style": LABEL_STYLE, "layout": {"flex": "1 1 150px"}}
        self.sample = widgets.Dropdown(
            options=samples.names(), description="Sample", style=LABEL_STYLE, layout={"width": "190px"}
        )
        self.file = widgets.Combobox(
            description="or file", placeholder="dump, folder, .om, .air, .onnx, profile", **typed
        )
        self.profile = widgets.Combobox(description="with profile", placeholder="op_summary.csv", **typed)
        self.open_button = widgets.Button(description="Open", tooltip="Read the files again", layout={"width": "56px"})
        self.browser = FileBrowser(self._choose_path)
        self.dump = widgets.Dropdown(description="Graph", style=LABEL_STYLE)
        self.stage = widgets.Dropdown(description="Stage", style=LABEL_STYLE)
        self._in_folder = widgets.HBox([self.dump, self.stage], layout={"display": "none", "width": "100%"})
        self._folder = ""
        super().__init__(self.sample, self.file, self.profile, self.open_button, self.browser, self._in_folder)
        self._last_sample = self.sample.value
        self._has_failed = False
        self._open()
        self.sample.observe(self._choose_sample, "value")
        self.dump.observe(self._choose_dump, "value")
        self.stage.observe(self._open, "value")
        self.open_button.on_click(self._open)
        for box in (self.file, self.profile):
            box.observe(self._open, "value")
            box.on_msg(self._retry)

    def __repr__(self) -> str:
        return "<Explorer with a choice of samples and files>"

    def _kept_aside(self) -> list[widgets.Widget]:
        return list(self._opened.values())

    def _set(self, control: widgets.ValueWidget, value: str | None, options: Sequence[str] | None = None) -> None:
        self._is_setting = True
        if options is not None:
            control.options = options
        control.value = value
        self._is_setting = False

    def _choose_path(self, path: Path, is_profile: bool) -> None:
        # Without a graph of the user's own, a profile opens alone.
        is_profile = is_profile and bool(self.file.value.strip()) and not isinstance(self.explorer, ProfileExplorer)
        is_near = path.is_relative_to(Path.cwd())
        # The profile of the file in view is not that of the next one. One that was typed in advance is.
        drops_profile = not is_profile and bool(self.file.value) and not self._has_failed
        self._set(self.profile if is_profile else self.file, str(path.relative_to(Path.cwd()) if is_near else path))
        if drops_profile:
            self._set(self.profile, self._profile_of.get(_version(str(path)), ""))
        self._open()

    def _choose_dump(self, _: Any) -> None:
        if not self._is_setting:
            self._set(self.stage, None)
            self._open()

    def _file_in(self, path: str) -> tuple[str, str]:
        """Return the file to open for a path, and for a folder, a sentence that says which it is."""
        is_same_folder = path == self._folder
        self._folder = path
        self._in_folder.layout.display = "none"
        if not path or not os.path.isdir(folder := as_path(path)):  # noqa: PTH112 (pathlib raises on a long name)
            return path, ""
        dumps = dump_folder.find_dumps(folder)
        graphs = list(dict.fromkeys(dump.graph for dump in dumps))
        if not dumps:
            return path, ""
        is_chosen = is_same_folder and self.dump.value in graphs
        graph = self.dump.value if is_chosen else dump_folder.best_of(dumps).graph
        own = [dump for dump in dumps if dump.graph == graph]
        of_stage = [dump for dump in own if is_chosen and dump.stage == self.stage.value]
        dump = dump_folder.best_of(of_stage or own)
        self._set(self.dump, graph, graphs)
        self._set(self.stage, dump.stage, list(dict.fromkeys(dump.stage for dump in own)))
        self._in_folder.layout.display = None
        others = f" The folder holds {counted(len(graphs), 'graph')}." if len(graphs) > 1 else ""
        return str(dump.path), f"This is stage {dump.stage} of {graph}, from {dump.path.name}.{others}"

    def _choose_sample(self, _: Any) -> None:
        if not self._is_setting and self.sample.value is not None:
            self._last_sample = self.sample.value
            self._set(self.file, "")
            self._set(self.profile, "")
            self._open()

    def _retry(self, _: Any, message: dict[str, Any], __: Any) -> None:
        """Enter on an unchanged path changes no value, but the file may have appeared since."""
        if message.get("event") == "submit" and self._has_failed:
            self._open()

    def _costs(self, sample: str | None, profile: str) -> Pricing:
        """The costs of the call are for the user's files; a sample has its own."""
        base = Pricing() if sample else self._pricing
        if profile:
            return replace(base, profile=load_profile(profile).data)
        if sample and samples.SAMPLES[sample].profile:
            return timing.as_pricing(samples.profile(sample))
        return base

    def _explorer_of(self, path: str, sample: str | None) -> Explorer | FlowExplorer | ProfileExplorer:
        key = sample or _version(path)
        profile = self.profile.value.strip()
        opened = self._opened.get(key)
        if opened is None and not sample and (alone := profile_alone(path)) is not None:
            self._opened[key] = ProfileExplorer(alone)
        elif opened is None:
            pricing = self._costs(sample, profile)
            graph = samples.load(sample) if sample else path
            self._opened[key] = open_explorer(graph, pricing, self._device, self._options)
        elif not isinstance(opened, ProfileExplorer) and (profile or self._profile_of[key]):
            opened.use_costs(self._costs(sample, profile))
        self._profile_of[key] = profile
        return self._opened[key]

    def _open(self, _: Any = None) -> None:
        """Show what the controls name. If any of it fails, all stays as it was."""
        if self._is_setting:
            return
        self.status.value = "Opening…"
        self.file.options = _files_here(*_GRAPH_SUFFIXES)
        self.profile.options = _files_here(".csv")
        path = self.file.value.strip()
        sample = None if path else self._last_sample
        self._has_failed = True
        try:
            file, about_file = self._file_in(path)
            self.explorer = self._explorer_of(file, sample)
        except ToolkitError as error:
            self._refuse(error)
            return
        self._has_failed = False
        self._set(self.sample, sample)
        about = samples.SAMPLES.get(sample or "")
        self._show(self.explorer, f"{about.description} (synthetic). Try {about.to_try}." if about else about_file)
        for key, other in list(self._opened.items()):
            if other is not self.explorer and not other.has_work:
                self._opened.pop(key).close()

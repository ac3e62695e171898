"""A control for each option, made from its declaration."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ipywidgets as widgets

from toolkit.options import DECLARATIONS, values
from toolkit.pipeline.notes import inert_options
from toolkit.schedule.data import Schedule
from toolkit.ui.assets import prose
from toolkit.views.text import headline, option_text

_SOURCES = {"file": "The file records this value.", "inferred": "Inferred from the graph."}
_EVERYDAY = {"dynamic_multi_stream", "ac_parallel", "single_stream", "multi_stream_mode", "max_parallel"}
_EVERYDAY |= {"hcom_parallel", "labels", "waits", "core_limits", "topo_sort"}
"""The other options are folded away, until they are asked for, set or refused."""


def _control(name: str, layout: widgets.Layout) -> widgets.ValueWidget:
    declared = DECLARATIONS[name]
    classes = ["tk-control"]
    if isinstance(declared.kind, values.StreamMode) or len(option_text.example(name)) > 16:
        classes.append("tk-long")
    common = {"description": name, "tooltip": declared.help, "layout": layout, "_dom_classes": classes}
    if isinstance(declared.kind, values.Flag):
        return widgets.Checkbox(indent=False, **common)
    if choices := option_text.choices(name):
        # To a Dropdown, None means that nothing is chosen.
        return widgets.Dropdown(options=[(str(choice), choice or "") for choice in choices], **common)
    if isinstance(declared.kind, values.Number) and not declared.kind.optional:
        return widgets.IntText(**common)
    return widgets.Text(placeholder=option_text.example(name) or "\u200b", continuous_update=False, **common)


def _hint(name: str, remarks: Sequence[str], trouble: str, is_set: bool) -> str:
    """Where room is short, the help shows only on demand. What concerns a value of the user's always shows."""
    help = prose(DECLARATIONS[name].help) + f'<code class="tk-spelling">{option_text.ge_spelling(name)}</code>'
    said = f"<strong>{prose(trouble)}</strong>" if trouble else "".join(f"<em>{prose(text)}</em>" for text in remarks)
    if trouble or is_set:
        return f'<span class="tk-help">{help}</span>{said}'
    return f'<span class="tk-help">{help}{said}</span>'


class OptionPanel(widgets.VBox):
    """`controls` holds the ipywidgets by option name. `on_edit` gets the name of the one that the user changes."""

    def __init__(self, on_edit: Callable[[str], None]) -> None:
        layout = widgets.Layout()
        self.controls = {name: _control(name, layout) for name in DECLARATIONS}
        self._hints = {name: widgets.HTML(layout=layout, _dom_classes=["tk-hint"]) for name in DECLARATIONS}
        self._rows = {
            name: widgets.VBox([self.controls[name], self._hints[name]], layout=layout) for name in DECLARATIONS
        }
        self._shown: dict[str, Any] = {}
        self._is_filling = False
        self.more = widgets.ToggleButton(description="More options", layout=layout, _dom_classes=["tk-more"])
        self.more.observe(self._fold, "value")
        children = [widgets.HTML("Options", layout=layout, _dom_classes=["tk-group", "tk-heading"])]
        for group in dict.fromkeys(declared.group for declared in DECLARATIONS.values()):
            children.append(widgets.HTML(group, layout=layout, _dom_classes=["tk-group"]))
            children += [self._rows[name] for name, declared in DECLARATIONS.items() if declared.group == group]
        super().__init__([*children, self.more], _dom_classes=["tk-options"])
        for control in self.controls.values():
            control.observe(lambda change: None if self._is_filling else on_edit(change.owner.description), "value")

    def _fold(self, _: Any) -> None:
        self.more.description = "Fewer options" if self.more.value else "More options"
        self._dom_classes = ["tk-options", "tk-unfolded"] if self.more.value else ["tk-options"]

    def edited(self) -> list[str]:
        """Return the options whose controls differ from the plan. After a refusal there may be several."""
        return [name for name, control in self.controls.items() if control.value != self._shown[name]]

    def _value(self, name: str) -> Any:
        control = self.controls[name]
        return option_text.from_text(name, control.value) if isinstance(control, widgets.Text) else control.value

    def values(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: self._value(name) for name in names}

    def show(self, schedule: Schedule, refusals: Mapping[str, str]) -> None:
        """Set each control to the value in force, except that a refused value stays to be corrected."""
        self._is_filling = True
        try:
            for name, control in self.controls.items():
                value = getattr(schedule.options, name)
                if isinstance(control, widgets.Text):
                    control.disabled = not option_text.is_typable(name, value)
                    value = option_text.to_text(name, value)
                elif isinstance(control, widgets.Dropdown):
                    value = value or ""
                    if value not in dict(control.options).values():
                        control.options = (*control.options, (value, value))
                self._shown[name] = value
                if name not in refusals:
                    control.value = value
        finally:
            self._is_filling = False
        self._annotate(schedule, refusals)

    def _annotate(self, schedule: Schedule, refusals: Mapping[str, str]) -> None:
        """Say under each control where its value is from, why it has no effect, or what is wrong with it."""
        inert = inert_options(schedule)
        alerts = {note.subject: note for note in reversed(headline.alerts(schedule))}
        for name, source in schedule.option_sources.items():
            remarks = [_SOURCES[source]] if source in _SOURCES else []
            trouble = refusals.get(name, "")
            if name in inert:
                remarks.append(f"No effect: {inert[name]}.")
            elif name in alerts and alerts[name].kind != "warning":
                remarks.append(alerts[name].message)
            elif name in alerts:
                trouble = trouble or alerts[name].message
            self._hints[name].value = _hint(name, remarks, trouble, source == "call")
            states = {"option": True, "set": source == "call", "inert": name in inert, "refused": name in refusals}
            states["rare"] = name not in _EVERYDAY and source != "call" and not trouble
            self._rows[name]._dom_classes = [f"tk-{state}" for state, holds in states.items() if holds]

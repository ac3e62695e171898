"""A control for each option, made from its declaration."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from toolkit.options import DECLARATIONS, values
from toolkit.pipeline.relevance import inert_options
from toolkit.pipeline.schedule import Schedule
from toolkit.ui.assets import prose
from toolkit.views import option_text


def _control(name: str, layout: widgets.Layout) -> widgets.ValueWidget:
    found = DECLARATIONS[name]
    common = {"description": name, "tooltip": found.help, "layout": layout, "_dom_classes": ["tk-control"]}
    if isinstance(found.kind, values.Flag):
        return widgets.Checkbox(indent=False, **common)
    if choices := option_text.choices(name):
        common["_dom_classes"] += ["tk-long"] * isinstance(found.kind, values.StreamMode)
        # To a Dropdown, None means that nothing is chosen.
        return widgets.Dropdown(options=[(str(choice), choice or "") for choice in choices], **common)
    if isinstance(found.kind, values.Number) and not found.kind.optional:
        return widgets.IntText(**common)
    common["_dom_classes"] += ["tk-long"] * (len(option_text.example(name)) > 16)
    return widgets.Text(placeholder=option_text.example(name) or "\u200b", continuous_update=False, **common)


def _hint(name: str, source: str, inert: str | None, refusal: str) -> str:
    remarks = {"file": "<em>The file records this value.</em>", "inferred": "<em>Inferred from the graph.</em>"}
    remark = remarks.get(source, "") + (f"<em>No effect: {prose(inert)}.</em>" if inert else "")
    spelling = f'<code class="tk-spelling">{option_text.ge_spelling(name)}</code>'
    return prose(DECLARATIONS[name].help) + spelling + (f"<strong>{prose(refusal)}</strong>" if refusal else remark)


class OptionPanel(widgets.VBox):
    """`controls` holds the ipywidgets by option name. `on_edit` is called when the user changes one."""

    def __init__(self, on_edit: Callable[[], None]) -> None:
        layout = widgets.Layout()
        self.controls = {name: _control(name, layout) for name in DECLARATIONS}
        self._hints = {name: widgets.HTML(layout=layout, _dom_classes=["tk-hint"]) for name in DECLARATIONS}
        self._rows = {
            name: widgets.VBox([self.controls[name], self._hints[name]], layout=layout) for name in DECLARATIONS
        }
        self._shown: dict[str, Any] = {}
        self._is_filling = False
        children = []
        for group in dict.fromkeys(found.group for found in DECLARATIONS.values()):
            children.append(widgets.HTML(group, layout=layout, _dom_classes=["tk-group"]))
            children += [self._rows[name] for name, found in DECLARATIONS.items() if found.group == group]
        super().__init__(children, _dom_classes=["tk-options"])
        for control in self.controls.values():
            control.observe(lambda _: None if self._is_filling else on_edit(), "value")

    def _edited(self) -> list[str]:
        return [name for name, control in self.controls.items() if control.value != self._shown[name]]

    @property
    def is_edited(self) -> bool:
        return bool(self._edited())

    def edits(self) -> dict[str, Any]:
        """Return the options whose controls differ from the plan. After a refusal there may be several."""
        return {
            name: option_text.from_text(name, control.value) if isinstance(control, widgets.Text) else control.value
            for name in self._edited()
            for control in [self.controls[name]]
        }

    def fill(self, schedule: Schedule) -> None:
        """Set each control to the value in force."""
        self._is_filling = True
        try:
            for name, control in self.controls.items():
                value = getattr(schedule.options, name)
                if isinstance(control, widgets.Text):
                    control.disabled, value = not option_text.is_typable(name, value), option_text.to_text(name, value)
                elif isinstance(control, widgets.Dropdown):
                    value = value or ""
                    if value not in dict(control.options).values():
                        control.options = (*control.options, (value, value))
                control.value = self._shown[name] = value
        finally:
            self._is_filling = False

    def annotate(self, schedule: Schedule, refusal: str = "") -> None:
        """Say under each control where its value is from, why it has no effect, or why it was refused."""
        inert, refused = inert_options(schedule), self._edited()
        for name, source in schedule.option_sources.items():
            self._hints[name].value = _hint(name, source, inert.get(name), refusal * (name in refused))
            states = {"option": True, "set": source == "call", "inert": name in inert, "refused": name in refused}
            self._rows[name]._dom_classes = [f"tk-{state}" for state, holds in states.items() if holds]

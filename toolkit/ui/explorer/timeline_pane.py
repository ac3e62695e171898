"""The timeline view."""

from toolkit.ui.assets import module
from toolkit.ui.explorer.pane import Pane
from toolkit.views.pictures import timeline_bars
from toolkit.views.text.run_words import cost_shares


class TimelinePane(Pane):
    _esm = module("timeline_chart.js", "timeline.js")

    _beside = "all"

    def refresh(self) -> None:
        now, was = self.session.now, self.session.baseline
        has_profile = now.run.measured_bars is not None
        differs = was.plan is not now.plan
        tracks = [timeline_bars.simulated(now.run.data)]
        # The same streams give the same picture, which is only worth its room when it is asked for.
        if self._beside == "baseline" or (self._beside == "all" and differs and not self.session.comparison.same):
            tracks.append(timeline_bars.simulated(was.run.data, f"Baseline ({self.session.baseline_name}), simulated"))
        if self._beside in ("all", "profile") and (step := timeline_bars.measured(now.run.data)):
            tracks.append(step)
        others = {"all": "automatic", "baseline": "the baseline"} | ({"profile": "the profile"} if has_profile else {})
        self.data = {
            "tracks": [timeline_bars.packed(track) for track in tracks],
            "others": [*others.items(), ("nothing", "nothing")],
            "beside": self._beside,
            "caption": f"Costs: {cost_shares(now.run.data)}",
            "status": "" if tracks[0].total else "No operator takes time.",
        }
        self.follow_selection()

    def on_beside(self, choice: str) -> None:
        self._beside = choice
        self.refresh()

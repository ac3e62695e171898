"""The timeline view."""

import traitlets

from toolkit.ui.assets import module
from toolkit.ui.explorer.pane import Host, Pane
from toolkit.views.pictures import timeline_bars, timeline_modules
from toolkit.views.pictures.outline import Way, outline_of
from toolkit.views.text.run_words import cost_shares


class TimelinePane(Pane):
    _esm = module("timeline_chart.js", "timeline.js")

    focus = traitlets.Dict().tag(sync=True)
    """The open module. It changes far more often than the bars, which are many."""

    def __init__(self, explorer: Host) -> None:
        super().__init__(explorer)
        self._beside = "all"
        self._tracks: list[timeline_bars.Track] = []
        self._bands: list[timeline_modules.Band] = []
        self._focused: Way = ()
        self._zooms = 0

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
        self._tracks = tracks
        self._focused = ()
        with self.hold_sync():
            self.data = {
                "tracks": [timeline_bars.packed(track) for track in tracks],
                "others": [*others.items(), ("nothing", "nothing")],
                "beside": self._beside,
                "caption": f"Costs: {cost_shares(now.run.data)}",
                "status": "" if tracks[0].total else "No operator takes time.",
            }
            self.follow_selection()

    def follow_selection(self) -> None:
        way = self.explorer.way or (outline_of(self.session.plan.schedule).root,)
        with self.hold_sync():
            if way != self._focused:
                self._focus_on(way)
            super().follow_selection()

    def follow_module(self) -> None:
        self._focused = ()

    def _focus_on(self, way: Way) -> None:
        run = self.session.now.run.data
        nodes = way[-1].nodes
        is_whole = len(way) == 1
        self._focused = way
        self._bands = timeline_modules.bands(run, way)
        self._zooms += 1
        own_bars = [] if is_whole else [timeline_modules.own_bars(track, run, nodes) for track in self._tracks]
        tracks = self._tracks[: len(own_bars)]
        if times := timeline_modules.span(run, nodes):
            tracks = [
                timeline_modules.aligned(track, own, times[0]) for track, own in zip(tracks, own_bars, strict=True)
            ]
        self.focus = {
            "serial": self._zooms,
            "way": [fold.label for fold in way],
            "window": timeline_modules.window(tracks, own_bars),
            "tracks": [
                {"own": own.tobytes(), "shift": moved.total - track.total, "facts": moved.facts}
                for own, moved, track in zip(own_bars, tracks, self._tracks, strict=False)
            ],
            "bands": [
                {"title": band.way[-1].label, "start": band.start, "end": band.end, "row": band.row}
                for band in self._bands
            ],
        }

    def on_enter(self, serial: int, band: int) -> None:
        if serial == self._zooms:
            self.explorer.go(self._bands[band].way)

    def on_back(self, depth: int) -> None:
        self.explorer.go(self._focused[: depth + 1] if depth else ())

    def on_beside(self, choice: str) -> None:
        self._beside = choice
        self.refresh()

"""What a stage is, how it reads its options, and how its results are kept for the next plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

from toolkit.options import DECLARATIONS, Options
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.settings import ModeProfile, Settings

Answer = TypeVar("Answer")
Question = Callable[[Settings, str], Any]
Answers = dict[tuple[Question, str], Any]
"""All that a stage has asked about options, by question and option. With its input, this decides its result."""


def _value(settings: Settings, name: str) -> Any:
    return DECLARATIONS[name].kind.identity(getattr(settings.options, name))


def _about(question: Callable[[Any], Any], settings: Settings, name: str) -> Any:
    return question(getattr(settings.options, name))


def _differs_from_file(settings: Settings, name: str) -> bool:
    return bool(getattr(settings.options, name) != settings.file.value(name))


def _is_set(settings: Settings, name: str) -> bool:
    return settings.sources[name] != "default"


def _profile(settings: Settings, _: str) -> ModeProfile | None:
    return settings.profile


class StageOptions:
    """The options that one stage has declared, as attributes. It notes each one that the stage really reads."""

    def __init__(self, stage: Stage, settings: Settings) -> None:
        self._stage = stage
        self._settings = settings
        self.answers: Answers = {}

    def _ask(self, question: Question, name: str) -> Any:
        if name not in self._stage.reads:
            raise AttributeError(f"The stage {self._stage.name} reads the option {name!r} without declaring it.")
        if (question, name) not in self.answers:
            self.answers[question, name] = question(self._settings, name)
        return self.answers[question, name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # `copy` and `pickle` look for their hooks on an empty instance
            raise AttributeError(name)
        self._ask(_value, name)
        return getattr(self._settings.options, name)

    def differing_from_file(self, *names: str) -> list[str]:
        """Return those of these options that the call has changed from what the file was built with."""
        return [name for name in names if self._ask(_differs_from_file, name)]

    def is_set(self, name: str) -> bool:
        """Tell whether the call or the file gives this option a value, be it the default."""
        return bool(self._ask(_is_set, name))

    def profile(self) -> ModeProfile | None:
        """Return the content of the file that `mode_profile` names."""
        return self._ask(_profile, "mode_profile")  # type: ignore[no-any-return]


AnyOptions = Options | StageOptions
"""For a function that is also called outside a stage."""


def ask_about(options: AnyOptions, name: str, question: Callable[[Any], Answer]) -> Answer:
    """Return `question(value)` for an option. A stage's run then holds for every value that gives the same answer."""
    if isinstance(options, Options):
        return question(getattr(options, name))
    return cast(Answer, options._ask(partial(_about, question), name))


StageFunction = Callable[[Build, StageOptions], Build]


class Stage(NamedTuple):
    """A pure function of a build and of the options in `reads`. With nothing to do, it returns the build itself."""

    function: StageFunction
    reads: frozenset[str]
    is_provisional: bool
    """The next stage may undo what this one changes."""

    @property
    def name(self) -> str:
        return self.function.__name__

    def run(self, build: Build, settings: Settings) -> StageRun:
        options = StageOptions(self, settings)
        return StageRun(self, build, self.function(build, options), options.answers)


def stage(*reads: str, is_provisional: bool = False) -> Callable[[StageFunction], Stage]:
    """Declare a stage, and the options that it reads."""
    return lambda function: Stage(function, frozenset(reads), is_provisional)


class StageRun(NamedTuple):
    stage: Stage
    before: Build
    after: Build
    answers: Answers

    def holds_for(self, build: Build, settings: Settings) -> bool:
        """Tell whether the stage would do the same again with this input and these settings."""
        if build is not self.before:
            return False
        return all(question(settings, name) == answer for (question, name), answer in self.answers.items())

    @property
    def called_user_code(self) -> bool:
        """A custom stream pass need not be pure."""
        return bool(self.answers.get((_value, "stream_passes")))


class StageCache:
    """Keeps the latest few runs of each stage. Threads may share it, as no entry is changed in place."""

    def __init__(self, runs_per_stage: int) -> None:
        self._runs_per_stage = runs_per_stage
        self._runs: dict[Stage, Sequence[StageRun]] = {}

    def find(self, stage: Stage, build: Build, settings: Settings) -> StageRun | None:
        return next((run for run in self._runs.get(stage, ()) if run.holds_for(build, settings)), None)

    def run(self, stage: Stage, build: Build, settings: Settings) -> StageRun:
        latest = self.find(stage, build, settings) or stage.run(build, settings)
        if not latest.called_user_code:
            older = [run for run in self._runs.get(stage, ()) if run is not latest]
            self._runs[stage] = [latest, *older][: self._runs_per_stage]
        return latest

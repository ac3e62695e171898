"""An edit in the words of torchair (torchair/scope/__init__.py): what to change, where, and the lines to add.

Users' text enters a sentence only through `literal`, and code only as a string literal or a checked identifier.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from toolkit.analysis.optimize.by_module.addressing import calls_of, has_other_users, names_for
from toolkit.analysis.optimize.by_module.edits import MULTI_STREAM, Edit, Edits, Kind
from toolkit.analysis.optimize.by_module.places import (
    CallSite,
    Place,
    call_site,
    callers_of,
    place_of,
    place_of_operators,
)
from toolkit.graph.arrays import Ints, ints
from toolkit.graph.attributes import CORE_LIMITS, MODULE_STACK, USER_LABEL
from toolkit.graph.modules.authors import is_called_by_pytorch, owners
from toolkit.graph.modules.calls import CALL
from toolkit.graph.modules.lines import SourceLine
from toolkit.graph.modules.tree import ROOT
from toolkit.graph.source import InputKind
from toolkit.options import Options
from toolkit.options.support import ATC, TORCHAIR
from toolkit.pipeline.waits import wait_edges
from toolkit.schedule.availability import target_of
from toolkit.schedule.data import Schedule
from toolkit.words import counted

_MOST_LISTED = 5
_NO_PATHS = "The gain is that of these operators alone. If their statement runs in several layers, change only theirs."
_ESCAPED_BACKTICK = r"\x60"
_SORT_NAMES = {"dfs": "depth-first", "bfs": "breadth-first", "rdfs": "reverse depth-first", "stable": "stable"}


class Wording(NamedTuple):
    title: str
    sentences: list[str]
    code: str
    """Lines of Python, or for atc a command. Empty if the front end cannot say the edit."""
    operators: int
    """How many of the input's operators it is about."""
    line: SourceLine | None


def literal(text: object) -> str:
    """Quote text in backticks, so that nothing in it ends the quotation or the line.

    >>> print(literal("a`b\\n"))
    `a\\x60b\\n`
    """
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))
    return f"`{shown.replace('`', _ESCAPED_BACKTICK) or ' '}`"


def _listed(texts: Sequence[object]) -> str:
    shown = ", ".join(map(literal, texts[:_MOST_LISTED]))
    return f"{shown} and {len(texts) - _MOST_LISTED:,} more" if len(texts) > _MOST_LISTED else shown


def _setting(plan: Schedule, name: str, value: Any) -> str:
    target = target_of(plan)
    switches = Options(**{name: value})
    return switches.of_plan(switches, target).commands(target.front_end or TORCHAIR).in_short()


def _call_sentence(site: CallSite) -> list[str]:
    if site.lines:
        return [f"The call is at {_listed(site.lines)}."]
    neighbours = {"after": site.after, "before": site.before}
    words = " and ".join(f"{word} {literal(line)}" for word, line in neighbours.items() if line)
    return [f"The call runs {words}."] if words else []


def _with_block(scope: str, conditions: Sequence[str], statement: str) -> list[str]:
    if not conditions:
        return [f"with {scope}:", f"    {statement}"]
    choice = f"context = {scope} if {' and '.join(conditions)} else contextlib.nullcontext()"
    return ["import contextlib", "", choice, "with context:", f"    {statement}"]


class _Writer:
    def __init__(self, plan: Schedule, number: int) -> None:
        self._plan = plan
        self._tree = plan.modules
        self._has_source = target_of(plan).front_end != ATC
        self._flag = f"has_edit_{number}"

    def _forward_of(self, module: int) -> str:
        tree = self._tree
        if module == ROOT:
            return "the model's own `forward`"
        if tree.python_class[module]:
            return literal(f"{tree.python_class[module]}.forward")
        return f"the code of {literal(tree.patterns[tree.pattern[module]])}"

    def _forwards(self, modules: Ints) -> str:
        return " and ".join(dict.fromkeys(map(self._forward_of, np.unique(modules).tolist())))

    def _origin(self, place: Place) -> str:
        """Say which operators these are, and which lines make them."""
        types = list(dict.fromkeys(self._plan.input.nodes.type.take(place.operators).decode().tolist()))
        text = f"{counted(len(place.operators), 'operator')} ({_listed(types)})"
        return f"{text}, from {_listed(place.lines)}" if place.lines else text

    def _only_in(self, chosen: Ints, modules: Ints) -> tuple[list[str], list[str]]:
        """An edit to a class reaches all its modules. Return the sentence and the condition that keep it to some."""
        tree = self._tree
        if len(tree) == 1 and self._plan.input.source.kind == InputKind.TORCHAIR:
            return [_NO_PATHS], []
        if not has_other_users(tree, chosen, modules):
            return [], []
        sentence = (
            f"Other modules run the same code. Set `{self._flag}` to True in {_listed(names_for(tree, chosen))}, and "
            "to False in all others."
        )
        return [sentence], [f"self.{self._flag}"]

    def _inside_pytorch(self, modules: Ints) -> list[str]:
        tree = self._tree
        inner = modules[is_called_by_pytorch(tree)[modules]]
        if not len(inner):
            return []
        return [f"A module of PyTorch calls {literal(tree.path[inner[0]])}, so you must write out that module's calls."]

    def _around_call(self, pattern: str, place: Place, scope: str) -> tuple[list[str], list[str]]:
        """Return the sentences and the lines that put the modules of a place into a scope."""
        callers = callers_of(self._tree, place.modules)
        calls, on_index = calls_of(self._tree, place.modules, callers)
        only_in, on_flag = self._only_in(callers, place.modules)
        if pattern.endswith(CALL):
            arguments = "The statements right before the call that only compute its arguments go inside too."
        else:
            arguments = "Compute its arguments before the scope."
        sentences = [
            f"In {self._forwards(callers)}, put the scope around each call of {_listed(calls)}.",
            arguments,
            *self._inside_pytorch(place.modules),
            *only_in,
        ]
        return sentences, _with_block(scope, [*on_flag, *on_index], f"y = {calls[0]}(...)")

    def _around_operators(self, place: Place, scope: str) -> tuple[list[str], list[str]]:
        holders = owners(self._tree)[place.modules]
        only_in, on_flag = self._only_in(holders, place.modules)
        where = f"In {self._forwards(holders)}, put" if len(self._tree) > 1 and len(holders) else "Put"
        sentences = [
            f"{where} the scope around each call that makes one of them, and around nothing else.",
            "If its statement holds other calls, split the statement first.",
            *self._inside_pytorch(place.modules),
            *only_in,
        ]
        return sentences, _with_block(scope, on_flag, "y = ...  # only that call")

    def _within(self, title: str, pattern: str, place: Place, scope: str, remarks: Sequence[str]) -> Wording:
        facts = [f"It holds {self._origin(place)}."]
        if not place.is_module:
            sentences, lines = self._around_operators(place, scope)
            return self._wording(title, place, facts, [*sentences, *remarks], lines)
        (where, *how), lines = self._around_call(pattern, place, scope)
        site = call_site(self._plan, place)
        wording = self._wording(title, place, facts, [where, *_call_sentence(site), *how, *remarks], lines)
        return wording._replace(line=next(iter(site.lines), wording.line))

    def _wording(self, title: str, place: Place, facts: list[str], how: Sequence[str], lines: Sequence[str]) -> Wording:
        line = next(iter(place.lines), None)
        if not self._has_source:
            return Wording(title, facts, "", len(place.operators), line)
        return Wording(title, [*facts, *how], "\n".join(lines), len(place.operators), line)

    def _removal(self, edit: Edit, place: Place, call: str) -> Wording:
        title = f"Remove the {edit.kind.value} of {literal(edit.subject)}"
        facts = [f"It holds {self._origin(place)}."]
        return self._wording(title, place, facts, [f"Move them out of their `{call}` block."], [])

    def _overlaps(self, edit: Edit, place: Place, edits: Edits) -> Iterator[str]:
        """In the options the later scope wins, and in the source the inner one."""
        for earlier in edits[: edits.index(edit)]:
            if earlier.kind != edit.kind or earlier.value == edit.value:
                continue
            others = place_of(self._plan, earlier.subject, by_type=edit.kind == Kind.CORE_LIMIT).operators
            is_shared = np.isin(others, place.operators)
            if is_shared.any() and is_shared.all():
                yield f"It overrides the scope of {literal(earlier.subject)}, so leave that one out."
            elif is_shared.any():
                yield f"Where the scope of {literal(earlier.subject)} applies too, this one must be the inner one."

    def _present_scopes(self, place: Place, attribute: str, value: object, call: str) -> Iterator[str]:
        present = self._plan.input.attr(attribute).take(place.operators)
        if (present.where() & ~present.isin([str(value)])).any():
            yield f"Some of them are in another `{call}` block. The inner one wins, so remove any that lies inside."

    def scope(self, edit: Edit, edits: Edits) -> Wording:
        place = place_of(self._plan, edit.subject)
        if not edit.value:
            return self._removal(edit, place, "npu_stream_switch")
        remarks = [
            *self._overlaps(edit, place, edits),
            *self._present_scopes(place, USER_LABEL, edit.value, "npu_stream_switch"),
        ]
        if self._plan.input.attr(USER_LABEL).isin([edit.value])[place.operators].any():
            remarks.append("Some of them have this tag already, so widening your present scope does the same.")
        title = f"Run {literal(edit.subject)} on the stream {literal(edit.value)}"
        wording = self._within(title, edit.subject, place, f"torchair.scope.npu_stream_switch({edit.value!r})", remarks)
        if not edit.needs_multi_stream:
            return wording
        needs = "GE ignores labels in unknown-shape subgraphs unless `ENABLE_DYNAMIC_SHAPE_MULTI_STREAM=1` is set."
        code = "\n\n".join(filter(None, [_setting(self._plan, MULTI_STREAM, True), wording.code]))
        return wording._replace(sentences=[*wording.sentences, needs], code=code)

    def core_limit(self, edit: Edit, edits: Edits) -> Wording:
        place = place_of(self._plan, edit.subject, by_type=True)
        if not edit.value:
            return self._removal(edit, place, "limit_core_num")
        cube, vector = edit.value
        title = f"Limit {literal(edit.subject)} to {cube} cube cores and {vector} vector cores"
        scope = f"torchair.scope.limit_core_num({cube}, {vector})"
        remarks = [
            *self._overlaps(edit, place, edits),
            *self._present_scopes(place, CORE_LIMITS[0], cube, "limit_core_num"),
        ]
        return self._within(title, edit.subject, place, scope, remarks)

    def wait(self, edit: Edit) -> Wording:
        plan = self._plan
        edges = wait_edges(plan.input_names, {edit.subject: edit.value}, plan.preparation)
        waiting = place_of_operators(plan, ints(np.unique(edges.dst)))
        awaited = place_of_operators(plan, ints(np.unique(edges.src)))
        holders = owners(self._tree)[waiting.modules]
        only_in, on_flag = self._only_in(holders, waiting.modules)
        facts = [f"Waiting: {self._origin(waiting)}.", f"Awaited: {self._origin(awaited)}."]
        how = [
            "Below, `x` is an input of the waiting operator, and `awaited` an output of the awaited one. Add the line "
            "right before the waiting operator, inside any scope that it has, and give it `held` in place of `x`. "
            "Without the view, every later reader of `x` would wait too.",
            *self._inside_pytorch(np.append(waiting.modules, awaited.modules)),
            *only_in,
        ]
        if (edges.src > edges.dst).any():
            how.append(
                "The awaited operator now comes later in your source. Move the waiting one, and what reads its result, "
                "below it. That can change GE's order, so dump the graph again and plan it."
            )
        if plan.input.has(MODULE_STACK).any() and set(holders) != set(owners(self._tree)[awaited.modules]):
            how.append(f"The line goes into {self._forwards(holders)}, so you must hand `awaited` to that module.")
        title = f"Let {literal(edit.subject)} wait for {literal(edit.value)}"
        line = "held = torchair.scope.npu_wait_tensor(x.view_as(x), awaited)"
        return self._wording(title, waiting, facts, how, [f"{line} if {on_flag[0]} else x" if on_flag else line])

    def option(self, edit: Edit) -> Wording:
        if edit.subject == MULTI_STREAM:
            title = "Switch on multi-stream for unknown-shape subgraphs"
            sentence = "Set the variable before the model is compiled."
        else:
            title = f"Let GE sort the operators in {_SORT_NAMES[edit.value]} order"
            sentence = "This changes the order of the whole model. The collectives keep theirs."
        return Wording(title, [sentence], _setting(self._plan, edit.subject, edit.value), 0, None)


def wording_of(plan: Schedule, edit: Edit, edits: Edits, number: int) -> Wording:
    """`plan` has all the `edits`, and `edit` is one of them. `number` is its place on the page."""
    writer = _Writer(plan, number)
    if edit.kind == Kind.SCOPE:
        return writer.scope(edit, edits)
    if edit.kind == Kind.CORE_LIMIT:
        return writer.core_limit(edit, edits)
    return writer.wait(edit) if edit.kind == Kind.WAIT else writer.option(edit)

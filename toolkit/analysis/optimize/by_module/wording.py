"""An edit in the words of torchair (torchair/scope/__init__.py): what to change, where, and the lines to add.

Users' text enters a sentence only through `literal`, and code only as a string literal or a checked identifier.
"""

import keyword
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from toolkit.analysis.optimize.by_module.edits import MULTI_STREAM, Edit, Edits, Kind
from toolkit.analysis.optimize.by_module.places import Place, caller_of, is_list, is_whole_call, place_of
from toolkit.graph.attributes import MODULE_STACK, USER_LABEL
from toolkit.graph.modules.lines import SourceLine
from toolkit.graph.modules.tree import ROOT
from toolkit.options import Options
from toolkit.options.support import ATC, TORCHAIR
from toolkit.pipeline.waits import wait_edges
from toolkit.schedule.availability import target_of
from toolkit.schedule.data import Schedule
from toolkit.words import counted

_MOST_LISTED = 5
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


def _access(parts: Sequence[str]) -> str:
    """
    >>> _access(["towers", "1", "a-b"])
    "self.towers[1]['a-b']"
    """
    text = "self"
    for part in parts:
        if part.isidentifier() and not keyword.iskeyword(part):
            text += f".{part}"
        else:
            text += f"[{int(part)}]" if _is_index(part) else f"[{part!r}]"
    return text


def _is_index(part: str) -> bool:
    return part.isascii() and part.isdigit() and len(part) < 10


def _setting(plan: Schedule, name: str, value: Any) -> str:
    target = target_of(plan)
    switches = Options(**{name: value})
    return switches.of_plan(switches, target).commands(target.front_end or TORCHAIR).in_short()


class _Writer:
    def __init__(self, plan: Schedule) -> None:
        self._plan = plan
        self._tree = plan.modules
        self._has_source = target_of(plan).front_end != ATC

    def _forward_of(self, module: int) -> str:
        tree = self._tree
        if module == ROOT:
            return "the model's own `forward`"
        if tree.python_class[module]:
            return literal(f"{tree.python_class[module]}.forward")
        return f"the code of {literal(tree.patterns[tree.pattern[module]])}"

    def _origin(self, place: Place) -> str:
        """Say which operators these are, and which lines make them."""
        types = list(dict.fromkeys(self._plan.input.nodes.type.take(place.operators).decode().tolist()))
        text = f"{counted(len(place.operators), 'operator')} ({_listed(types)})"
        return f"{text}, from {_listed(place.lines)}" if place.lines else text

    def _call(self, modules: list[int], callers: list[int]) -> tuple[list[str], list[str]]:
        """Return how their callers reach these modules, and the condition on a loop's `i` if they are only some."""
        tree = self._tree
        paths = [
            re.split("[./]", tree.path[module].removeprefix(tree.path[caller]).strip("./"))
            for module, caller in zip(modules, callers, strict=True)
        ]
        *holder, _ = paths[0]
        if not tree.is_repeat[modules[0]] or not all(_is_index(path[-1]) and path[:-1] == holder for path in paths):
            return list(dict.fromkeys(map(_access, paths))), []
        calls = [f"{_access(holder)}[i]"]
        indices = sorted({int(path[-1]) for path in paths})
        alike = tree.by_pattern.of(tree.pattern[modules[0]])
        if len(indices) >= (tree.parent[alike] == tree.parent[modules[0]]).sum():
            return calls, []
        return calls, [f"i == {indices[0]}" if len(indices) == 1 else f"i in {tuple(indices)}"]

    def _is_in_some_repeats(self, modules: list[int], callers: list[int]) -> bool:
        tree = self._tree
        alike = tree.by_pattern.of(tree.pattern[modules[0]]).tolist()
        return not {caller_of(tree, module) for module in alike} <= set(callers)

    def _around_call(self, pattern: str, place: Place, scope: str) -> tuple[list[str], list[str]]:
        """Return the sentences and the lines that put the modules of a place into a scope."""
        tree = self._tree
        modules = place.modules.tolist()
        callers = [caller_of(tree, module) for module in modules]
        calls, conditions = self._call(modules, callers)
        forwards = " and ".join(dict.fromkeys(map(self._forward_of, dict.fromkeys(callers))))
        if is_list(tree, modules[0]):
            sentences = [f"In {forwards}, put the scope around each call of an item of {_listed(calls)}."]
            statement = f"    y = {calls[0]}[i](...)"
        else:
            sentences = [f"In {forwards}, put the scope around the call of {_listed(calls)}."]
            statement = f"    y = {calls[0]}(...)"
        if is_whole_call(pattern):
            sentences.append("The statements right before the call that only compute its arguments go inside too.")
        else:
            sentences.append("Compute its arguments before the scope.")
        if self._is_in_some_repeats(modules, callers):
            conditions.insert(0, "self.has_scope")
            chosen = _listed(tree.path[list(dict.fromkeys(callers))].tolist())
            sentences.append(f"Set `has_scope` to True in {chosen}, and to False in the other repeats.")
        if not conditions:
            return sentences, [f"with {scope}:", statement]
        choice = f"scope = {scope} if {' and '.join(conditions)} else contextlib.nullcontext()"
        return sentences, ["import contextlib", "", choice, "with scope:", statement]

    def _within(self, title: str, pattern: str, place: Place, scope: str, remarks: Sequence[str]) -> Wording:
        sentences = ["Put the scope around each statement that makes one of them."]
        lines = [f"with {scope}:", "    ...  # the statement"]
        if place.is_module:
            sentences, lines = self._around_call(pattern, place, scope)
        return self._wording(title, place, [f"It holds {self._origin(place)}."], [*sentences, *remarks], lines)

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
        for outer in edits[: edits.index(edit)]:
            if outer.kind == edit.kind and outer.value != edit.value:
                around = place_of(self._plan, outer.subject, by_type=edit.kind == Kind.CORE_LIMIT).operators
                if np.isin(place.operators, around).any():
                    yield f"Where the scope of {literal(outer.subject)} applies too, this one must be the inner one."

    def scope(self, edit: Edit, edits: Edits) -> Wording:
        place = place_of(self._plan, edit.subject)
        if not edit.value:
            return self._removal(edit, place, "npu_stream_switch")
        remarks = list(self._overlaps(edit, place, edits))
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
        return self._within(title, edit.subject, place, scope, list(self._overlaps(edit, place, edits)))

    def wait(self, edit: Edit) -> Wording:
        plan = self._plan
        edges = wait_edges(plan.input_names, {edit.subject: edit.value}, plan.preparation)
        waiting, awaited = (place_of(plan, pattern) for pattern in (edit.subject, edit.value))
        facts = [f"Waiting: {self._origin(waiting)}.", f"Awaited: {self._origin(awaited)}."]
        how = [
            "Below, `x` is an input of the waiting operator, and `awaited` an output of the awaited one. Add the line "
            "right before the waiting operator, inside any scope that it has, and give the new `x` to no other."
        ]
        if (edges.src > edges.dst).any():
            how.append(
                "The awaited operator now comes later in your source. Move the waiting one, and what reads its result, "
                "below it. That can change GE's order, so dump the graph again and plan it."
            )
        elif plan.input.has(MODULE_STACK).any() and not np.array_equal(waiting.modules, awaited.modules):
            how.append("The two are in different modules, so you may have to pass `awaited` as an argument.")
        title = f"Let {literal(edit.subject)} wait for {literal(edit.value)}"
        return self._wording(title, waiting, facts, how, ["x = torchair.scope.npu_wait_tensor(x, awaited)"])

    def option(self, edit: Edit) -> Wording:
        if edit.subject == MULTI_STREAM:
            title = "Switch on multi-stream for unknown-shape subgraphs"
            sentence = "Set the variable before the model is compiled."
        else:
            title = f"Let GE sort the operators in {_SORT_NAMES[edit.value]} order"
            sentence = "This changes the order of the whole model. The collectives keep theirs."
        return Wording(title, [sentence], _setting(self._plan, edit.subject, edit.value), 0, None)


def wording_of(plan: Schedule, edit: Edit, edits: Edits) -> Wording:
    """`plan` has all the `edits`, and `edit` is one of them."""
    writer = _Writer(plan)
    if edit.kind == Kind.SCOPE:
        return writer.scope(edit, edits)
    if edit.kind == Kind.CORE_LIMIT:
        return writer.core_limit(edit, edits)
    return writer.wait(edit) if edit.kind == Kind.WAIT else writer.option(edit)

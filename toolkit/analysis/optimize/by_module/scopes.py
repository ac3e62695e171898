"""The scopes that a user could write: a module in every repeat, one of several repeats side by side, a last name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from toolkit.analysis.optimize.labelling import can_be_labelled, label_leaders
from toolkit.analysis.optimize.pieces import solitary_tasks
from toolkit.analysis.simulate.queueing import waiting_tasks
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.formats.torchair.traced_shapes import VIEWS
from toolkit.graph.arrays import NONE, Array, Bools, Ints, classes, filled, lookup, mask_of, rows
from toolkit.graph.attributes import MODULE_STACK
from toolkit.graph.flattening import dependents
from toolkit.graph.modules.authors import is_called_by_pytorch, is_pytorchs
from toolkit.graph.modules.calls import CALL
from toolkit.graph.modules.matching import matching_modules, operator_pattern, ordinals
from toolkit.graph.modules.tree import ROOT
from toolkit.graph.source import InputKind
from toolkit.pipeline.labels import with_input_labels
from toolkit.pipeline.patterns import glob_matches
from toolkit.schedule.data import Schedule

_SEPARATOR = re.compile("[./]")
_MOST_SPELLINGS = 4
"""Of one module: with and without an index, for the outermost two repeats that run side by side."""
_MOST_SINGLE_OPERATORS = 16
_SHARES = (2, 3, 4)
_MOST_REPEATS_TO_SHARE = 64
_PLAIN_PART = re.compile(r"[./]?[\w-]+")
_FEWEST_SCOPES, _MOST_SCOPES = 16, 200
_NODES_TO_MATCH = 20_000_000
"""How many nodes all patterns together may be matched against."""


class Scope(NamedTuple):
    pattern: str
    nodes: Bools
    """Per node of the input."""
    picks_operators: bool = False

    def tasks_in(self, run: Simulation) -> Ints:
        schedule = run.schedule
        leaders = schedule.derived(label_leaders)[run.tasks.node]
        return rows(lookup(self.nodes, schedule.input_of_node[leaders], False) & ~run.tasks.is_join)


def picked_by(plan: Schedule, pattern: str) -> Bools:
    """Mark the input's nodes that a pattern in `labels` reaches."""
    return np.asarray(with_input_labels(plan.input, {pattern: "any"}, plan.input_names).winner != NONE)


def overlappable_ns(run: Simulation) -> Array:
    """Return, per node, its time if any other work could run beside it, and else 0."""
    tasks = run.dependencies
    return np.bincount(tasks.node, tasks.ns * ~solitary_tasks(tasks), len(run.schedule.graph))


def work_by_module(run: Simulation) -> Array:
    """Return the overlappable time in and below each module."""
    tree = run.schedule.modules
    return tree.totals(np.bincount(run.schedule.module, overlappable_ns(run), len(tree)))


def is_in_module(schedule: Schedule, module: int) -> Bools:
    """Mark the nodes in and below a module."""
    return np.asarray((schedule.module >= module) & (schedule.module < schedule.modules.end[module]))


def has_a_call_of_its_own(run: Simulation) -> Bools:
    """Mark the nodes that the user's code makes, be it through a module of PyTorch that has no other work."""
    schedule = run.schedule
    tree = schedule.modules
    module = schedule.module
    is_written = schedule.graph.nodes.origin != NONE
    if schedule.input.source.kind == InputKind.TORCHAIR:
        is_written &= ~schedule.graph.nodes.type.isin(VIEWS)
    working = run.tasks.node[run.working]
    kernels = tree.totals(np.bincount(module[working[is_written[working]]], minlength=len(tree)))
    is_open = ~is_called_by_pytorch(tree) & (~is_pytorchs(tree) | (kernels <= 1))
    return np.asarray(is_written & (is_open[module] | (module == ROOT)))


def runs_side_by_side(run: Simulation, pattern: int) -> bool:
    """Tell whether the first two repeats of a module are independent of one another, as towers are and layers not."""
    schedule = run.schedule
    tree = schedule.modules
    repeats = tree.by_pattern.of(pattern)
    siblings = repeats[tree.parent[repeats] == np.bincount(tree.parent[repeats]).argmax()][:2]
    if len(siblings) < 2:
        return False
    works = run.task_of_node != NONE
    one, other = (rows(works & is_in_module(schedule, module)) for module in siblings)
    return not (dependents(schedule.graph, one)[other].any() or dependents(schedule.graph, other)[one].any())


def _shares(names: Sequence[str]) -> dict[str, list[str]]:
    """Deal repeats out in turn, as ``i % 2`` does in a loop. Return the shares that each of them is in.

    >>> _shares([".0", ".1", ".2", ".3"])[".1"]
    ['.{1,3}']
    """
    shares: dict[str, list[str]] = {name: [] for name in names}
    if len(names) > _MOST_REPEATS_TO_SHARE or not all(_PLAIN_PART.fullmatch(name) for name in names):
        return shares
    separator = names[0][0] if names[0][0] in "./" else ""
    for count in _SHARES:
        for members in (names[first::count] for first in range(count) if len(names) >= 2 * count):
            share = separator + "{" + ",".join(name.removeprefix(separator) for name in members) + "}"
            for name in members:
                shares[name].append(share)
    return shares


def _module_patterns(run: Simulation) -> Counter[str]:
    """Return the overlappable time of each way to name modules."""
    tree = run.schedule.modules
    work = work_by_module(run)
    busy = rows(work > 0)
    busy = busy[busy != ROOT]
    can_be_wrapped = ~is_called_by_pytorch(tree)

    def last_part(module: int) -> str:
        return str(tree.path[module].removeprefix(tree.path[tree.parent[module]]))

    repeated = np.unique(tree.pattern[busy[tree.is_repeat[busy]]]).tolist()
    shares_of = {
        pattern: _shares(list(dict.fromkeys(map(last_part, tree.by_pattern.of(pattern).tolist()))))
        for pattern in repeated
        if runs_side_by_side(run, pattern)
    }
    spellings = {ROOT: [""]}
    work_of: Counter[str] = Counter()
    for module, parent in zip(busy.tolist(), tree.parent[busy].tolist(), strict=True):
        pattern = tree.pattern[module]
        parts = [tree.patterns[pattern].removeprefix(tree.patterns[tree.pattern[parent]])]
        shares = []
        if pattern in shares_of and len(spellings[parent]) < _MOST_SPELLINGS:
            parts.append(last_part(module))
            shares = [spellings[parent][0] + share for share in shares_of[pattern][parts[-1]]]
        spellings[module] = [start + part for part in parts for start in spellings[parent]]
        if can_be_wrapped[module]:
            work_of.update(dict.fromkeys(spellings[module] + shares, int(work[module])))
    return work_of


def _last_names(run: Simulation) -> Counter[str]:
    """Return the overlappable time of each pattern like ``*/dw`` that fits several operators."""
    schedule = run.schedule
    work = overlappable_ns(run)
    nodes = rows((work > 0) & (schedule.input_of_node != NONE))
    names = schedule.input.nodes.name.take(schedule.input_of_node[nodes]).decode()
    times = defaultdict(list)
    for name, ns in zip(names.tolist(), work[nodes].tolist(), strict=True):
        _, slash, last = name.rpartition("/")
        if slash and last.isidentifier():
            times[f"*/{last}"].append(ns)
    return Counter({pattern: int(sum(each)) for pattern, each in times.items() if len(each) > 1})


def _readers_of_labelled(run: Simulation) -> Bools:
    """Mark the nodes without a label that wait for one with the user's. They often hold up their own stream."""
    tasks = run.dependencies
    has_label = run.schedule.user_label.present[tasks.node]
    reader = waiting_tasks(tasks)
    return mask_of(tasks.node[reader[has_label[tasks.producers] & ~has_label[reader]]], len(run.schedule.graph))


def _single_operators(run: Simulation) -> Counter[str]:
    """Return the overlappable time, in all repeats, of the operators that are worth a scope of their own.

    These are the readers of the user's scopes, and as torchair's names have no last part, those beside inner modules.
    """
    schedule = run.schedule
    loaded = schedule.input
    tree = schedule.modules
    work = overlappable_ns(run)
    is_reader = _readers_of_labelled(run)
    is_beside_modules = (tree.end[schedule.module] > schedule.module + 1) & (schedule.module != ROOT)
    is_wanted = is_reader | (is_beside_modules & loaded.has(MODULE_STACK).any())
    nodes = rows(is_wanted & (work > 0) & has_a_call_of_its_own(run))
    operators = schedule.input_of_node[nodes]
    ordinal = filled(len(loaded))
    for code in np.unique(loaded.nodes.type.codes[operators]).tolist():
        of_type = rows(loaded.nodes.type.codes == code)
        ordinal[of_type] = ordinals(loaded, of_type)
    kind, first = classes(tree.pattern[schedule.module[nodes]], loaded.nodes.type.codes[operators], ordinal[operators])
    total = np.bincount(kind, work[nodes], len(first))
    # A reader gains by what it holds up, however short it is.
    total[is_reader[nodes[first]]] = work.sum()
    patterns: Counter[str] = Counter()
    for each in np.argsort(-total, kind="stable")[:_MOST_SINGLE_OPERATORS].tolist():
        operator = operators[first[each : each + 1]]
        is_in_root = tree.of_node[operator[0]] == ROOT
        pattern = schedule.input_names.of(operator)[0] if is_in_root else operator_pattern(loaded, int(operator[0]))
        patterns[pattern] = int(total[each])
    return patterns


def _module_scopes(schedule: Schedule, pattern: str) -> Iterator[Scope]:
    """Yield the modules, and their whole calls if the file has the order of the source."""
    names = schedule.input_names
    tree = schedule.modules
    names_a_list = not all(tree.python_class[matching_modules(tree, pattern)])
    # A pattern that fits a node's name means that node, unless it ends in a slash.
    is_name = names.get(pattern) != NONE or names.fused_into(pattern) != NONE
    spellings = [f"{pattern}/" if is_name or glob_matches(schedule.input, pattern).any() else pattern]
    if schedule.input.has(MODULE_STACK).any() and not names_a_list:
        spellings.append(pattern + CALL)
    for spelling in spellings:
        yield Scope(spelling, picked_by(schedule, spelling))


def _nesting(scope: Scope) -> tuple[float, int]:
    """In the source, ``towers.*.mlp`` stands inside ``towers.1``, and a single operator inside every module."""
    depth = len(_SEPARATOR.findall(scope.pattern.removesuffix(CALL).rstrip("/")))
    return np.inf if scope.picks_operators else depth, -int(scope.nodes.sum())


def scopes_of(run: Simulation, least_ns: float) -> list[Scope]:
    """Return the scopes with at least this much work that could overlap. One inside another comes after it."""
    schedule = run.schedule
    of_modules = _module_patterns(run)
    of_names = _last_names(run) + _single_operators(run)
    affordable = min(max(_NODES_TO_MATCH // len(schedule.input), _FEWEST_SCOPES), _MOST_SCOPES)
    heaviest = {pattern for pattern, ns in (of_modules + of_names).most_common(affordable) if ns >= least_ns}
    scopes = chain(
        (scope for pattern in of_modules if pattern in heaviest for scope in _module_scopes(schedule, pattern)),
        (Scope(name, picked_by(schedule, name), picks_operators=True) for name in of_names if name in heaviest),
    )
    listens = ~schedule.is_dynamic | schedule.options.dynamic_multi_stream
    is_out_of_bounds = (listens & ~can_be_labelled(schedule))[run.tasks.node] & ~run.tasks.is_free
    by_tasks: dict[bytes, Scope] = {}
    for scope in scopes:
        tasks = scope.tasks_in(run)
        if len(tasks) and not is_out_of_bounds[tasks].any() and scope.pattern not in schedule.options.labels:
            by_tasks.setdefault(tasks.tobytes(), scope)
    return sorted(by_tasks.values(), key=_nesting)

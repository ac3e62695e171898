"""Which of the models in a profile is this graph.

One process often runs several models, and frameworks give their operators the same names. A dynamic graph, on the
other hand, runs as several models that share no operator: one for each known-shape subgraph.
"""

from typing import NamedTuple

import numpy as np

from toolkit.analysis.costs.profile_names import owners
from toolkit.errors import ProfileError
from toolkit.formats.profile.data import NO_MODEL_IDS, ProfileData, Rows, is_collective
from toolkit.graph.arrays import NONE, Bools, Ints, rows, sorted_classes
from toolkit.graph.data import GraphData

LEAST_MATCHED = 0.2
"""Below this share of common operators, a profile and a graph are of different models."""


class _Model(NamedTuple):
    title: str
    has_graph_name: bool
    rows: Ints
    nodes: frozenset[int]
    """The graph's nodes that it has rows for."""
    foreign: int
    """How many of its operators the graph lacks."""


def _title(tasks: Rows, row: int) -> str:
    number = int(tasks.model_id[row])
    name = tasks.model[row]
    if number == NONE:
        return f"model {name!r}" if name else "the tasks without a model"
    return f"model {number} ({name!r})" if name else f"model {number}"


def _model(graph: GraphData, tasks: Rows, own: Ints) -> _Model:
    kernels = own[~is_collective(tasks)[own]]
    operators = tasks.take(kernels[sorted_classes(tasks.name.codes[kernels]).first])
    node = owners(graph, operators).node
    return _Model(
        title=_title(tasks, own[0]),
        has_graph_name=tasks.model[own[0]] == graph.name,
        rows=own,
        nodes=frozenset(node[node != NONE].tolist()),
        foreign=int((node == NONE).sum()),
    )


def _fits_clearly_better(model: _Model, rival: _Model) -> bool:
    """Tell whether `model` differs from the graph in fewer than half as many operators as `rival` does."""
    if model.has_graph_name != rival.has_graph_name:
        return model.has_graph_name
    misfit = model.foreign + len(rival.nodes - model.nodes)
    rival_misfit = rival.foreign + len(model.nodes - rival.nodes)
    return 2 * misfit < rival_misfit


def _ambiguity(profile: ProfileData, graph: GraphData, models: list[_Model]) -> ProfileError:
    choices = "; ".join(
        f"{model.title} has {len(model.nodes):,} of its operators and {model.foreign:,} others" for model in models[:8]
    )
    return ProfileError(
        f"{profile.path}: this profile holds several models that could be {graph.name!r}: {choices}. Choose one by "
        "its id or name, with tk.load_profile(path, model=...) or --profile-model."
    )


def rows_of_graph(profile: ProfileData, graph: GraphData, tasks: Rows) -> tuple[Bools, list[str]]:
    """Mark the rows of the models that make up this graph, and say which models are left out."""
    everything = np.ones(len(tasks.name), np.bool_)
    of_row, first = sorted_classes(np.unique(tasks.model_id, return_inverse=True)[1], tasks.model.codes)
    if len(first) == 1:
        return everything, []
    models = [_model(graph, tasks, rows(of_row == number)) for number in range(len(first))]
    related = [model for model in models if model.nodes]
    related.sort(key=lambda model: (not model.has_graph_name, model.foreign - len(model.nodes)))
    if not related:
        return everything, []

    chosen = related[:1]
    for model in related[1:]:
        rivals = [other for other in chosen if other.nodes & model.nodes]
        if not all(_fits_clearly_better(rival, model) for rival in rivals):
            raise _ambiguity(profile, graph, related)
        if not rivals and len(model.nodes) >= LEAST_MATCHED * (len(model.nodes) + model.foreign):
            chosen.append(model)

    # The profiler often lists an HCCL operator without the model that called it.
    kept = is_collective(tasks) & np.isin(tasks.model_id, NO_MODEL_IDS)
    for model in chosen:
        kept[model.rows] = True
    left_out = [model.title for model in models if not kept[model.rows].all()]
    if not left_out:
        return kept, []
    used = ", ".join(model.title for model in chosen[:4])
    return kept, [f"The profile holds several models. This run uses {used}, and leaves out {', '.join(left_out[:4])}."]

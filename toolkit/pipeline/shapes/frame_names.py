"""How GE names and flags the bodies of frames."""

from toolkit.graph.arrays import Ints, ints, rank_in_run, run_starts
from toolkit.graph.attributes import UNKNOWN_FLAG
from toolkit.graph.column import Column, objects
from toolkit.graph.data import GraphData
from toolkit.pipeline.clusters.frames import Bodies
from toolkit.pipeline.clusters.merging import DYNAMIC, INPUT, STATIC

_SUFFIX = {INPUT: "input", STATIC: "know", DYNAMIC: "unknow"}  # GE's spelling
FRAMED_KINDS = tuple(_SUFFIX)
FLAGS = objects([False, True])


def named_bodies(graph: GraphData, owner: Ints, kinds: Ints) -> Bodies:
    """Describe frames of these kinds, numbered from 0 within each graph that owns some."""
    numbers = rank_in_run(run_starts(owner)).tolist()
    dynamic = kinds == DYNAMIC
    names = [
        f"{graph.graphs.name[row]}_sub_{number}_{_SUFFIX[kind]}"
        for row, number, kind in zip(owner.tolist(), numbers, kinds.tolist(), strict=True)
    ]
    calls = [f"{name}_PartitionedCall_{number}" for name, number in zip(names, numbers, strict=True)]
    session = {key: value for key, value in graph.graphs.attrs[0].items() if key == "_session_graph_id"}
    attrs = (
        {UNKNOWN_FLAG: False, **session},
        {UNKNOWN_FLAG: True, **session, "_memory_discontiguous_allocation": True},
    )
    flag = {"_is_unknown_shape": Column(ints(dynamic), FLAGS)}
    return Bodies(names, calls, dynamic, [attrs[is_dynamic] for is_dynamic in dynamic.tolist()], flag, flag)

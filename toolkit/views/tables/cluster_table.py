"""The view of clusters that are merged by hand."""

from itertools import pairwise

import numpy as np
import pandas as pd

from toolkit.graph.column import objects
from toolkit.pipeline.clusters.merging import PREDECESSORS, SUCCESSORS
from toolkit.pipeline.shapes.hand_merging import KIND_NAMES, HandClusters
from toolkit.views.cells import frame


def clusters(merged: HandClusters) -> pd.DataFrame:
    roots = merged.roots(by="leader")
    members, predecessors, successors = (
        merged.members(roots),
        *(merged.neighbours(roots, side) for side in (PREDECESSORS, SUCCESSORS)),
    )
    lists = {
        "nodes": (members.start, list(merged.names.of(members.items))),
        "inputs": (predecessors.start, merged.leader_names(predecessors.items)),
        "outputs": (successors.start, merged.leader_names(successors.items)),
    }
    return frame(
        {
            "name": objects(merged.leader_names(roots)),
            "type": objects(KIND_NAMES).take(merged.clusters["kind"][roots]),
            "min": np.asarray(merged.clusters["first"][roots], np.int64),
            "max": np.asarray(merged.clusters["last"][roots], np.int64),
            **{
                column: objects([names[low:high] for low, high in pairwise(start.tolist())])
                for column, (start, names) in lists.items()
            },
        }
    )

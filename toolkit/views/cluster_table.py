"""The view of clusters that are merged by hand."""

from itertools import pairwise

import numpy as np
import pandas as pd

from toolkit.graph.column import objects
from toolkit.pipeline.clusters.merging import PREDECESSORS, SUCCESSORS
from toolkit.pipeline.shapes.hand_merging import KIND_NAMES, HandClusters
from toolkit.views.cells import frame


def clusters(found: HandClusters) -> pd.DataFrame:
    roots = found.roots(by="leader")
    members, predecessors, successors = (
        found.members(roots),
        *(found.neighbours(roots, side) for side in (PREDECESSORS, SUCCESSORS)),
    )
    lists = {
        "nodes": (members.start, list(found.names.of(members.items))),
        "inputs": (predecessors.start, found.leader_names(predecessors.items)),
        "outputs": (successors.start, found.leader_names(successors.items)),
    }
    return frame(
        {
            "name": objects(found.leader_names(roots)),
            "type": objects(KIND_NAMES).take(found.clusters["kind"][roots]),
            "min": np.asarray(found.clusters["first"][roots], np.int64),
            "max": np.asarray(found.clusters["last"][roots], np.int64),
            **{
                column: objects([names[low:high] for low, high in pairwise(start.tolist())])
                for column, (start, names) in lists.items()
            },
        }
    )

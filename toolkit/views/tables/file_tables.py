"""The table of the dumps in a folder."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from toolkit.formats.ge.dump_folder import Dump, best_of
from toolkit.graph.column import objects
from toolkit.views.cells import frame


def dumps(listed: Sequence[Dump]) -> pd.DataFrame:
    best = {best_of(list(of_graph)) for _, of_graph in groupby(listed, lambda dump: dump.graph)}
    return frame(
        {
            **{name: objects([getattr(dump, name) for dump in listed]) for name in ("graph", "stage", "format")},
            "counter": np.array([dump.counter for dump in listed], np.int64),
            "size_mb": np.array([dump.path.stat().st_size / 1e6 for dump in listed], np.float64),
            "best": np.array([dump in best for dump in listed], np.bool_),
            "path": objects([str(dump.path) for dump in listed]),
        }
    )

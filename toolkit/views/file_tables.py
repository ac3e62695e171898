"""Tables of what files hold."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from toolkit.formats.dump_folder import Dump, best_of
from toolkit.graph.column import objects
from toolkit.views.cells import frame


def dumps(found: Sequence[Dump]) -> pd.DataFrame:
    best = {best_of(list(of_graph)) for _, of_graph in groupby(found, lambda dump: dump.graph)}
    return frame(
        {
            **{name: objects([getattr(dump, name) for dump in found]) for name in ("graph", "stage", "format")},
            "counter": np.array([dump.counter for dump in found], np.int64),
            "size_mb": np.array([dump.path.stat().st_size / 1e6 for dump in found], np.float64),
            "best": np.array([dump in best for dump in found], np.bool_),
            "path": objects([str(dump.path) for dump in found]),
        }
    )

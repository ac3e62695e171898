"""The edits of a search, one row each."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from toolkit.analysis.optimize.by_module.edits import Kind
from toolkit.analysis.optimize.by_module.worth import Worth
from toolkit.graph.column import objects
from toolkit.views.cells import frame


def edit_table(edits: Iterable[Worth]) -> pd.DataFrame:
    ranked = list(edits)

    def texts(values: Iterable[Any]) -> Any:
        return objects(list(values))

    def numbers(values: Iterable[float]) -> Any:
        return np.fromiter(values, np.float64)

    lines = [each.wording.line for each in ranked]
    return frame(
        {
            "kind": texts(
                each.edit.subject if each.edit.kind == Kind.OPTION else each.edit.kind.value for each in ranked
            ),
            "module": texts(None if each.edit.kind == Kind.OPTION else each.edit.subject for each in ranked),
            "value": texts(each.edit.value for each in ranked),
            "gain_us": numbers(each.gain_us for each in ranked),
            "gain_low_us": numbers(each.gain_low_us for each in ranked),
            "gain_high_us": numbers(each.gain_high_us for each in ranked),
            "makespan_us": numbers(each.makespan_us for each in ranked),
            "speedup": numbers(each.speedup.mid for each in ranked),
            "speedup_low": numbers(each.speedup.low for each in ranked),
            "speedup_high": numbers(each.speedup.high for each in ranked),
            "operators": np.array([each.wording.operators for each in ranked], np.int64),
            "file": texts(line and line.file for line in lines),
            "line": pd.array([line and line.line for line in lines], "Int64"),
            "edit": texts(each.wording.title for each in ranked),
            "code": texts(each.wording.code for each in ranked),
            "options": texts(each.plan and dict(each.plan.given) for each in ranked),
        }
    )

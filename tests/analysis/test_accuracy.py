"""The shipped estimate against published measurements, and the fit that made it."""

import runpy

import numpy as np
import pandas as pd
import pytest

from benchmarks import fit, fit_data
from tests.shared import SHARED, needs_shared
from toolkit.analysis.costs.constants import FITTED

pytestmark = needs_shared
FOLDER = SHARED / "timing"


@pytest.fixture(scope="module")
def score():
    return runpy.run_path(str(FOLDER / "score.py"))


def test_whole_models_are_near_their_measured_latencies_on_each_chip(score):
    by_chip = score["score_latencies"](FOLDER / "latencies.csv")
    assert len(by_chip) >= 3
    for chip, figures in by_chip.items():
        assert figures["median"] <= 1.2 and figures["p90"] <= 1.45, (chip, figures)


def test_kernels_are_near_their_measured_times_on_each_chip(score):
    text = {"input_shapes": str, "output_shapes": str}
    table = score["estimated"](pd.read_csv(FOLDER / "kernels.csv.gz", keep_default_na=False, dtype=text))
    assert table["soc_version"].nunique() >= 4
    for chip, kernels in table.groupby("soc_version"):
        figures = score["kernel_figures"](kernels)
        assert figures["median"] <= 1.35 and 0.8 <= figures["total"] <= 1.25, (chip, figures)


def test_a_new_fit_would_change_the_estimates_little():
    """If this fails, the laws or the prepared graphs have changed: run benchmarks/fit.py and ship its constants."""
    data = fit_data.load(FOLDER)
    steps = fit.fit(data, np.ones(len(data.table), np.bool_), np.zeros(len(fit.PARAMETERS)))
    change = data.table.assign(error=np.abs(np.log(data.estimates(fit.constants_at(steps)) / data.estimates(FITTED))))
    assert change.groupby(["kind", "chip"])["error"].median().max() < 0.06

"""Fit the estimate's constants to published measurements: ``python -m benchmarks.fit FOLDER``.

It prints the errors of the shipped constants, those of a new fit, those of fits that each leave one source or network
out, and then the new constants for toolkit/analysis/costs/constants.py.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import fit_data
from benchmarks.fit_data import Measurements
from benchmarks.fit_prior import PRIOR, spread_of
from toolkit.analysis.costs.constants import FITTED, Constants
from toolkit.graph.arrays import Bools, Floats
from toolkit.progress import progress_bar

_NOISE = {"model": 0.1, "kernel": 0.4, "total": 0.1}
"""The usual log error of one measurement. Larger errors count less and less."""
_ROWS_PER_SOURCE = {"model": 3, "kernel": 30, "total": 1}
"""The rows of one source on one chip err alike, so together they count as this many at most."""
_SHARES = ("cube_use", "memory_use")
_MOST_ROUNDS = 40


class Parameter(NamedTuple):
    table: str
    """A field of Constants."""
    key: object
    name: str
    prior: float
    spread: float


def parameters() -> Iterator[Parameter]:
    for table, entries in PRIOR._asdict().items():
        for key, entry in entries.items():
            for name, value in entry._asdict().items():
                if value and (spread := spread_of(key, name)):
                    yield Parameter(table, key, name, value, spread)


PARAMETERS = list(parameters())


def constants_at(steps: Floats) -> Constants:
    """`steps` says how many of its spreads each parameter is from the prior, on a log scale."""
    tables = {table: dict(entries) for table, entries in PRIOR._asdict().items()}
    for parameter, step in zip(PARAMETERS, steps.tolist(), strict=True):
        value = parameter.prior * float(np.exp(step * parameter.spread))
        if parameter.name in _SHARES:
            value = min(value, 1.0)
        entries = tables[parameter.table]
        entries[parameter.key] = entries[parameter.key]._replace(**{parameter.name: value})
    return Constants(**tables)


def _weights(table: pd.DataFrame) -> Floats:
    """Within a source, a kernel counts half by number and half by its time."""
    time = (table["us"] * table["calls"]).where(table["kind"] == "kernel", 1.0)
    sources = time.groupby([table["kind"], table["chip"], table["source"]])
    count = sources.transform("size")
    share = (1 / count + time / sources.transform("sum")) / 2
    return (share * np.minimum(count, table["kind"].map(_ROWS_PER_SOURCE))).to_numpy()


def fit(data: Measurements, used: Bools, start: Floats) -> Floats:
    """Minimise a soft absolute loss on log(estimate / measured), plus the squared steps, by damped Gauss-Newton."""
    weights = _weights(data.table) * used
    noise = data.table["kind"].map(_NOISE).to_numpy()
    measured = data.table["us"].to_numpy()

    def errors(steps: Floats) -> Floats:
        return np.log(data.estimates(constants_at(steps)) / measured) / noise

    def loss(steps: Floats) -> float:
        return float(2 * weights @ np.hypot(1, errors(steps)) + steps @ steps)

    steps = start
    unit = np.eye(len(steps))
    for _ in range(_MOST_ROUNDS):
        now = errors(steps)
        slopes = np.array([(now - errors(steps - 0.01 * direction)) / 0.01 for direction in unit])
        weighted = slopes * weights / np.hypot(1, now)
        curvature = weighted @ slopes.T + unit
        gradient = weighted @ now + steps
        tries = [steps - np.linalg.solve(curvature + damping * unit, gradient) for damping in (0, 3, 30, 300, 3000)]
        best = min(tries, key=loss)
        if loss(best) > loss(steps) - 0.01:
            break
        steps = best
    return steps


def left_out(data: Measurements, start: Floats) -> Floats:
    """Estimate each source or network with constants that were fitted without it, on any chip."""
    estimates = np.empty(len(data.table))
    network = data.table["source"].str.replace(r"_(train_)?\d{3}[A-Z]\d?$", "", regex=True)
    with progress_bar("sources", network.nunique()) as bar:
        for name in network.unique():
            is_held = (network == name).to_numpy()
            estimates[is_held] = data.estimates(constants_at(fit(data, ~is_held, start)))[is_held]
            bar.update()
    return estimates


def scores(table: pd.DataFrame, estimates: Floats) -> pd.Series:
    """Per kind and chip: the median factor / its 90th percentile / the estimated over the measured total."""

    def figures(rows: pd.DataFrame) -> str:
        factor = np.maximum(rows["estimate"] / rows["us"], rows["us"] / rows["estimate"])
        total = (rows["estimate"] @ rows["calls"]) / (rows["us"] @ rows["calls"])
        return f"{factor.median():.2f} / {factor.quantile(0.9):.2f} / {total:.2f}"

    scored = table.assign(estimate=estimates).query("kind != 'total'")
    return scored.groupby(["kind", "chip"])[["estimate", "us", "calls"]].apply(figures)


def print_constants(constants: Constants) -> None:
    for entries in constants:
        rows = {getattr(key, "name", key): entry._asdict() for key, entry in entries.items()}
        print(f"\n{pd.DataFrame.from_dict(rows, orient='index').to_string(float_format='{:.3g}'.format)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds kernels.csv.gz, latencies.csv, graphs/ and score.py")
    parser.add_argument("--exported", type=Path, help="a folder with NAME.onnx for networks that graphs/ lacks")
    arguments = parser.parse_args()
    data = fit_data.load(arguments.folder, arguments.exported)
    steps = fit(data, np.ones(len(data.table), np.bool_), np.zeros(len(PARAMETERS)))
    columns = {
        "rows": data.table.query("kind != 'total'").groupby(["kind", "chip"]).size(),
        "shipped": scores(data.table, data.estimates(FITTED)),
        "new fit": scores(data.table, data.estimates(constants_at(steps))),
        "left out": scores(data.table, left_out(data, steps)),
    }
    print(pd.DataFrame(columns).to_string())
    print_constants(constants_at(steps))


if __name__ == "__main__":
    main()

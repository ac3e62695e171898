"""Published measurements, as the kernels whose times add up to each of them."""

import runpy
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import toolkit as tk
from toolkit.analysis.costs.constants import Constants, generation
from toolkit.analysis.costs.estimate import estimate
from toolkit.analysis.costs.kernels import Kernels
from toolkit.analysis.costs.node_costs import cost_model
from toolkit.graph.arrays import Bools, Floats, Ints, filled, ints
from toolkit.graph.chips import CHIPS


class Terms(NamedTuple):
    """Distinct kernels on one chip. Each adds its time, `calls` times, to one measurement."""

    chip: str
    kernels: Kernels
    cores: Ints
    is_dynamic: Bools
    calls: Floats
    measurement: Ints


class Measurements(NamedTuple):
    table: pd.DataFrame
    """`kind`, `chip`, `source`, `us` and `calls` of each kernel, each profile's total and each model."""
    terms: list[Terms]

    def estimates(self, constants: Constants) -> Floats:
        """A model's kernels run one after the other, as they do on GE's default streams."""
        total = np.zeros(len(self.table))
        is_model = self.table["kind"].to_numpy() == "model"
        for terms in self.terms:
            chip = CHIPS[terms.chip]
            us = estimate(terms.kernels, terms.cores, terms.is_dynamic, chip, constants).us
            total += np.bincount(terms.measurement, us * terms.calls, len(total))
            total[terms.measurement[is_model[terms.measurement]]] += constants.rates[generation(chip)].call_us
        return total


class _Measured(NamedTuple):
    kind: str
    source: str
    us: float
    calls: float
    terms: Terms


def _terms(plan: tk.Plan, nodes: Ints, calls: Floats) -> Terms:
    chip = plan.options.chip
    model = cost_model(plan.schedule, tk.Device.of(chip))
    is_dynamic = plan.schedule.is_dynamic[nodes]
    return Terms(chip, model.kernels.take(nodes), model.cores[nodes], is_dynamic, calls, filled(len(nodes)))


def _kernels(folder: Path) -> Iterator[_Measured]:
    graph_of = runpy.run_path(str(folder / "score.py"))["graph_of"]
    text = {"input_shapes": str, "output_shapes": str}
    table = pd.read_csv(folder / "kernels.csv.gz", keep_default_na=False, dtype=text)
    for (source, chip), own in table.groupby(["source", "soc_version"]):
        plan = tk.plan(graph_of(own), chip=chip)
        nodes = ints([plan.schedule.names.find(f"k{row}") for row in own.index])
        for node, us, calls in zip(nodes, own["duration_us"], own["calls"], strict=True):
            yield _Measured("kernel", source, us, calls, _terms(plan, ints([node]), np.ones(1)))
        total_us = own["duration_us"] @ own["calls"]
        yield _Measured("total", source, total_us, 1, _terms(plan, nodes, own["calls"].to_numpy(np.float64)))


def _models(folder: Path, exported: Path) -> Iterator[_Measured]:
    for row in pd.read_csv(folder / "latencies.csv", keep_default_na=False).itertuples():
        path = folder / row.graph if row.graph.startswith("graphs/") else exported / f"{row.model}.onnx"
        if not path.exists():
            continue
        graph = tk.load(path, input_shapes={"N": row.batch} if row.input_shapes else None)
        plan = tk.plan(graph, chip=row.soc_version)
        kind = cost_model(plan.schedule, tk.Device.of(row.soc_version)).kernels.kind
        _, nodes, calls = np.unique(kind, return_index=True, return_counts=True)
        yield _Measured("model", row.model, row.latency_us, 1, _terms(plan, ints(nodes), calls.astype(np.float64)))


def _joined(terms: list[Terms]) -> Terms:
    chips, kernels, *columns = zip(*terms, strict=True)
    all_kernels = Kernels._make(map(np.concatenate, zip(*kernels, strict=True)))
    return Terms(chips[0], all_kernels, *map(np.concatenate, columns))


def load(folder: Path, exported: Path | None = None) -> Measurements:
    """Read kernels.csv.gz and latencies.csv. `exported` holds, as NAME.onnx, networks that the folder lacks."""
    table = []
    by_chip: dict[str, list[Terms]] = {}
    for number, (kind, source, us, calls, terms) in enumerate(
        [*_kernels(folder), *_models(folder, exported or folder)]
    ):
        table.append((kind, terms.chip, source, us, calls))
        by_chip.setdefault(terms.chip, []).append(terms._replace(measurement=filled(len(terms.cores), number)))
    columns = ["kind", "chip", "source", "us", "calls"]
    return Measurements(pd.DataFrame(table, columns=columns), list(map(_joined, by_chip.values())))

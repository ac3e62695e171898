"""What each command does: one public call, and its result as text, JSON or CSV."""

import json
import os
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from toolkit.api import samples
from toolkit.api.graph import Graph
from toolkit.api.loading import load, load_profile
from toolkit.api.plan import Plan, given_options, recorded
from toolkit.api.plan import plan as predict
from toolkit.errors import OptionError
from toolkit.files import refuse_inputs
from toolkit.formats.label_table import guarded
from toolkit.options import DECLARATIONS, values
from toolkit.pipeline.intake import is_assigned
from toolkit.ui import cli

_SAMPLE = "sample:"


def _pair(flag: str, text: str, form: str) -> tuple[str, str]:
    key, equals, value = text.rpartition("=")
    if not equals or not key:
        raise OptionError(f"--{flag} {text!r}: write {form}.")
    return key, value


def _labels(texts: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for text in texts:
        if "=" not in text or Path(text).suffix == ".csv":
            found |= given_options(None, {"labels": text})["labels"]
        else:
            found |= [_pair("labels", text, "PATTERN=LABEL")]
    return found


def _options(arguments: Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in DECLARATIONS if name in arguments}
    for name, text in given.items():
        kind = DECLARATIONS[name].kind
        if isinstance(kind, values.Labels):
            given[name] = _labels(text)
        elif isinstance(kind, values.Placements):
            given[name] = dict(_pair(name, each, "PATTERN=ENGINE") for each in text)
        elif isinstance(kind, values.EngineList):
            given[name] = text.replace(",", "|")
        elif isinstance(kind, values.Number) and text.removeprefix("-").isdecimal():
            given[name] = int(text)
    return given_options(None, given)


def _reading(arguments: Namespace) -> dict[str, Any]:
    form, shapes = "NAME=1,3,224,224", {}
    for name, sizes in (_pair("input-shape", text, form) for text in arguments.input_shape or ()):
        try:
            shapes[name] = [int(size) for size in sizes.split(",") if size]
        except ValueError:
            raise OptionError(f"--input-shape {name}={sizes}: write {form}.") from None
    found = {"encoding": arguments.encoding, "graph": arguments.graph, "stage": arguments.stage, "input_shapes": shapes}
    return {name: value for name, value in found.items() if value}


def _path(file: str) -> Path:
    return samples.path(file.removeprefix(_SAMPLE)) if file.startswith(_SAMPLE) else Path(file)


def _graph(arguments: Namespace, file: str | None = None) -> Graph:
    return load(_path(file or arguments.file), **_reading(arguments))


def _costs(arguments: Namespace) -> Any:
    return load_profile(arguments.costs, encoding=arguments.encoding) if arguments.costs else None


def _output(arguments: Namespace) -> Path:
    """Return the output's path, if it is none of the files that the flags name."""
    named = [arguments.file, arguments.costs, *getattr(arguments, "labels", ())]
    named += [getattr(arguments, name, None) for name in ("baseline", "mode_profile")]
    refuse_inputs(arguments.output, [Path(file) for file in named if file])
    return arguments.output


def _as_built(graph: Graph) -> Plan:
    return recorded(graph) if is_assigned(graph.data) else predict(graph)


def _chosen_plan(arguments: Namespace, file: str | None = None, predicts: bool = False) -> Plan:
    options = _options(arguments)
    if getattr(arguments, "recorded", False):
        if options:
            raise OptionError(
                f"--recorded reads what GE did, so --{next(iter(options)).replace('_', '-')} cannot apply."
            )
        return recorded(_graph(arguments, file))
    graph = _graph(arguments, file)
    return (
        predict(graph, **options) if options or predicts or getattr(arguments, "predicted", False) else _as_built(graph)
    )


def _records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records", default_handler=str))


def _print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False, default=str))


def _print_table(table: pd.DataFrame, arguments: Namespace, if_empty: str = "(no rows)") -> None:
    if arguments.json:
        print(table.to_json(orient="records", force_ascii=False, default_handler=str))
    elif arguments.csv:
        texts = {
            str(name): table[name].map(_csv_cell) for name in table if pd.api.types.is_string_dtype(table[name].dtype)
        }
        print(table.assign(**texts).to_csv(index=False, lineterminator="\n"), end="")
    else:
        print(_aligned(table) if len(table) else if_empty)


def _csv_cell(value: Any) -> Any:
    return (
        guarded(value) if isinstance(value, str) else " ".join(map(str, value)) if isinstance(value, tuple) else value
    )


def _aligned(table: pd.DataFrame) -> str:
    """pandas takes seconds for this on a large table, and shortens long names."""
    columns = []
    for name in table:
        cells = [str(name), *map(str, table[name].astype(object).where(table[name].notna(), "-"))]
        width = max(map(len, cells))
        columns.append([cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _print_result(result: Any, facts: Mapping[str, Any], views: tuple[str, ...], arguments: Namespace) -> None:
    if arguments.view or arguments.csv:
        _print_table(getattr(result, arguments.view or views[0]), arguments)
    elif arguments.json:
        _print_json({**facts, **{view: _records(getattr(result, view)) for view in views}})
    else:
        print(result)


def plan(arguments: Namespace) -> int:
    found = _chosen_plan(arguments, predicts=True)
    run = found.simulate(_costs(arguments)) if arguments.costs else None
    facts = {"summary": {name: value for name, value in asdict(found.summary()).items() if name != "lines"}}
    if run is not None:
        facts["simulated"] = {"makespan_us": run.makespan_us, "lower_bound_us": run.lower_bound_us}
    _print_result(found, facts, tuple(view for view in cli.VIEWS if hasattr(found, view)), arguments)
    if run is not None and not (arguments.view or arguments.json or arguments.csv):
        print(run)
    return 0


def verify(arguments: Namespace) -> int:
    found = _chosen_plan(arguments)
    findings = found.verify()
    _print_table(findings, arguments, f"{found.summary().title}: no findings.")
    return cli.FOUND_FAULTS if len(findings) else 0


def compare(arguments: Namespace) -> int:
    from toolkit.api import comparing

    before = _as_built(_graph(arguments))
    after = _chosen_plan(arguments, arguments.other) if arguments.other else before.replan(**_options(arguments))
    found = comparing.compare(before, after, _costs(arguments))
    facts = {"same": found.same, "simulated_change_us": found.change_us} if arguments.json else {}
    _print_result(found, facts, cli.DIFFERENCES, arguments)
    return 0


def optimize(arguments: Namespace) -> int:
    from toolkit.api import optimizing

    output = _output(arguments) if arguments.output else None
    budget = {"seconds": arguments.seconds} if arguments.trials is None else {"trials": arguments.trials}
    start = _chosen_plan(arguments, predicts=True)
    best = optimizing.optimize(
        start, _costs(arguments), max_streams=arguments.max_streams, seed=arguments.seed, **budget
    )
    exported = best.export(output) if output else None
    if arguments.json:
        _print_json({"report": _records(best.report.table), "labels": best.options.labels})
    elif arguments.csv:
        _print_table(best.report.table, arguments)
    else:
        print(best.report, exported or "Pass -o labels.py, or .csv, .air or .cc, to hand this plan to GE.", sep="\n")
    return 0


def report(arguments: Namespace) -> int:
    from toolkit.api import comparing
    from toolkit.ui.report import report as write_report

    output, found, costs = _output(arguments), _chosen_plan(arguments), _costs(arguments)
    baseline = _as_built(_graph(arguments, arguments.baseline)) if arguments.baseline else None
    print(write_report(comparing.compare(baseline, found, costs) if baseline else found, output, costs))
    return 0


def lab(arguments: Namespace) -> int:
    from toolkit.ui.lab import explorer_notebook, open_lab

    graph = _path(arguments.file) if arguments.file else None
    for path in (graph, arguments.costs):
        if path and not os.path.exists(path):  # noqa: PTH110 (pathlib raises on a name that is too long)
            raise OptionError(f"{path}: no such file or folder.")
    notebook = explorer_notebook(graph, arguments.costs, _reading(arguments), _options(arguments))
    return open_lab(notebook, arguments.passed_on)

"""Which files an export replaces."""

import pytest

import toolkit as tk
from tests.optimize.helpers import DIAMOND_US, diamond
from toolkit.export.routes import check_export

WRITERS = {
    "x.py": tk.Plan.export,
    "x.cc": tk.Plan.export,
    "x.air": tk.Plan.export,
    "x.csv": tk.Plan.export,
    "costs.csv": tk.Plan.export_costs,
}


@pytest.mark.parametrize("content", [b"import torch\n", b"name,label\nc,side\n", b"\x1f\x8b\xff\0"])
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_no_export_wrote_is_only_replaced_on_request(name, content, tmp_path):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(tk.FormatError, match="replace=True"):
        WRITERS[name](diamond(), path)
    assert path.read_bytes() == content
    WRITERS[name](diamond(), path, replace=True)
    assert path.read_bytes() != content


@pytest.mark.parametrize("name", WRITERS)
def test_an_earlier_export_is_written_again(name, tmp_path):
    contents = set()
    for us in (10, 20, 30):
        plan = diamond().replan(labels={"c": "side", "b": f"名{us}"})
        contents.add(WRITERS[name](plan, tmp_path / name, {"b": us}).path.read_bytes())
    assert len(contents) == 3


def test_an_earlier_table_is_no_input_for_holding_the_same_labels(tmp_path):
    diamond().replan(labels={"c": "side"}).export(tmp_path / "labels.csv")
    assert diamond().replan(labels={"c": "side", "b": "other"}).export(tmp_path / "labels.csv").nodes == 2


def test_a_table_that_was_just_read_back_can_be_exported_unchanged(tmp_path):
    first = diamond().replan(labels={"c": "side"}).export(tmp_path / "labels.csv")
    assert diamond().replan(labels=first.path).export(first.path) == first


@pytest.mark.parametrize("write", [tk.Plan.export, tk.Plan.export_costs])
def test_no_input_is_replaced_even_on_request(write, tmp_path):
    table = diamond().replan(labels={"c": "side"}).export(tmp_path / "labels.csv").path
    table.write_text(table.read_text() + '"a*","edited"\n')
    profile, mode, passed = (diamond().export_costs(tmp_path / f"{name}.csv", DIAMOND_US).path for name in "abc")
    source, weights = tmp_path / "graph.csv", tmp_path / "weights.csv"
    weights.write_bytes(b"\1\2")
    graph = diamond(data={"type": "FileConstant", "attrs": {"location": weights.name}}).graph
    plan = tk.plan(graph.save(source), labels=table, multi_stream_mode="LoadBalance:2", mode_profile=mode)
    best = tk.optimize(plan, profile, trials=20)
    inputs = [table, mode, passed, source, weights]
    for each, path in [*((plan, path) for path in inputs), *((best, path) for path in (*inputs, profile))]:
        content = path.read_bytes()
        with pytest.raises(tk.FormatError, match="never overwritten"):
            write(each, path, passed, replace=True)
        assert path.read_bytes() == content
    with pytest.raises(tk.FormatError, match="never overwritten"):
        plan.graph.save(weights)


@pytest.mark.parametrize(
    ("sample", "file", "advice"),
    [
        ("inception", "x.air", "PreRunBegin"),
        ("unet_build", "x.air", r"\.py"),
        ("inception", "x.json", r"\.csv"),
        ("inception", "no_folder/x.py", "cannot be written"),
    ],
)
def test_a_route_that_cannot_work_is_refused_before_a_search(sample, file, advice, tmp_path):
    plan = tk.plan(tk.samples.load(sample))
    with pytest.raises(tk.ToolkitError, match=advice):
        check_export(plan.schedule, tmp_path / file)
    with pytest.raises(tk.ToolkitError, match=advice):
        tk.optimize(plan, trials=20).export(tmp_path / file)
    assert not list(tmp_path.iterdir())

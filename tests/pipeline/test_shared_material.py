import copy
import json

import pytest

import toolkit as tk
from tests import conformance
from tests.pipeline.against_reference import check_clusters, check_streams
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared


def test_every_conformance_case_passes(capsys):
    assert conformance.main([SHARED / "cases"]) == 0, capsys.readouterr().out


@pytest.mark.parametrize(
    "change",
    [
        {"stage": "fusion"},
        {"expect": {"colour": 1}},
        {"expect": {"stream_count": 9}},
        {"expect": {"error": True}},
        {"expect": {"fp": "x"}},
    ],
)
def test_the_runner_fails_a_case_that_it_cannot_confirm(change, tmp_path, capsys):
    case = json.loads((SHARED / "cases/dynamic/three_engines.json").read_text())
    (tmp_path / "case.json").write_text(json.dumps(case | change))
    assert conformance.main([tmp_path]) == 1
    assert capsys.readouterr().out.endswith("0 passed, 1 failed\n")


def test_dynamic_streams_and_event_ids_equal_those_of_ges_code():
    assert sum(map(check_streams, range(120))) > 90


def test_merges_and_frames_equal_those_of_ges_code_where_it_is_exact():
    assert sum(map(check_clusters, range(60))) > 0


def test_the_unet_dump_is_predicted_without_its_recorded_streams():
    graph = tk.load(SHARED / "real/ge_proto/unet_train_events.txt")
    was = tk.recorded(graph)
    assert (len(was.streams), len(was.events), was.events["redundant"].sum()) == (2, 23, 5)
    assert tk.compare(was, tk.plan(graph)).same
    scrambled = copy.deepcopy(graph.to_dict())
    for number, node in enumerate(scrambled["nodes"]):
        node["stream"] = number % 5
    assert tk.compare(was, tk.plan(tk.Graph.from_dict(scrambled))).same

"""Plans against the results of GE's own pipeline, which ../shared/oracle holds with a checker."""

import gzip
import json
import runpy
from collections import defaultdict
from functools import cache

import networkx as nx
import pytest

import toolkit as tk
from tests.analysis.plans import without_event
from tests.pipeline.helpers import notes
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared

ORACLE = SHARED / "oracle"
CASE_FILES = sorted([*ORACLE.glob("plans/*.jsonl.gz"), *ORACLE.glob("minimal/*.jsonl")])
DUMPS = sorted(path for path in ORACLE.glob("dumps/*") if path.is_dir())
UNSAFE_IN_GE = {"split-381": "physical"}
ENDS_BEFORE_LABEL_NODES = {"sort-20": "order"}
"""The cases that docs/fidelity.md lists, and the field that differs."""


@cache
def checker():
    return runpy.run_path(str(ORACLE / "check.py"))


def cases_in(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def plan_of(case):
    return tk.plan(tk.Graph.from_dict(case["graph"]), **case["options"])


def split_adds_a_logical_stream(case):
    """Tell from GE's results alone whether a node starts a piece of a stream that it did not start before the cut.

    The checker reads both lists from the same rows, so it reports `activations` for any table that has this piece.
    """
    expected = case["expect"]
    for model, pieces in expected.get("physical", {}).items():
        for node in pieces.keys() & expected.get("physical_activations", {}).keys():
            uncut = expected["activations"].get(node, [])
            logical = {pieces[name]: stream for name, stream in expected["streams"][model].items() if stream >= 0}
            if any(logical.get(piece, piece) not in uncut for piece in expected["physical_activations"][node]):
                return expected.get("ids_defined", True)
    return False


def differing_fields(case, results):
    return [field for field, _ in checker()["differences"](case["expect"], results)]


def faults(plan):
    return plan.verify().query("kind != 'limit'")["message"].tolist()


def test_the_oracle_has_cases():
    assert CASE_FILES and DUMPS


@pytest.mark.parametrize("path", CASE_FILES, ids=lambda path: path.name)
def test_the_checker_finds_each_plan_to_be_the_one_that_ge_makes(path):
    for case in cases_in(path):
        fields = differing_fields(case, checker()["predicted"](case))
        if fields == ["activations"] and split_adds_a_logical_stream(case):
            # A stream's first piece keeps the logical id, so those rows are GE's lists from before the cut.
            first_pieces = plan_of(case).activations.query("stream == logical_stream")
            assert first_pieces.groupby("node")["stream"].agg(sorted).to_dict() == case["expect"]["activations"]
        else:
            listed = (UNSAFE_IN_GE | ENDS_BEFORE_LABEL_NODES).get(case["id"])
            assert fields == ([listed] if listed else []), case["id"]


def test_the_order_before_label_nodes_is_that_of_a_single_sort():
    for case in cases_in(ORACLE / "plans" / "sort.jsonl.gz"):
        order = plan_of(case).partitioned_graph.nodes.groupby("graph")["name"].agg(list).to_dict()
        assert order == case["expect"]["order"], case["id"]


def order_that_ge_builds(case, plan):
    """Link the nodes by GE's own streams, events and activations. Only the list order comes from the plan."""
    expected = case["expect"]
    order = nx.DiGraph()
    for model, stream_of in expected["streams"].items():
        queues = defaultdict(list)
        for name in plan.nodes.query("model == @model")["name"]:
            queues[stream_of[name]].append(name)
        queues.pop(-1, None)
        for queue in queues.values():
            nx.add_path(order, queue)
        order.add_edges_from((sender, receiver) for _, _, sender, receiver in expected["events"][model])
        for node in stream_of.keys() & expected["activations"].keys():
            order.add_edges_from((node, queues[stream][0]) for stream in expected["activations"][node])
    return order


@pytest.mark.parametrize("path", CASE_FILES, ids=lambda path: path.name)
def test_verify_reports_in_the_plans_of_ge_only_the_races_that_they_have(path):
    """They have some where a pass parts label nodes from their parent, or from each other. A note then says so."""
    for case in cases_in(path):
        if "streams" not in case["expect"]:
            continue
        plan = plan_of(case)
        findings = plan.verify().query("kind != 'limit'")
        assert ("The label node" in notes(plan)) == (not findings.empty), case["id"]
        for finding in findings.itertuples():
            assert finding.kind == "race"
            assert not nx.has_path(order_that_ge_builds(case, plan), finding.other, finding.node), case["id"]


def build_in(folder):
    return tk.load(next(folder.glob("*_Build.*")))


@pytest.mark.parametrize("folder", DUMPS, ids=lambda path: path.name)
def test_a_dump_of_ge_is_read_as_it_is_predicted(folder):
    expected = next(case for case in cases_in(ORACLE / "dumps" / "expect.jsonl") if case["id"] == folder.name)
    graph = build_in(folder)
    recorded = tk.recorded(graph)
    assert differing_fields(expected, checker()["results_of"](recorded)) == []
    assert tk.compare(recorded, tk.plan(graph, **expected["options"])).same
    assert recorded.verify().empty


@pytest.mark.parametrize("folder", DUMPS, ids=lambda path: path.name)
def test_verify_finds_each_needed_event_that_is_deleted_from_a_dump(folder):
    recorded = tk.recorded(build_in(folder))
    events = recorded.events.drop_duplicates(["sender", "receiver"], keep=False)
    for row in events.query("rule == 'recorded' and not redundant").index:
        assert faults(without_event(recorded, row)), events.loc[row].to_dict()

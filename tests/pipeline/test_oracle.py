"""Plans against the results of GE's own pipeline, which ../shared/oracle holds with a checker."""

import gzip
import json
import runpy
from functools import cache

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
"""The cases that docs/fidelity.md lists, and the first field that differs."""


@cache
def checker():
    return runpy.run_path(str(ORACLE / "check.py"))


def cases_in(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def plan_of(case):
    return tk.plan(tk.Graph.from_dict(case["graph"]), **case["options"])


def results_of(plan):
    """GE's `activations` are from before splitting: the rows for first pieces, which keep their logical ids."""
    results = checker()["results_of"](plan)
    first_pieces = plan.activations.query("stream == logical_stream")
    results["activations"] = first_pieces.groupby("node")["stream"].agg(set).to_dict()
    return results


def first_difference(case):
    try:
        plan = plan_of(case)
    except tk.ToolkitError as error:
        results = {"refused": str(error)}
    else:
        results = results_of(plan)
        if "graphs" in case["expect"]:
            results["graphs"] = checker()["graphs_of"](plan.partitioned_graph.to_dict())
        if case["stage"] == "sort":  # these cases end before GE adds label nodes and sorts again
            results["order"] = plan.partitioned_graph.nodes.groupby("graph")["name"].agg(list).to_dict()
    return next(checker()["differences"](case["expect"], results), None)


def faults(plan):
    return plan.verify().query("kind != 'limit'")["message"].tolist()


def test_the_oracle_has_cases():
    assert CASE_FILES and DUMPS


@pytest.mark.parametrize("path", CASE_FILES, ids=lambda path: path.name)
def test_each_plan_is_the_one_that_ge_makes(path):
    for case in cases_in(path):
        difference = first_difference(case)
        assert (difference and difference[0]) == UNSAFE_IN_GE.get(case["id"]), (case["id"], difference)


@pytest.mark.parametrize("path", CASE_FILES, ids=lambda path: path.name)
def test_verify_is_silent_on_the_plans_that_ge_makes(path):
    """GE's own plan does have races where a pass has moved a label node. The plan's notes then say so."""
    for case in cases_in(path):
        if "streams" in case["expect"]:
            plan = plan_of(case)
            assert not faults(plan) or "is not on the stream of its parent" in notes(plan), case["id"]


def build_in(folder):
    return tk.load(next(folder.glob("*_Build.*")))


@pytest.mark.parametrize("folder", DUMPS, ids=lambda path: path.name)
def test_a_dump_of_ge_is_read_as_it_is_predicted(folder):
    expected = next(case for case in cases_in(ORACLE / "dumps" / "expect.jsonl") if case["id"] == folder.name)
    graph = build_in(folder)
    recorded = tk.recorded(graph)
    assert next(checker()["differences"](expected["expect"], results_of(recorded)), None) is None
    assert tk.compare(recorded, tk.plan(graph, **expected["options"])).same
    assert recorded.verify().empty


@pytest.mark.parametrize("folder", DUMPS, ids=lambda path: path.name)
def test_verify_finds_each_needed_event_that_is_deleted_from_a_dump(folder):
    recorded = tk.recorded(build_in(folder))
    events = recorded.events.drop_duplicates(["sender", "receiver"], keep=False)
    for row in events.query("rule == 'recorded' and not redundant").index:
        assert faults(without_event(recorded, row)), events.loc[row].to_dict()

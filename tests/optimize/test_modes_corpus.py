"""The three modes against the groupings that GE's own code made."""

import json

import pytest

import toolkit as tk
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared
CORPUS = SHARED / "corpus"


def assert_same_streams(graph, mode, assignment):
    nodes = tk.plan(graph, multi_stream_mode=mode).nodes.dropna(subset="stream")
    assert dict(zip(nodes.name, nodes.stream, strict=True)) == assignment, (graph.name, mode)


@pytest.mark.parametrize("name", sorted(path.name for path in CORPUS.glob("graphs/*.json")))
def test_corpus_graphs(name):
    graph = tk.load(CORPUS / "graphs" / name)
    for mode, record in json.loads((CORPUS / "ge_modes.json").read_text())[name].items():
        assert_same_streams(graph, mode, record["assignment"])


def test_small_random_graphs():
    for record in map(json.loads, (CORPUS / "ge_modes_small.jsonl").read_text().splitlines()):
        graph = tk.Graph.from_dict(record["graph"])
        for mode, assignment in record["assignments"].items():
            assert_same_streams(graph, mode, assignment)

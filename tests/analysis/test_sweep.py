from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pandas as pd
import pytest

import toolkit as tk
from tests.graphs import graph_of

GRID = {"single_stream": [False, True], "multi_stream_mode": [None, "LoadBalance:4"]}


def swept(executor=None):
    graphs = [tk.samples.load("inception"), tk.samples.path("unet_build")]
    return tk.sweep(graphs, GRID, executor, costs={"inception": tk.samples.profile("inception")})


def test_one_row_per_graph_and_combination_with_refusals_as_rows():
    table = swept()
    assert table["graph"].tolist() == ["inception"] * 4 + ["synthetic_unet"] * 4
    assert table["error"].notna().tolist()[:4] == [False, False, False, True]
    assert table["estimated_share"][[0, 4]].tolist() == [0, 1] and pd.isna(table["streams"][3])
    plan = tk.plan(tk.samples.load("inception"), multi_stream_mode="LoadBalance:4")
    assert table["makespan_us"][1] == plan.simulate(tk.samples.profile("inception")).makespan_us
    assert table["events"][1] == len(plan.events)


def test_a_plan_gives_its_options_and_keywords_add_to_them():
    plan = tk.plan(graph_of("a>b"), labels={"b": "side"})
    assert tk.sweep(plan, {"training": [False, True]}, sync="notify")["notifies"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"hcom_paralel": [True]}, "Did you mean 'hcom_parallel'"),
        ({"sync": "notify"}, "list of values"),
        ({"sync": []}, "list of values"),
        (["sync"], "lists of values"),
        ({"static_min_ops": range(10**12)}, "the limit"),
    ],
)
def test_a_bad_grid_is_refused_at_once(grid, message):
    with pytest.raises(tk.OptionError, match=message):
        tk.sweep(graph_of("a"), grid)


def test_a_foreign_profile_stops_the_sweep():
    with pytest.raises(tk.ProfileError):
        tk.sweep(graph_of("a"), GRID, costs=tk.samples.profile("inception"))


def test_threads_and_processes_give_the_same_table():
    for pool in (ThreadPoolExecutor(4), ProcessPoolExecutor(2, get_context("spawn"))):
        with pool:
            pd.testing.assert_frame_equal(swept(pool), swept())


def test_a_local_dask_cluster_gives_the_same_table():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        pd.testing.assert_frame_equal(swept(client.get_executor()), swept())

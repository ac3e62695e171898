import copy
import dataclasses
import pickle
import random
import shlex

import numpy as np
import pytest

import toolkit as tk
from tests.graphs import graph_of
from tests.pipeline.random_graphs import random_options
from toolkit.options import DECLARATIONS


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"ac_paralel": True}, "Did you mean 'ac_parallel'"),
        ({"ge.hcomParallel": "1"}, "called 'hcom_parallel'"),
        ({"ac_parallel": "false"}, "True or False"),
        ({"ac_parallel": 2}, "True or False"),
        ({"static_min_ops": -2}, "from -1 up"),
        ({"static_min_ops": 1.5}, "whole number"),
        ({"topo_sort": "random"}, "'bfs', 'dfs'"),
        ({"multi_stream_mode": "LoadBalance:65"}, "from 1 to 64"),
        ({"multi_stream_mode": "loadbalance:2"}, "LoadBalance:N"),
        ({"max_parallel": {"AIcoreEngine": 0}}, "from 1 up"),
        ({"max_parallel": "a:1,a:2"}, "twice"),
        ({"engines": {"a": "AICoreEngine"}}, "Did you mean 'AIcoreEngine'"),
        ({"labels": ["a"]}, "a dict"),
        ({"labels": {"a": 1}}, "strings as labels"),
        ({"mode_profile": "costs.CSV"}, "does not end in .csv. plan.export_costs"),
        ({"chip": "A100"}, "Ascend910B"),
        ({"stream_passes": ["name"]}, "functions"),
    ],
)
def test_a_bad_option_names_itself_and_the_remedy(given, message):
    with pytest.raises(tk.OptionError, match=message):
        tk.Options(**given)


def test_other_spellings_give_the_same_options():
    spelt = tk.Options(topo_sort="StableRDFS", chip="910B3", hcom_parallel=np.True_, max_parallel="AIcoreEngine: 2")
    assert spelt == tk.Options(topo_sort=3, chip="Ascend910B3", hcom_parallel=True, max_parallel={"AiCore": 2})


def test_options_survive_the_trip_through_ges_keys():
    for seed in range(100):
        drawn = random_options(random.Random(seed))
        switches = {name: value for name, value in drawn.items() if DECLARATIONS[name].key or DECLARATIONS[name].env}
        options = tk.Options(**switches | ({"fp_point": "a b"} if seed % 2 else {}))
        assert tk.Options.from_ge(options.to_ge()) == options


def test_each_boolean_has_ges_own_spelling():
    assert tk.Options(single_stream=True, ac_parallel=True, dynamic_multi_stream=True, runtime_v2=False).to_ge() == {
        "ge.enableSingleStream": "true",
        "ac_parallel_enable": "1",
        "ENABLE_DYNAMIC_SHAPE_MULTI_STREAM": "1",
        "ENABLE_RUNTIME_V2": "0",
    }
    with pytest.raises(tk.OptionError, match=r"ge\.hcomParallel"):
        tk.Options.from_ge({"ge.hcomParallel": "true"})


def test_the_command_is_safe_to_paste():
    name = "a'; rm x\n$(b)"
    command = tk.Options(profiling=True, fp_point=name, topo_sort="bfs", hcom_parallel=True).command()
    words = shlex.split(command, comments=True)
    assert words[-3:] == ["atc", "--soc_version=Ascend910B1", "--topo_sorting_mode=0"]
    assert tk.Options.from_ge(dict(word.split("=", 1) for word in words[1:4:2])).fp_point == name


def test_options_are_frozen_hashable_and_pickle():
    labels = {"a": "s"}
    options = tk.Options(labels=labels)
    labels["b"] = "t"
    loaded = pickle.loads(pickle.dumps(options))
    assert (loaded, hash(loaded), loaded.given) == (options, hash(options), {"labels": {"a": "s"}})
    with pytest.raises(TypeError):
        options.labels["c"] = "u"


def test_from_ge_takes_python_booleans():
    options = tk.Options.from_ge({"ENABLE_DYNAMIC_SHAPE_MULTI_STREAM": True, "ge.enableSingleStream": True})
    assert options == tk.Options(dynamic_multi_stream=True, single_stream=True)
    with pytest.raises(tk.OptionError, match="takes a dict"):
        tk.Options.from_ge("ge.hcomParallel=1")


def test_a_list_in_place_of_a_dict_is_refused():
    with pytest.raises(tk.OptionError, match="from_ge takes a dict"):
        tk.Options.from_ge(["ge.hcomParallel=1"])
    with pytest.raises(tk.OptionError, match="types must be a dict"):
        tk.Clusters(tk.samples.load("training"), types=["unknown"])


@pytest.mark.parametrize(
    "options",
    [
        dataclasses.replace(tk.Options(), hcom_parallel=True),
        dataclasses.replace(tk.Options(hcom_parallel=False), hcom_parallel=1),
        dataclasses.replace(dataclasses.replace(tk.Options(hcom_parallel=True))),
        copy.copy(tk.Options(hcom_parallel=True)),
        copy.deepcopy(dataclasses.replace(tk.Options(), hcom_parallel=True)),
        pickle.loads(pickle.dumps(dataclasses.replace(tk.Options(), hcom_parallel=True))),
    ],
)
def test_equal_options_plan_alike_however_they_were_made(options):
    graph, plain = graph_of("a>update", update={"type": "ApplyMomentum"}), tk.Options(hcom_parallel=True)
    assert (options, hash(options), options.given) == (plain, hash(plain), {"hcom_parallel": True})
    assert tk.plan(graph, options).settings.equals(tk.plan(graph, plain).settings)
    assert tk.plan(graph, options).options.training


def test_replace_can_pass_a_default_and_checks_its_changes():
    assert dataclasses.replace(tk.Options(sync="notify"), training=False).given == {"sync": "notify", "training": False}
    with pytest.raises(tk.OptionError, match="Did you mean 'training'"):
        dataclasses.replace(tk.Options(), trainin=True)


def test_options_that_can_plan_differently_are_not_equal():
    assert tk.Options(training=False) != tk.Options()
    assert tk.Options(labels={"a*": "p", "*": "q"}) != tk.Options(labels={"*": "q", "a*": "p"})
    assert tk.Options(max_parallel={"AiCore": 2, "Dsa": 3}) == tk.Options(max_parallel={"Dsa": 3, "AiCore": 2})


def test_the_command_spells_out_a_home_folder(monkeypatch):
    monkeypatch.setenv("HOME", "/home/user")
    assert tk.Options(mode_profile="~/costs.csv").environment() == {"MINIDAG_PROFILING_PATH": "/home/user/costs.csv"}

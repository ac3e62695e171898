import pickle

import pytest

import toolkit as tk
from tests.flow.flows import df, net, one_node, udf
from tests.graphs import graph_of

VIEWS = ("nodes", "frames", "partitions", "streams", "events", "profiling_points", "tasks", "notes", "settings")


def wrapping(graph, config=None):
    return one_node(udf("caller", invokes={"k": df.graph(graph.name, graph, config)}))


def two_graphs():
    return one_node(df.graph("p", net("data>a>b>out")), df.graph("q", net("data>a>cpu>out")), inputs=2, outputs=2)


@pytest.mark.parametrize("name", ["recommender", "training", "control_flow", "mixed_shapes"])
def test_a_wrapped_graph_is_planned_as_it_is_alone(name):
    graph, options = tk.samples.load(name), {"dynamic_multi_stream": True, "profiling": True}
    plans, alone = tk.plan(wrapping(graph), **options), tk.plan(graph, **options)
    assert list(plans) == [name]
    for view in VIEWS:
        table = getattr(plans, view)
        assert table.columns[0] == "process_point" and (table["process_point"] == name).all()
        assert table.drop(columns="process_point").equals(getattr(alone, view)), view


def test_a_graph_stored_as_ge_stores_it_is_planned_as_a_root():
    nested = graph_of("data>a>cpu>out", data={"attrs": {"_parent_node_index": 0}, "outputs": [{"shape": [-1]}]})
    plain = graph_of("data>a>cpu>out", data={"outputs": [{"shape": [-1]}]})
    assert tk.plan(wrapping(nested))["g"].nodes.equals(tk.plan(plain).nodes)


def test_flow_nodes_and_functions_are_never_kernels():
    plans = tk.plan(tk.samples.load("pipeline"))
    assert list(plans) == ["detector", "transcriber", "ranker"]
    assert not plans.nodes["type"].isin(["FlowNode", "FlowFunc"]).any()
    assert plans.summary().streams == sum(plans[name].summary().streams for name in plans)
    assert repr(pickle.loads(pickle.dumps(plans))) == repr(plans)


def test_the_graphs_of_nested_flows_are_planned_and_pruned_ones_are_not():
    builder = df.Builder("f")
    x = builder.input("x")
    builder.node("dead", x, df.graph("unused", net()))
    plans = tk.plan(builder.build(builder.node("n", x, udf("main", invokes={"k": df.graph("sub", two_graphs())}))))
    assert list(plans) == ["sub/p", "sub/q"]
    assert plans.notes.loc[0, ["process_point", "subject"]].tolist() == [None, "dead"]


def labelled(plans):
    return plans.nodes.dropna(subset="label")[["process_point", "name"]].values.tolist()


def test_a_pattern_applies_wherever_it_matches():
    plans = tk.plan(two_graphs(), labels={"b*": "side"})
    assert labelled(plans) == [["p", "b"]]
    assert labelled(plans.replan(labels={"a": "side"})) == [["p", "a"], ["q", "a"]]
    assert labelled(plans.replan(labels={"q::a": "side"})) == [["q", "a"]]
    assert labelled(plans.replan(sync="notify")) == [["p", "b"]]
    assert plans.replan(engines={"Unique": "AiCore"})["q"].nodes["engine"].tolist().count("AIcoreEngine") == 2
    points = plans.replan(fp_point="b").profiling_points.query("kind == 'fp'")
    assert points["node"].tolist() == ["b", "a"]


@pytest.mark.parametrize("options", [{"labels": {"n": "side"}}, {"engines": {"z*": "AiCore"}}, {"bp_point": "z"}])
def test_a_pattern_must_match_somewhere(options):
    with pytest.raises(tk.OptionError, match="matches no node of any compute graph"):
        tk.plan(two_graphs(), **options)


def test_build_options_count_as_the_files_and_the_call_beats_them():
    plans = tk.plan(wrapping(tk.samples.load("training"), {"build_options": {"ge.enableSingleStream": "true"}}))
    assert len(plans.streams) == 1
    assert plans.settings.query("option == 'single_stream'")["source"].tolist() == ["file"]
    assert len(plans.replan(single_stream=False).streams) > 1


def test_missing_files_and_unapplied_shapes_are_noted():
    reshaped = df.graph("g", net(), {"inputs_tensor_desc": [{"shape": [4, 2]}]})
    graph = one_node(df.function("f", "absent.json"), reshaped, df.graph("h", net(), "gone.json"), inputs=3, outputs=3)
    messages = " ".join(tk.plan(graph).notes["message"])
    assert all(part in messages for part in ("port mapping is not checked", "not applied", "the shape [4, 2]"))


def test_planning_checks_the_flow():
    with pytest.raises(tk.GraphError, match="input 1: This port is not mapped"):
        tk.plan(one_node(df.graph("g", net()), inputs=2))


def test_a_flow_of_functions_has_empty_views():
    plans = tk.plan(one_node(udf("p")))
    assert plans.events.empty and list(plans.events) == list(tk.plan(two_graphs()).events)
    assert "nothing to plan" in repr(plans)


def test_what_needs_one_plan_says_how_to_get_it():
    plans = tk.plan(two_graphs())
    with pytest.raises(tk.PlanError, match=r"plans\['p'\]"):
        plans.options  # noqa: B018
    with pytest.raises(tk.GraphError, match="These process points run one"):
        plans["caller"]
    with pytest.raises(tk.GraphError, match="Write 'p::a'"):
        plans.explain("a")


def test_explaining_and_verifying_reach_the_right_graph():
    plans = tk.plan(two_graphs())
    assert repr(plans.explain("cpu")) == repr(plans["q"].explain("cpu"))
    assert repr(plans.explain("p::a")) == repr(plans["p"].explain("a"))
    assert plans.verify().empty and plans.verify().columns[0] == "process_point"

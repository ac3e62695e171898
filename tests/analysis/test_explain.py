import pytest

import toolkit as tk
from tests.analysis.plans import built, costed, recorded_plan
from tests.analysis.test_verify import super_kernel
from tests.graphs import graph_dict, graph_of
from toolkit.schedule.rules import EngineRule, EventRule, PartitionRule, PointRule, ShapeRule, StreamRule

UNKNOWN = {"outputs": [{"shape": [-1]}]}
BOUNDED = {**UNKNOWN, "attrs": {"_op_no_tiling": True}}
RULES = {
    "shape": ShapeRule,
    "engine": EngineRule,
    "partition": PartitionRule,
    "stream": StreamRule,
    "waits": EventRule,
    "profiling": PointRule,
}


def attrs(kind=None, **values):
    return {"attrs": values} | ({"type": kind} if kind else {})


def planned(edges, options=None, **fields):
    return lambda: tk.plan(graph_of(edges, **fields), **options or {})


def sample(name, **options):
    return lambda: tk.plan(tk.samples.load(name), **options)


def body(edges, name="body", **fields):
    return graph_dict(edges, name=name, data=attrs(_parent_node_index=0), **fields)


def move_b(graph, context):
    context.set_stream_id("b", context.allocate_next_stream_id())


def resource(**fields):
    return [{f"_attached_resource_{name}": value for name, value in (fields | {"required_flag": True}).items()}]


MULTI = {"dynamic_multi_stream": True}
# Between them, these plans reach every rule.
PLANS = [
    *(sample(name) for name in ("recommender", "mixed_shapes", "llm_decode")),
    sample("recommender", **MULTI),
    sample("recommender", **MULTI, ac_parallel=True),
    sample("training", hcom_parallel=True),
    sample("control_flow", labels={"encode/*": "side", "body/noise_shape": "x"}),
    lambda: tk.recorded(tk.samples.load("unet_build")),
    lambda: recorded_plan("a>b", "a | b", "a>b"),
    super_kernel,
    planned("a>b>c>d>e>f>g", {"task_limit": 32, "topo_sort": "stable", "fp_point": "a", "bp_point": "old"},
            c=attrs(_datadump_original_op_names=["old"])),
    planned("data>a>b>out", {"engines": {"a": "VectorEngine"}, "core_type": "VectorCore", "single_stream": True}),
    planned("a>b", a=attrs(tvm_magic="ELF")),
    planned("a>b", {"host_placement": True}),
    planned("a>b", {"host_scheduling_threshold": 9}),
    planned("a>b", {"stream_passes": [move_b]}),
    planned("a>b a>c", {"multi_stream_mode": "LoadBalance:2"}),
    planned("a b", a=BOUNDED),
    planned("a>b", a=UNKNOWN, graph_attrs={"_single_op_scene": True}),
    planned("a>b", dynamic=True, a={"partition": 0, "engine": "AIcoreEngine"}, b={"partition": 0}),
    planned("a b c d e^const>f", a=attrs(_force_unknown_shape=True), b={"engine": "DNN_VM_HOST_CPU"}, e=BOUNDED,
            c=attrs(_dynamic_tiling_depend_op=True), d=attrs(_is_support_addr_refresh=False), f=UNKNOWN),
    planned("a>b>c>d>push pop>e", push=attrs("StackPush", _data_flow_handle=1),
            pop=attrs("StackPop", _data_flow_handle=1) | UNKNOWN),
    planned("a b", a=attrs(_control_flow_group=1) | UNKNOWN, b=attrs(_control_flow_group=1)),
    planned("a^b^c a>c", a=UNKNOWN),
    planned("a^var", a=UNKNOWN, var=attrs(ref_var_src_var_name="v")),
    planned("a>b", a=attrs(_stage_level=0), b=attrs(_stage_level=1) | UNKNOWN),
    planned("a>call", call={"type": "If", "subgraphs": [body("data>x>y>out", x=UNKNOWN)]}),
    planned("a>fused", fused={"type": "SuperKernel", "subgraphs": [body("data>x>out")]}),
    planned("a>call>b", {"labels": {"a": "side"}},
            call={"type": "If", "subgraphs": [body("data>out x>out", x=attrs(_stream_label="l"))]}),
    planned("a>loop", dynamic=True,
            loop={"type": "While", "subgraphs": [body("data>x>out", "cond"), body("data>y>out")]}),
    planned("a>b>c d>cpu", b=attrs(_parallel_group="x"), c=attrs(_parallel_group="-1"), d=attrs(_stream_label="l")),
    planned("a>reduce>b const>reshape0 b>reshape1>c"),
    planned("reduce>reshape>reduce1"),
    planned("a>cpu", {"labels": {"a": "x", "cpu": "x"}}),
    planned("next>reshape0 cpu>a cpu1 reshape1", MULTI, dynamic=True),
    planned("a^switch^b switch^reduce", switch=attrs("StreamSwitch", _active_label_list=["l"]),
            b=attrs(_stream_label="l"), reduce=attrs(_stream_label="l")),
    planned("a count^switch^again", count={"name": "count"}, switch=attrs("StreamSwitch", _active_label_list=["l"],
            _stream_label="s"), again=attrs("StreamActive", is_loop_active=True, _stream_label="l")),
    planned("cpu1 a>b>cpu2 cpu1>cpu2", b={"type": "Identity"}),
    planned("a>call", dynamic=True,
            call={"type": "If", "subgraphs": [
                body("data head^x", head=attrs("StreamActive", _rts_label_node=True))]}),
    planned("a>FlowCtrl_LoopCond_ASSIGN"),
    planned("a>b>out", b=attrs(_attached_stream_info_list=resource(name="s", depend_value_list_int="0"),
            _attached_sync_res_info_list=resource(name="e", type=0))),
]  # fmt: skip


@pytest.fixture(scope="module")
def statements():
    found = {}
    for plan in (make() for make in PLANS):
        for name in plan.nodes["name"]:
            found |= {
                (each.topic.replace("sends", "waits"), each.rule): each.text for each in plan.explain(name).statements
            }
    return found


@pytest.mark.parametrize("topic", RULES)
def test_every_rule_has_a_sentence_that_some_plan_reaches(statements, topic):
    rules = RULES[topic]
    assert [rule.name for rule in rules if (topic, rule.name.lower()) not in statements] == []
    for rule in rules:
        text = statements[topic, rule.name.lower()]
        assert max(rule.sentence.replace("}", "{").split("{")[::2], key=len) in text
        assert "{" not in text and "None," not in text


def test_an_explanation_names_the_label_the_events_and_a_remedy():
    text = repr(tk.plan(graph_of("a>b>c"), labels={"b": "side"}).explain("b"))
    assert "It has the user label 'side'" in text
    assert "Event 0 from 'a' on stream 1, because a data edge crosses streams." in text
    assert "Event 1 to 'c'" in text and "labels={'b': 'side'}" in text


def test_a_remedy_is_only_offered_where_it_works():
    off = tk.plan(graph_of("cpu>b>c", dynamic=True))
    assert "dynamic_multi_stream=True" in repr(off.explain("cpu")) and "labels=" not in repr(off.explain("cpu"))
    on = off.replan(dynamic_multi_stream=True)
    assert "ac_parallel=True" in repr(on.explain("cpu")) and "ac_parallel" not in repr(on.explain("b"))
    assert tk.compare(on, on.replan(ac_parallel=True)).moved["name"].tolist() == ["cpu"]


def test_a_recorded_plan_is_explained_through_the_prediction_where_they_agree():
    plan = recorded_plan("a>b>c", "a b | c", "b>c")
    rules = {name: plan.explain(name).table.set_index("topic") for name in "ac"}
    assert rules["a"].loc["stream", "rule"] == "engine_slot"
    assert rules["c"].loc["stream", "rule"] == "recorded"
    assert rules["c"].loc["prediction", "text"].startswith("It differs")
    assert rules["c"].loc["waits", "text"].endswith("The prediction has no such event.")


def test_a_recorded_plan_that_cannot_be_predicted_is_still_explained():
    dump = built(graph_dict("switch", switch={"type": "StreamSwitch"}), {"switch": 1}, [], [])
    assert "as the prediction fails" in repr(tk.recorded(tk.Graph.from_dict(dump)).explain("switch"))


def test_a_misspelt_name_gets_suggestions():
    plan = tk.plan(graph_of("MatMul_3>b"))
    for names in (["Matmul_3"], ["b", "Matmul_3"]):
        with pytest.raises(tk.GraphError, match="Did you mean 'MatMul_3'"):
            plan.explain(*names)
    with pytest.raises(tk.OptionError, match="twice"):
        plan.explain("b", "b")


def test_names_stay_text_in_html():
    plan = tk.plan(tk.Graph.from_dict({"name": "g", "nodes": [{"name": "<b>{x}", "type": "Relu"}]}))
    assert "<b>{x}" not in plan.explain("<b>{x}")._repr_html_()


def test_many_events_are_cut_short_in_the_text_but_not_in_the_table():
    plan = tk.plan(graph_of(" ".join(f"a>b{n}" for n in range(20))), labels={f"b{n}": f"s{n}" for n in range(20)})
    assert "13 more in .table" in repr(plan.explain("a"))
    assert (plan.explain("a").table["topic"] == "sends").sum() == 20


CUBE = {"cost": {"us": 10, "cube": 24}}


@pytest.mark.parametrize(
    ("graph", "labels", "reason", "ordered"),
    [
        (costed("a>x>b"), {"b": "s"}, "dependency", True),
        (costed("a b"), {}, "stream", True),
        (costed("a>x b"), {"a": "s"}, "event", True),
        (costed("a b", a=CUBE, b=CUBE), {"a": "s"}, "cores", False),
        (costed("a x>b", a=1, x=50), {"a": "s"}, "timing", False),
        (costed("a b", dynamic=True, a=1, b=1), {"a": "s"}, "host", False),
        (costed("a b", a=5, b=5), {"a": "s"}, "overlap", False),
        (costed("a b", a=0), {"a": "s"}, "free", False),
    ],
)
def test_why_two_nodes_do_not_overlap(graph, labels, reason, ordered):
    answer = tk.plan(graph, labels=labels, dynamic_multi_stream=True).explain("b", "a")
    assert (answer.reason, answer.ordered, answer.first) == (reason, ordered, "a")
    assert "'a'" in repr(answer) and answer.chain.empty != ordered


def test_the_chain_lists_streams_and_events():
    chain = recorded_plan("a x y z b", "a x y | z b", "y>z").explain("a", "b").chain
    assert chain[["node", "next", "via"]].values.tolist() == [
        ["a", "y", "stream"],
        ["y", "z", "event"],
        ["z", "b", "stream"],
    ]


def test_the_chain_passes_through_a_static_part():
    plan = tk.plan(tk.samples.load("mixed_shapes"))
    timeline = plan.simulate().timeline
    answer = plan.explain(timeline["name"].iloc[0], timeline["name"].iloc[-1])
    assert answer.ordered and "call" in set(answer.chain["via"])

"""`plan.scopes`."""

import pytest

import toolkit as tk
from tests.graphs import graph_of
from tests.shared import SHARED, needs_shared

BARRIER = "data>side>cheap>join data>big>join>out"
COSTS = {"side": 100, "cheap": 1, "big": 100, "join": 1}
ONE_CORE = {"cost": {"us": 1, "cube": 1}}


def scopes(edges=BARRIER, attrs=None, dynamic=False, **options):
    fields = {name: {**ONE_CORE, "attrs": (attrs or {}).get(name, {})} for name in COSTS}
    return tk.plan(graph_of(edges, dynamic=dynamic, **fields), **options).simulate(COSTS).scopes


def in_super_kernel(*names, options=""):
    return {name: {"_super_kernel_scope": "sk", "_super_kernel_options": options} for name in names}


def test_a_barrier_is_named_and_its_edit_gains_what_the_table_says():
    plan = tk.plan(tk.samples.load("torchair_moe"))
    (scope,) = plan.scopes.itertuples()
    assert (scope.took_effect, scope.blocker, scope.module) == (True, "Cast", "layers.*.experts.shared")
    assert "model.py:17" in scope.edit and "npu_stream_switch('shared')" in scope.edit
    repaired = plan.replan(**scope.options)
    assert plan.simulate().makespan_us - repaired.simulate().makespan_us == pytest.approx(scope.gain_us)
    assert repaired.scopes["hidden_share"][0] > scope.hidden_share


def test_a_hidden_scope_needs_no_edit():
    (scope,) = scopes(labels={"side": "s", "cheap": "s"}).itertuples()
    assert scope.took_effect and scope.hidden_share > 0.9 and scope.blocker is None and scope.edit is None


def test_no_edit_is_offered_where_nothing_could_overlap():
    (scope,) = scopes("data>side>cheap>big>join>out", labels={"side": "s"}).itertuples()
    assert scope.blocker == "cheap" and "no independent work" in scope.message and scope.edit is None


def test_a_label_in_a_dynamic_graph_needs_the_switch():
    (scope,) = scopes(dynamic=True, labels={"side": "s", "cheap": "s"}).itertuples()
    assert not scope.took_effect and "dynamic_multi_stream" in scope.message


def test_a_scope_of_views_has_no_effect():
    tensor = {"outputs": [{"shape": [8], "dtype": "float16"}]}
    graph = graph_of("data>a>reshape>b>out", data=tensor, a=tensor, reshape=tensor, b=tensor)
    (scope,) = tk.plan(graph, prepare="all", labels={"reshape": "s"}).scopes.itertuples()
    assert not scope.took_effect and scope.operators == 0


@pytest.mark.parametrize(
    ("limits", "took_effect", "words"),
    [((8, 16), True, "in force"), ((24, 48), False, "limits nothing"), ((30, 16), False, "more cores than")],
)
def test_a_core_limit_is_held_against_the_chip(limits, took_effect, words):
    (scope,) = scopes(core_limits={"big": limits}, chip="Ascend910B1").itertuples()
    assert scope.took_effect == took_effect and words in scope.message


def test_limits_that_add_up_to_too_much_are_pointed_out():
    table = scopes(labels={"side": "s", "cheap": "s"}, core_limits={"side": (16, 32), "big": (16, 32)})
    assert ["add up to 32 cube cores" in message for message in table["message"]] == [False, True, True]


def test_a_super_kernel_on_two_streams_is_pointed_out():
    labels = {"side": "s", "cheap": "s"}
    stream, kernel = scopes(attrs=in_super_kernel("side", "cheap", "big"), labels=labels).itertuples()
    assert "spans 2 streams" in kernel.message and "stream-fusion=1" in kernel.edit and "super-kernel" in stream.message
    _, kernel = scopes(attrs=in_super_kernel("big", "join"), labels=labels).itertuples()
    assert kernel.took_effect and "spans" not in kernel.message and kernel.edit is None


@pytest.mark.parametrize(("options", "words"), [("", "cuts the super kernel"), ("strict-scope-check=abort", "fails")])
def test_an_operator_from_outside_cuts_a_super_kernel(options, words):
    (scope,) = scopes("data>side>cheap>big>join>out", in_super_kernel("side", "big", options=options)).itertuples()
    assert not scope.took_effect and words in scope.message and "'cheap'" in scope.edit


def test_a_dynamic_graph_gets_no_super_kernel():
    assert not scopes(attrs=in_super_kernel("big"), dynamic=True)["took_effect"][0]


def test_a_model_without_scopes_has_an_empty_table_with_all_columns():
    assert scopes().empty and scopes().dtypes.equals(scopes(labels={"side": "s"}).dtypes)


@needs_shared
def test_the_traced_barrier_is_repaired_as_its_author_did():
    outside, inside = (tk.plan(tk.load(SHARED / f"real/torchair/barrier_{name}.txt")) for name in ("outside", "inside"))
    scope = outside.scopes.iloc[0]
    assert scope["blocker"] == "Swish" and scope["edit"] == "Move 'Swish' into `with npu_stream_switch('gate')`."
    assert outside.replan(**scope["options"]).nodes["stream"].equals(inside.nodes["stream"])

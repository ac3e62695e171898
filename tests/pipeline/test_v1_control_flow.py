"""v1 control flow is planned only once GE has lowered it."""

import pytest

import toolkit as tk
from tests.pipeline.helpers import attrs, body, groups, plan_of

REFUSAL = "v1 control flow that GE has not lowered.*Build.*PreRunAfterOptimize1"
LOOP = "data>enter>join>less>gate>add>again>join gate>leave>out"


def test_a_loop_that_ge_has_not_lowered_is_refused():
    types = {"enter": "Enter", "join": "Merge", "gate": "Switch", "again": "NextIteration", "leave": "Exit"}
    with pytest.raises(tk.PlanError, match=f"'join' is a Merge.*{REFUSAL}"):
        plan_of(LOOP, **{name: {"type": kind} for name, kind in types.items()})


@pytest.mark.parametrize(
    "gate", [{"type": "Switch"}, {"type": "RefMerge"}, {"type": "FrameworkOp", **attrs(original_type="RefSwitch")}]
)
def test_a_condition_that_ge_has_not_lowered_is_refused_in_any_graph(gate):
    with pytest.raises(tk.PlanError, match=REFUSAL):
        plan_of("data>gate>a", gate=gate)
    with pytest.raises(tk.PlanError, match=REFUSAL):
        plan_of("data>call", call={"type": "PartitionedCall", "subgraphs": [body("data_p>gate", "p", gate=gate)]})


def test_the_merge_that_ge_adds_for_batch_sizes_is_planned():
    assert groups(plan_of("a>join>b", join={"type": "Merge", **attrs(**{"mbatch-inserted-node": True})}))


def test_no_event_runs_along_the_back_edge_of_a_loop():
    with pytest.raises(tk.PlanError, match=f"'join' would wait for ever for 'again'.*{REFUSAL}"):
        plan_of("a>join>b>again>join", {"labels": {"again": "side"}}, again={"type": "NextIteration"})

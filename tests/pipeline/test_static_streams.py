import pytest

import toolkit as tk
from tests.pipeline.helpers import attrs, body, column, groups, notes, pairs, plan_of

CUBE, VECTOR = attrs(_cube_vector_core_type="AIC"), attrs(_cube_vector_core_type="AIV")


def test_parallel_compute_shares_one_stream_unless_the_engine_has_more_slots():
    assert groups(plan_of("data>a data>b")) == ["a b"]
    assert groups(plan_of("data>a data>b data>c", {"max_parallel": {"AIcoreEngine": 2}})) == ["a c", "b"]


def test_a_stream_waits_once_for_a_sender_and_a_receiver_once_for_a_stream():
    assert pairs(plan_of("a>b a>c b>c", {"labels": {"b": "s", "c": "s"}})) == ["a>b"]
    assert pairs(plan_of("a>b>c a>c", {"labels": {"c": "s"}})) == ["b>c"]


def test_crossing_events_survive_and_are_shown_as_redundant():
    plan = plan_of("a1>a2>b1>b2 a1>b2", {"labels": {"b*": "s"}})
    assert dict(zip(pairs(plan), plan.events["redundant"], strict=True)) == {"a1>b2": True, "a2>b1": False}


def test_a_lone_collective_between_consecutive_nodes_is_pulled_back():
    assert column(plan_of("a>reduce>b"), "rule")["reduce"] == "pulled_back"


def test_a_node_without_kernel_or_streamed_producer_gets_no_stream():
    assert column(plan_of("data>reshape>a"), "stream") == {"data": -1, "reshape": -1, "a": 0}


def test_hcom_parallel_moves_what_follows_a_fused_all_reduce():
    edges = "a>b>reduce1>update1 b>c>reduce2>update2 reduce1^reduce2"
    fused = {"reduce1": attrs(fusion=1), "reduce2": attrs(fusion=1)}
    assert groups(plan_of(edges, {"hcom_parallel": True}, **fused)) == ["reduce1 reduce2", "a b c", "update1 update2"]
    assert "`hcom_parallel` has no effect" in notes(plan_of(edges, {"hcom_parallel": True}))


def test_a_parallel_group_gets_a_stream_and_group_minus_one_joins_its_producer():
    plan = plan_of("a>b>b2>c", b=attrs(_parallel_group="x"), b2=attrs(_parallel_group="-1"))
    assert groups(plan) == ["a c", "b b2"]


def test_memory_priority_lets_a_partition_follow_a_predecessor_that_has_an_heir():
    edges = "a>cpu>cpu2>b a>b"
    assert len(groups(plan_of(edges))) == 2
    assert len(groups(plan_of(edges, {"memory_priority": True}))) == 1


def test_a_tie_between_neighbours_on_different_streams_is_noted():
    plan = plan_of("a>cpu b>cpu", {"max_parallel": {"AIcoreEngine": 2}})
    assert groups(plan) == ["a cpu", "b"]
    assert "tie" in plan.notes["kind"].values


def test_cv_mode_moves_only_vector_work_that_can_overlap():
    plan = plan_of(
        "a>v1>b a>v2>v3 b>c v3>c", {"multi_stream_mode": "cv"}, a=CUBE, b=CUBE, c=CUBE, v1=VECTOR, v2=VECTOR, v3=VECTOR
    )
    assert groups(plan) == ["a v1 b c", "v2 v3"]


def test_inner_parallelism_joins_the_two_labels():
    both = {"_user_stream_label": "u", "_stream_label": "i"}
    plan = plan_of("a>b", a={"attrs": both}, b={"attrs": both | {"_enable_inner_parallel": True}})
    assert column(plan, "label") == {"a": "u", "b": "u_i"}


def test_single_stream_refuses_a_label_and_names_it():
    assert groups(plan_of("a>reduce>cpu a>b", {"single_stream": True})) == ["a reduce cpu b"]
    with pytest.raises(tk.PlanError, match=r"single_stream.*'b'.*'side'"):
        plan_of("a>b", {"single_stream": True, "labels": {"b": "side"}})


def test_notifies_replace_events_up_to_ges_limit():
    def zigzag(count):
        return plan_of(
            ">".join(f"{'ab'[n % 2]}{n}" for n in range(count + 1)), {"sync": "notify", "labels": {"a*": "s"}}
        )

    assert (zigzag(1024).summary().notifies, set(zigzag(3).tasks["kind"])) == (
        1024,
        {"kernel", "notify_record", "notify_wait"},
    )
    with pytest.raises(tk.PlanError, match=r"sync.*1,025 notifies.*node '"):
        zigzag(1025)


def call(*bodies, type="If"):
    return {"type": type, "subgraphs": list(bodies)}


def test_a_body_starts_on_its_parents_stream_and_its_end_signals_the_successors():
    inner = body("data_then>t>reduce1>reduce2>out_then", "then")
    plan = plan_of("a>branch>b", branch=call(inner), b=attrs(_stream_label="after"))
    assert column(plan, "rule")["t"] == "parent_stream"
    assert column(plan, "stream")["t"] == column(plan, "stream")["branch"]
    assert "out_then>b" in pairs(plan, "body_exit")
    assert set(plan.activations["node"]) == {"branch"}
    assert "each starts after its parent" in notes(plan)


def test_the_same_label_in_two_graphs_gives_two_streams():
    bodies = [body(f"data_{name}>{name}1>out_{name}", name, **{f"{name}1": attrs(_stream_label="s")}) for name in "pq"]
    stream = column(plan_of("a>branch", branch=call(*bodies)), "stream")
    assert stream["q1"] < stream["p1"]  # GE lists a node's graphs last first


def test_a_head_activator_starts_the_unlabelled_streams_of_its_body():
    head = {"type": "StreamActive", **attrs(subgraph_first_active=True, _rts_label_node=True)}
    inner = body(
        "head^reduce1>reduce2>s data_p>reduce1 z^s",
        "p",
        z=attrs(_stream_label="own"),
        head=head,
        s=attrs(_stream_label="own"),
    )
    plan = plan_of("a>branch", {"labels": {"a": "first"}}, branch=call(inner))
    assert plan.activations[["node", "stream"]].values.tolist() == [["head", column(plan, "stream")["reduce1"]]]
    assert pairs(plan, "body_entry") == ["a>z"]


def test_batch_branches_reuse_event_ids():
    bodies = [body(f"data_{n}>{n}1>{n}2>out_{n}", n, **{f"{n}2": attrs(_stream_label="s")}) for n in "pq"]
    plan = plan_of("a>case", case=call(*bodies, type="Case") | attrs(_batch_num=2))
    ids = plan.events.set_index("sender")["event"]
    assert (ids["p1"], ids["p2"]) == (ids["q1"], ids["q2"]) == (0, 1)
    assert plan.summary().events == plan.events["event"].nunique() < len(plan.events)


def test_multiplexing_shares_ids_only_beyond_the_threshold(monkeypatch):
    shared = {"a1": attrs(_event_multiplexing=["SendTo;b1;7"]), "b2": attrs(_event_multiplexing=["RecvFrom;a2;7"])}
    assert plan_of("a1>b1>a2>b2", {"labels": {"b*": "s"}}, **shared).events["event"].tolist() == [0, 1, 2]
    monkeypatch.setattr("toolkit.pipeline.sync.reuse.MULTIPLEXING_THRESHOLD", 2)
    assert plan_of("a1>b1>a2>b2", {"labels": {"b*": "s"}}, **shared).events["event"].tolist() == [0, 0, 1]
    with pytest.raises(tk.PlanError, match=r"'a1'.*SendTo;nobody;7"):
        plan_of("a1>b1>a2>b2", {"labels": {"b*": "s"}}, a1=attrs(_event_multiplexing=["SendTo;nobody;7"]))


def switch(*labels):
    return {"type": "StreamSwitch", **attrs(_active_label_list=list(labels))}


def test_activation_stands_in_for_the_events_of_a_switched_branch():
    plan = plan_of("a>switch^t a>t", switch=switch("true"), t=attrs(_stream_label="true"))
    assert pairs(plan) == ["a>switch"]
    assert plan.activations[["node", "stream"]].values.tolist() == [["switch", column(plan, "stream")["t"]]]


def test_an_event_is_dropped_if_an_activator_of_the_receiver_follows_the_sender():
    fields = {"active": {"type": "StreamActive", **attrs(_active_label_list=["true"], _stream_label="own")}}
    assert pairs(plan_of("a^active^t a>t", t=attrs(_stream_label="true"), **fields)) == ["a>active"]


def test_a_switch_gets_an_activator_for_a_label_on_several_streams():
    labelled = attrs(_stream_label="true")
    plan = plan_of("a>switch^t>reduce switch^reduce", switch=switch("true"), t=labelled, reduce=labelled)
    stream = column(plan, "stream")
    assert stream["switch_StreamActive_0"] == max(stream.values())
    assert plan.activations[["node", "stream"]].values.tolist() == [
        ["switch", stream["switch_StreamActive_0"]],
        ["switch_StreamActive_0", stream["t"]],
        ["switch_StreamActive_0", stream["reduce"]],
    ]
    assert pairs(plan) == ["t>reduce"]


def test_a_switch_must_name_labels_that_exist():
    with pytest.raises(tk.PlanError, match=r"StreamSwitch 'switch'.*missing"):
        plan_of("a>switch", switch=switch("missing"))


LOOP = {
    "switch": {"type": "StreamSwitch", **attrs(_active_label_list=["again"], _stream_label="cond")},
    "active": {"type": "StreamActive", **attrs(is_loop_active=True, _stream_label="again")},
}


def test_a_loop_restarts_the_streams_that_nothing_else_starts():
    plan = plan_of("a>b>reduce1>reduce2>switch^active", **LOOP)
    assert pairs(plan, "loop") == ["reduce2>switch", "b>switch"]
    assert not plan.events["redundant"][plan.events["rule"] == "loop"].any()
    assert plan.activations["next_iteration"].sum() == 3


def test_each_piece_of_a_cut_stream_signals_the_loop():
    plan = plan_of(">".join(f"n{n}" for n in range(12)) + ">switch^active", {"task_limit": 35}, **LOOP)
    assert pairs(plan, "loop") == ["n11>switch", "n7>switch", "n11>switch"]


def test_enter_sends_no_event():
    assert pairs(plan_of("enter>a", enter={"type": "Enter", **attrs(_stream_label="s")})) == []


def attached(key, **more):
    record = {"name": "tiling", "reuse_key": key, "required_flag": True, **more}
    return attrs(_attached_stream_info_list=[{f"_attached_resource_{name}": value for name, value in record.items()}])


def test_an_attached_stream_waits_for_its_values_and_joins_the_output():
    plan = plan_of("data>a>b>out", b=attached("k", depend_value_list_int=[0]))
    assert plan.nodes["attached_streams"].tolist() == [(), (), (1,), ()]
    assert plan.events[["sender", "receiver", "from_stream", "to_stream", "rule"]].values.tolist() == [
        ["a", "b", 0, 1, "value_dependency"],
        ["b", "out", 1, 0, "attached_join"],
    ]
    assert plan.streams["attached"].tolist() == [False, True]


def test_dynamic_graphs_get_attached_streams_too():
    plan = plan_of("data>a>out", dynamic=True, a=attached("k"))
    assert (plan.summary().streams, pairs(plan)) == (2, [])


@pytest.mark.parametrize(
    "value", ["text", [{"_attached_stream_policy": "group"}, 3], {"_attached_stream_policy": "other"}]
)
def test_a_malformed_request_names_its_node(value):
    with pytest.raises(tk.PlanError, match="node 'a'"):
        plan_of("data>a", a=attrs(_attached_stream_info=value))


def test_members_of_a_super_kernel_follow_it_and_add_no_task():
    plan = plan_of("a>fused>b", fused=call(body("data_sk>m1>reduce>out_sk", "sk"), type="SuperKernel"))
    assert column(plan, "rule")["reduce"] == "fused"
    assert plan.tasks["node"].tolist() == ["a", "fused", "b"]


def test_a_predecessor_that_is_later_in_the_list_takes_its_slot_at_once_and_follows_nobody():
    plan = plan_of("cpu1 a>copy>cpu2 cpu1>cpu2", copy={"type": "Identity"})
    assert groups(plan) == ["a", "cpu1 copy cpu2"]
    assert column(plan, "rule")["copy"] == "early_slot"


def test_all_graphs_of_a_node_are_numbered_before_those_nested_in_them():
    label = attrs(_stream_label="s")
    inner = call(body("data_r>r1", "r", r1=attrs(_stream_label="t")))
    bodies = [body("data_p>p1", "p", p1=label), body("data_q>q1 data_q>inner", "q", q1=label, inner=inner)]
    stream = column(plan_of("a>branch", branch=call(*bodies)), "stream")
    assert stream["q1"] < stream["p1"] < stream["r1"]

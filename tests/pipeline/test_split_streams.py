"""Streams that are cut into pieces: what counts as a task, who starts a piece, and what GE refuses."""

import pytest

import toolkit as tk
from tests.pipeline.helpers import attrs, body, column, pairs, plan_of

LIMIT = {"task_limit": 27 + 5, "topo_sort": "stable"}


def chain(prefix, count):
    return ">".join(f"{prefix}{number}" for number in range(count))


def started(plan):
    return plan.activations.groupby("node")["stream"].agg(sorted).to_dict()


def test_a_head_starts_a_piece_of_its_parents_stream_that_begins_in_its_body():
    plan = plan_of("call", LIMIT, call={"type": "PartitionedCall", "subgraphs": [body(f"data_p>{chain('a', 7)}", "p")]})
    # The head counts no task, as it starts no logical stream.
    assert [column(plan, "physical_stream")[f"a{number}"] for number in range(7)] == [0] * 5 + [1] * 2
    assert started(plan) == {"call/StreamActive": [1]}
    assert plan.activations["logical_stream"].tolist() == [0]


def test_an_activator_leaves_the_pieces_in_a_deeper_body_to_that_bodys_head():
    label = attrs(_stream_label="s")
    inner = {"type": "PartitionedCall", "subgraphs": [body(f"data_p>{chain('a', 7)}", "p")], **label}
    start = {"type": "StreamActive", **attrs(_active_label_list=["s"])}
    plan = plan_of("start^call", LIMIT, start=start, call=inner)
    piece = column(plan, "physical_stream")
    assert started(plan) == {"start": [piece["call"]], "call/StreamActive": [piece["a6"]]}


def test_a_piece_that_holds_only_a_send_signals_the_switch_of_a_loop():
    switch = {"type": "StreamSwitch", **attrs(_active_label_list=["again"], _stream_label="switch")}
    again = {"type": "StreamActive", **attrs(is_loop_active=True, _stream_label="again")}
    plan = plan_of(f"{chain('a', 5)}^switch^again", LIMIT, switch=switch, again=again)
    loop_events = plan.events.query("rule == 'loop'")
    pieces = plan.streams.query("logical_stream == @plan.nodes.stream[0]")["stream"].tolist()
    assert len(pieces) == 2
    assert loop_events["from_stream"].tolist()[1:] == pieces


def test_a_recv_stands_ahead_of_a_recv_notify():
    stream = [{"_attached_resource_name": "s", "_attached_resource_required_flag": True}]
    fields = {"a": attrs(_stream_label="side"), "b": attrs(_attached_stream_info_list=stream)}
    tasks = plan_of("a>out b>out", {"sync": "notify"}, **fields).tasks
    assert tasks.query("node == 'out'")["kind"].tolist() == ["wait", "notify_wait"]


def test_each_moved_member_of_a_continuous_group_is_charged_again():
    group = attrs(_continuous_stream_label="c")
    plan = plan_of(chain("a", 10), LIMIT, a4=group, a5=group)
    assert list(column(plan, "physical_stream").values()) == [0] * 4 + [1] * 4 + [2] * 2


def test_ge_refuses_to_move_a_continuous_group_that_spans_two_streams():
    other = attrs(_continuous_stream_label="c", _stream_label="side")
    with pytest.raises(tk.PlanError, match="the first of them, 'b', is on another stream"):
        plan_of(f"b {chain('a', 7)}", LIMIT, b=other, a5=attrs(_continuous_stream_label="c"))


def test_a_streamless_producer_signals_an_attached_stream_from_stream_0():
    fields = {"name": "s", "required_flag": True, "depend_value_list_int": [0]}
    stream = [{f"_attached_resource_{key}": value for key, value in fields.items()}]
    plan = plan_of("data>reshape>a>out", a=attrs(_attached_stream_info_list=stream))
    assert column(plan, "stream")["reshape"] == -1
    assert pairs(plan, "value_dependency") == ["reshape>a"]
    assert plan.events.query("rule == 'value_dependency'")["from_stream"].tolist() == [0]

import json
import random
from collections import Counter

import networkx as nx
import pytest

import toolkit as tk
from tests.analysis.plans import built, recorded_plan, with_schedule, without_event
from tests.graphs import graph_dict, graph_of
from tests.pipeline.random_graphs import random_graph, random_options, safe_plan
from tests.shared import SHARED, needs_shared


def found(plan):
    return [tuple(row) for row in plan.verify()[["kind", "node", "other"]].values]


def test_a_safe_plan_gives_an_empty_table_with_its_columns():
    table = recorded_plan("a>b", "a | b", "a>b").verify()
    assert table.empty and list(table) == ["kind", "node", "other", "message"]


def test_an_edge_across_streams_without_an_event_is_a_race():
    assert found(recorded_plan("a>b a^c", "a | b | c")) == [("race", "b", "a"), ("race", "c", "a")]


def test_a_chain_through_a_third_stream_orders_an_edge():
    assert found(recorded_plan("a b c a>c", "a | b | c", "a>b b>c")) == []


def test_the_consumers_of_a_streamless_node_inherit_its_producers():
    assert found(recorded_plan("a>reshape>b", "a | b")) == [("race", "b", "a")]
    assert found(recorded_plan("a>reshape>b", "a | b", "a>b")) == []


def test_a_streamless_node_with_many_producers_is_checked_by_the_latest_of_each_stream():
    writers, readers = [f"w{n}" for n in range(40)], [f"r{n}" for n in range(40)]
    edges = " ".join([*writers, *(f"{name}^reshape" for name in writers), *(f"reshape>{name}" for name in readers)])
    streams = f"{' '.join(writers)} | {' '.join(readers)}"
    assert found(recorded_plan(edges, streams, "w39>r0")) == []
    assert found(recorded_plan(edges, streams, "w38>r0")) == [("race", "r0", "w39")]


def test_two_streams_that_wait_for_each_other_deadlock():
    assert found(recorded_plan("a b c d", "a c | b d", "c>b d>a")) == [("deadlock", "b", "c"), ("deadlock", "a", "d")]


def test_an_event_from_a_later_node_is_no_deadlock_and_can_order_an_edge():
    assert found(recorded_plan("a b c d a>c", "a d | b c", "d>b")) == []


def test_each_lone_send_and_recv_is_found():
    table = recorded_plan("a b", "a | b", "a> >b").verify()
    assert table["message"].tolist() == [
        "'a' sends event 0, for which nothing waits.",
        "'b' waits for event 1, which nothing sends.",
    ]


def test_an_activator_orders_its_stream_unless_it_starts_the_next_iteration():
    def activated(**attrs):
        starter = {"type": "StreamActive", "attrs": {"active_stream_list": [1], **attrs}}
        return found(recorded_plan("a^go a>b", "a go | b", go=starter))

    assert activated() == []
    assert activated(is_loop_active=True) == [("race", "b", "a")]


def test_the_edge_into_the_next_iteration_needs_no_order():
    assert found(recorded_plan("a>b", "a | b", a={"type": "NextIteration"})) == []


def test_each_split_event_is_needed():
    plan = tk.plan(graph_of(">".join(f"n{n}" for n in range(30))), task_limit=32)
    assert len(plan.events) > 3 and found(plan) == []
    for row in range(len(plan.events)):
        assert [kind for kind, *_ in found(without_event(plan, row))] == ["race"]


def test_limits_name_the_count_and_the_chip():
    wide = graph_of(" ".join(f"a>b{n}>c" for n in range(520)).replace("a>b0>c", "a>b0") + " b0>c")
    plan = tk.plan(wide, chip="Ascend310B", topo_sort="dfs", labels={f"b{n}": f"s{n}" for n in range(520)})
    assert plan.verify()["message"].tolist() == ["The plan has 521 streams; Ascend310B1 allows 480."]
    assert plan.replan(chip="Ascend310").verify()["message"].tolist() == [
        "The plan has 1,040 events; Ascend310 allows 1,024."
    ]
    events = plan.schedule.events
    notified = with_schedule(plan.replan(chip="Ascend910"), events=events._replace(is_notify=~events.is_notify))
    assert notified.verify()["message"].str.contains("1,040 notifies").tolist() == [True, True]


def test_a_recorded_stream_with_too_many_tasks_is_found():
    plan = recorded_plan("a>b", "a b", a={"attrs": {"_node_sqe_num": 3000}})
    assert found(plan) == [("limit", "b", None)]
    assert "3,001 tasks; Ascend910B1 (assumed" in plan.verify()["message"][0]


def super_kernel(*missing):
    """`early` feeds the second member from stream 1, and `late` there reads the first member's result."""
    inner = graph_dict("data0>m1 data1>m2 m1>m2 m1>out m2>out", name="inner")
    inner["nodes"].sort(key=lambda node: not node["name"].startswith("data"))
    for port in (0, 1):
        inner["nodes"][port]["attrs"] = {"_parent_node_index": port}
    sends, waits = ([end for end in ends if end[1] not in missing] for ends in SUPER_EVENTS)
    streams = {"data0": -1, "data1": -1, "m1": 0, "m2": 0, "out": -1, "a": 0, "early": 1, "fused": 0, "late": 1}
    inner = built(inner, streams, sends, waits, ("SendMem", "RecvMem"))
    outer = graph_dict("a early a>fused early>fused fused>late", fused={"type": "SuperKernel", "subgraphs": [inner]})
    return tk.recorded(tk.Graph.from_dict(built(outer, streams, sends, waits, ("SendMem", "RecvMem"))))


SUPER_EVENTS = [("early", 7), ("m1", 8)], [("m2", 7), ("late", 8)]


def test_memory_events_order_the_members_of_a_super_kernel():
    assert found(super_kernel()) == []
    assert found(super_kernel(7)) == [("race", "m2", "early")]
    assert found(super_kernel(8)) == [("race", "late", "m1")]


def test_a_body_must_follow_its_parents_producers_and_precede_its_consumers():
    plan = tk.plan(tk.samples.load("control_flow"), labels={"encode/*": "before", "project/*": "after"})
    assert found(plan) == []
    needed = plan.events.index[~plan.events["redundant"]]
    assert "body_exit" in set(plan.events["rule"][needed])
    assert all(found(without_event(plan, row)) for row in needed)


@pytest.mark.parametrize("name", [name for name in tk.samples.names() if name != "pipeline"])
def test_the_samples_are_safe_under_many_options(name):
    plan = tk.plan(tk.samples.load(name))
    for options in ({}, {"task_limit": 40, "hcom_parallel": True}, {"multi_stream_mode": "LoadBalance:4"}):
        if name == "control_flow" and "multi_stream_mode" in options:
            continue  # GE's own plan has races, as tests/pipeline/test_label_nodes.py shows
        assert found(plan.replan(**options)) == []
        assert found(plan.replan(dynamic_multi_stream=True, ac_parallel=True, **options)) == []


def test_plans_of_random_nested_and_dynamic_graphs_are_safe():
    for seed in range(150):
        rng = random.Random(seed)
        graph = random_graph(rng, 30, unknown=rng.choice([0, 0.1]), labels=rng.choice([0, 0.2]), depth=2)
        assert found(safe_plan(tk.Graph.from_dict(graph), **random_options(rng))) == [], seed


@needs_shared
def test_real_plans_are_safe_and_lose_that_with_any_needed_event():
    facts, deleted = json.loads((SHARED / "real" / "facts.json").read_text()), 0
    for path in (path for path, known in facts.items() if "nodes" in known and "tar.gz" not in path):
        try:
            plan = tk.recorded(SHARED / "real" / path)
        except tk.PlanError:
            continue
        assert found(plan) == [], path
        for row, redundant in enumerate(plan.events["redundant"]):
            assert (found(without_event(plan, row)) == []) == redundant, (path, row)
            deleted += not redundant
    assert deleted >= 38


def mutated_dump(seed):
    """A safe plan with an event per crossing edge, in which a few are then deleted, added or swapped."""
    rng = random.Random(seed)
    names = [f"n{number}" for number in range(rng.randint(2, 14))]
    edges = [(a, b) for n, a in enumerate(names) for b in names[n + 1 :] if rng.random() < 2.5 / len(names)]
    streams = {name: rng.randrange(1, 5) if rng.random() < 0.9 else -1 for name in names}
    placed = [name for name in names if streams[name] >= 0] or [names[0]]
    streams[placed[0]] = 1
    pairs = [(a, b) for a, b in edges if streams[a] != streams[b] and a in placed and b in placed]
    sends, waits = ([(pair[side], number) for number, pair in enumerate(pairs)] for side in (0, 1))
    for number in range(len(pairs), len(pairs) + rng.randint(0, 2)):
        change = rng.choice(["delete", "delete", "delete one end", "add", "swap"])
        if change == "add":
            sends, waits = [*sends, (rng.choice(placed), number)], [*waits, (rng.choice(placed), number)]
        elif change == "swap" and len(waits) > 1:
            i, j = rng.sample(range(len(waits)), 2)
            waits[i], waits[j] = (waits[i][0], waits[j][1]), (waits[j][0], waits[i][1])
        elif sends and waits:
            gone, sides = rng.choice(sends)[1], [0, 1] if change == "delete" else [rng.randrange(2)]
            sends, waits = (
                [end for end in ends if end[1] != gone or n not in sides] for n, ends in enumerate((sends, waits))
            )
    graph = graph_dict(" ".join([*names, *(a + rng.choice(">^") + b for a, b in edges)]))
    return built(graph, streams, sends, waits)


def plain_check(dump):
    """Return the racing pairs, whether anything deadlocks, and the number of events with one end."""
    order, last, ends, inherited, needs = nx.DiGraph(), {}, {}, {}, []
    for node in dump["nodes"]:
        name, stream = node["name"], node["stream"]
        producers = set().union(*(inherited[text.lstrip("^")] for text in node["inputs"]))
        inherited[name] = {name} if stream >= 0 else producers
        if stream >= 0:
            order.add_node(name)
            order.add_edges_from([(last[stream], name)] if stream in last else [])
            last[stream] = name
            needs += [(name, producer) for producer in producers]
        if node["type"] in ("Send", "Recv"):
            ends.setdefault(node["attrs"]["event_id"], {})[node["type"]] = name
    order.add_edges_from((pair["Send"], pair["Recv"]) for pair in ends.values() if len(pair) == 2)
    races = {(reader, writer) for reader, writer in needs if not nx.has_path(order, writer, reader)}
    return races, not nx.is_directed_acyclic_graph(order), sum(len(pair) == 1 for pair in ends.values())


def test_mutated_plans_agree_with_a_plain_check():
    seen = Counter()
    for seed in range(2000):
        dump = mutated_dump(seed)
        races, deadlocks, unpaired = plain_check(dump)
        findings = found(tk.recorded(tk.Graph.from_dict(dump)))
        kinds, ours = Counter(kind for kind, *_ in findings), {row[1:] for row in findings if row[0] == "race"}
        assert (kinds["deadlock"] > 0, kinds["unpaired"]) == (deadlocks, unpaired), seed
        # An event that can never be sent orders nothing for us, while a path through its cycle does for networkx.
        assert ours >= races if deadlocks else ours == races, seed
        seen.update(set(kinds) or {"safe"})
    assert min(seen[kind] for kind in ("race", "deadlock", "unpaired", "safe")) > 100


def test_a_stream_waits_for_its_activator_wherever_its_first_node_stands():
    start = {"type": "StreamActive", "attrs": {"active_stream_list": [1]}}
    assert found(recorded_plan("early a^start a>b", "a start | early b", start=start)) == []
    assert found(recorded_plan("early start a>b", "start a | early b", start=start)) == [("race", "b", "a")]


def test_a_piece_that_holds_only_a_send_continues_its_stream():
    def sync(name, stream, *inputs):
        attrs = {"event_id": int(name[-1])}
        return {"name": f"g_{name}", "type": name[:4], "stream": stream, "inputs": list(inputs), "attrs": attrs}

    def plan_with(*split):
        nodes = [
            {"name": "a", "type": "Relu", "stream": 1},
            *split,
            sync("Send_0", 2, "^a", *(f"^{node['name']}" for node in split[1:])),
            sync("Recv_0", 0),
            {"name": "b", "type": "Relu", "stream": 0, "inputs": ["a", "^g_Recv_0"]},
        ]
        attrs = {"_split_logic_stream_2_origin_logic_stream": "0:0,1:1,2:1"}
        return tk.recorded(tk.Graph.from_dict({"name": "g", "attrs": attrs, "nodes": nodes}))

    assert found(plan_with(sync("Send_1", 1, "^a"), sync("Recv_1", 2))) == []
    assert found(plan_with()) == [("race", "b", "a")]


def test_a_recorded_plan_counts_the_events_and_notifies_that_operators_were_granted():
    def granted(kind, number):
        fields = {"name": "n", "required_flag": True, "type": kind, "id": number}
        return {f"_attached_resource_{key}": value for key, value in fields.items()}

    asking = {"attrs": {"_attached_sync_res_info_list": [granted(0, 1), granted(1, 0)]}}
    plan = recorded_plan("a>b", "a | b", "a>b", b=asking)
    assert plan.events[["kind", "event"]].values.tolist() == [["event", 0], ["event", 1], ["notify", 0]]
    assert found(plan) == []

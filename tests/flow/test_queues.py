"""The depth and policy of each queue."""

import random

import pytest

import toolkit as tk
from tests.flow.flows import df, flow, node, udf

DEFAULT = (128, "FIFO")


def sets(depth=None, policy=None, switch=True):
    attrs = {"_flow_attr": switch, "_flow_attr_depth": depth, "_flow_attr_enqueue_policy": policy}
    return {name: value for name, value in attrs.items() if value is not None}


def queues(graph):
    """By a name such as "b.input0"."""
    return {
        f"{port.node}.{port.direction}{port.port}": (port.queue_depth, port.queue_policy)
        for port in df.compile(graph).ports.itertuples()
    }


def chain(a=None, b=None, graph=None, **fields_of_b):
    return flow(node("a", ["x"], attrs=a), node("b", ["a"], attrs=b, **fields_of_b), results=["b"], attrs=graph)


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (chain(), DEFAULT),
        (chain(a=sets(2, "OVERWRITE")), (2, "OVERWRITE")),
        (chain(a=sets(8), b=sets(2, "OVERWRITE")), (8, "FIFO")),
        (chain(b=sets(2, "OVERWRITE")), (2, "OVERWRITE")),
        (chain(b=sets(2), input_attrs={"0": sets(3)}), (3, "FIFO")),
        (chain(graph=sets(4, "OVERWRITE")), (4, "OVERWRITE")),
        (chain(a=sets(8), graph=sets(4, "OVERWRITE")), (8, "FIFO")),
        (chain(b=sets(8), graph=sets(4, "OVERWRITE")), (8, "OVERWRITE")),
        (chain(a=sets(), graph=sets(4)), DEFAULT),
        (chain(graph=sets(4, switch=None)), DEFAULT),
        (chain(b=sets(), graph=sets(4, switch=None)), (4, "FIFO")),
        (chain(a=sets(9, switch=None)), DEFAULT),
        (chain(a=sets(9, switch=False)), (9, "FIFO")),
        (chain(b=sets(9, switch=False)), DEFAULT),
    ],
)
def test_both_ends_of_an_edge_show_the_queue_of_the_output(graph, expected):
    ends = queues(graph)
    assert ends["a.output0"] == ends["b.input0"] == expected


def test_an_output_takes_the_settings_of_its_first_consumer_that_has_some():
    readers = node("a", ["x"]), node("b", ["x"], attrs=sets(2, "OVERWRITE")), node("c", ["x"], attrs=sets(9, "FIFO"))
    graph = flow(*readers, results="abc")
    assert [queues(graph)[f"{name}.input0"] for name in "abc"] == [(2, "OVERWRITE")] * 3
    assert df.compile(graph).notes[["kind", "subject"]].values.tolist() == [["no effect", "c"]]


def test_an_earlier_node_fills_the_gaps_of_a_later_one_and_the_loss_is_pointed_out():
    builder = df.Builder("f")
    a = builder.node("a", builder.input("x"), udf("p"), queue_policy="OVERWRITE")
    graph = builder.build(a, builder.node("b", builder.input("y"), udf("q"), queue_depth=4))
    assert (queues(graph)["b.input0"], queues(graph)["b.output0"]) == ((4, "OVERWRITE"), (4, "FIFO"))
    assert df.compile(graph).notes[["kind", "subject"]].values.tolist() == [["warning", "b"]]


def test_a_batch_node_has_no_settings_of_its_own():
    ends = queues(df.with_batch(chain(a=sets(8), b=sets(2)), "b", 0, df.CountBatch(2)))
    assert (ends["b__BuiltIn_CountBatch_0.input0"], ends["b.input0"]) == ((8, "FIFO"), (2, "FIFO"))


def test_the_graphs_own_inputs_and_outputs_can_set_a_queue():
    written = chain().to_dict()
    written["nodes"][0]["attrs"] |= sets(5)
    written["nodes"][-1]["input_attrs"] = {"0": sets(6)}
    ends = queues(tk.Graph.from_dict(written))
    assert (ends["a.input0"], ends["b.output0"]) == ((5, "FIFO"), (6, "FIFO"))


def test_a_depth_without_the_switch_gets_a_note():
    [message] = df.compile(chain(a=sets(9, switch=None))).notes["message"]
    assert "ignores _flow_attr_depth" in message


def test_the_ends_of_an_edge_must_agree_on_the_switch():
    with pytest.raises(tk.GraphError, match="False on input 0 of node 'b', but True on output 0 of node 'a'"):
        df.compile(chain(a=sets(2), input_attrs={"0": sets(switch=False)}))


@pytest.mark.parametrize("seed", range(20))
def test_all_consumers_share_the_queue_of_the_producer_or_else_of_the_first_that_asks(seed):
    rng = random.Random(seed)
    producers = {}
    wanted = {}
    for name in "abcdefgh":
        producers[name] = rng.choices(["x", *producers], k=2)
        if rng.random() < 0.4:
            wanted[name] = (rng.randint(1, 99), rng.choice(["FIFO", "OVERWRITE"]))
    nodes = [node(name, producers[name], attrs=sets(*wanted[name]) if name in wanted else {}) for name in producers]
    ends = queues(flow(*nodes, results=()))
    for name, inputs in producers.items():
        for port, producer in enumerate(inputs):
            deciders = [producer, *(reader for reader in producers if producer in producers[reader])]
            assert ends[f"{name}.input{port}"] == next((wanted[one] for one in deciders if one in wanted), DEFAULT)

"""Pruning, batch nodes and the N-mapping flag."""

import pickle
import random

import networkx as nx
import pytest

import toolkit as tk
from tests.flow.flows import N_MAPPING, config, df, flow, inputs_of, net, node, one_node, udf

COUNT, TIME = {"_count_batch_batch_size": 4}, {"_time_batch_window": 10}
CATCH = {"_enable_exception_catch": True, "_inputs_align_max_cache_num": 1}


def batched(tensor, inputs=("x",), attrs=None):
    return flow(node("n", list(inputs), input_attrs={"0": tensor}), attrs=attrs)


def test_nodes_that_reach_no_output_are_removed_before_they_are_checked():
    dead = node("dead", ["x"], b"\xff", subgraphs=[net().to_dict() | {"name": "body"}], input_attrs={"0": TIME | COUNT})
    compiled = df.compile(flow(dead, {"name": "relu", "type": "Relu", "inputs": ["dead"]}, node("n", ["x"])))
    assert compiled.graph.nodes["name"].tolist() == ["x", "n", "out"]
    assert compiled.notes["subject"].tolist() == ["dead", "relu"]
    assert not compiled.n_mapping


def test_without_outputs_nothing_is_removed():
    assert list(df.compile(flow(node("a", ["x"]), node("b", ["x"]), results=()))) == ["a_pp", "b_pp"]


def test_an_unused_input_is_tied_to_the_first_output_node():
    spare = {"name": "y", "type": "Data", "attrs": {"index": 1}}
    graph = df.compile(flow(spare, node("m", ["x"]), node("n", ["x"]), node("dead", ["y"]), results=("n", "m"))).graph
    assert inputs_of(graph) == {"x": [], "y": [], "m": ["x:0"], "n": ["x:0", "^y"], "out": ["n:0", "m:0"]}
    assert (graph.attrs("x"), graph.attrs("y")) == ({"index": 0}, {"index": 1, "_isolate_data_after_prune": True})


def test_batch_nodes_are_appended_by_node_and_then_port():
    first = node("m", ["x", "x"], input_attrs={"1": COUNT, "0": TIME}, outputs=2)
    compiled = df.compile(flow(first, node("n", ["m:1"], input_attrs={"0": COUNT})))
    time, count, last = "m__BuiltIn_TimeBatch_0", "m__BuiltIn_CountBatch_1", "n__BuiltIn_CountBatch_0"
    assert list(inputs_of(compiled.graph).items()) == [
        *[("x", []), ("m", [f"{time}:0", f"{count}:0"]), ("n", [f"{last}:0"]), ("out", ["n:0"])],
        *[(time, ["x:0"]), (count, ["x:0"]), (last, ["m:1"])],
    ]
    assert compiled.process_point(last) == df.ProcessPoint(
        last,
        functions=(df.Function("_BuiltIn_CountBatch", (0,), (0,)),),
        in_edges=((last, 0),),
        out_edges=((last, 0),),
        attrs={"batch_size": 4, "timeout": 0, "padding": False, "slide_stride": 0},
        built_in=True,
    )
    assert compiled.process_point(time).attrs == {"window": 10, "batch_dim": -1, "drop_remainder": False}


def test_batch_settings_are_passed_on_and_the_ignored_ones_noted():
    tensor = {"_time_batch_window": -1, "_time_batch_dim": 2, "_time_batch_drop_remainder": True}
    compiled = df.compile(batched(tensor | {"_time_batch_timeout": 5, "_time_batch_flag": 0}))
    point = compiled.process_point("n__BuiltIn_TimeBatch_0")
    assert point.attrs == {"window": -1, "batch_dim": 2, "drop_remainder": True}
    assert compiled.notes["message"].tolist() == ["GE's compiler ignores _time_batch_timeout on input 0."]


def test_only_the_trigger_attribute_asks_for_a_batch():
    assert list(df.compile(batched({"_count_batch_timeout": 5, "_time_batch_dim": 0}))) == ["n_pp"]


def test_a_count_batch_takes_only_its_size_by_position():
    with pytest.raises(tk.OptionError, match=r"CountBatch\(4, slide_stride=2\).*CountBatch\(4, timeout=2\)"):
        df.CountBatch(4, 2)
    batch = df.CountBatch(4, slide_stride=2)
    assert pickle.loads(pickle.dumps(batch)) == batch == df.CountBatch(batch_size=4, timeout=0, slide_stride=2)


BAD_BATCHES = [
    (df.TimeBatch(0), "window must be a whole number from 1 up, or -1, not 0"),
    (df.TimeBatch(-2), "window"),
    (df.TimeBatch("10"), "window"),
    (df.TimeBatch(1, batch_dim=-2), "batch_dim"),
    (df.TimeBatch(1, drop_remainder="yes"), "drop_remainder must be true or false"),
    (df.CountBatch(0), "batch_size"),
    (df.CountBatch(2**63), "batch_size"),
    (df.CountBatch(4, timeout=-1), "timeout"),
    (df.CountBatch(4, slide_stride=5), "slide_stride must be a whole number from 0 to 4"),
    (df.CountBatch(4, slide_stride=-1), "slide_stride"),
]


@pytest.mark.parametrize(("batch", "message"), BAD_BATCHES)
def test_bad_batches_are_refused_when_building_and_when_loading(batch, message):
    builder = df.Builder("f")
    with pytest.raises(tk.GraphError, match=f"node 'n', input 0: .*{message}"):
        builder.node("n", builder.input("x").batched(batch), udf("p"))
    with pytest.raises(tk.GraphError, match=f"node 'n', input 0: .*{message}"):
        df.compile(batched({batch.TENSOR_ATTRS[name]: value for name, value in vars(batch).items()}))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (batched(TIME | COUNT), "both a time batch and a count batch"),
        (batched(TIME, attrs=CATCH), "_enable_exception_catch"),
        (batched(COUNT, attrs=CATCH), "_enable_exception_catch"),
        (batched(COUNT, inputs=["", "^x"]), "nothing is connected"),
        (flow(node("n", ["x"], input_attrs={"0": TIME}), node("n__BuiltIn_TimeBatch_0", []), results=()), "already"),
    ],
)
def test_an_input_that_cannot_be_batched_is_named(graph, message):
    with pytest.raises(tk.GraphError, match=f"node 'n', input 0: .*{message}"):
        df.compile(graph)


def test_the_name_of_a_batch_node_must_fit_a_process_point():
    with pytest.raises(tk.GraphError, match=r"input 0: .*128 bytes"):
        df.compile(flow(node("n" * 110, ["x"], input_attrs={"0": TIME}), results=()))


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (flow(node("n", ["x"])), None),
        (flow(node("n", ["x"]), attrs={N_MAPPING: True}), "the graph says so"),
        (flow(node("n", ["x"]), attrs=CATCH), "exception catching is on"),
        (batched(COUNT, attrs={N_MAPPING: False}), "input 0 of node 'n' is batched"),
        (
            one_node(df.function("p", config(1, 1, {"func_name": "F", "stream_input": True}))),
            "function 'F' of 'p' has stream input",
        ),
    ],
)
def test_n_mapping_has_its_cause(graph, cause):
    compiled = df.compile(graph)
    assert (bool(compiled.n_mapping), compiled.n_mapping.cause) == (cause is not None, cause)
    assert compiled.graph.to_dict().get("attrs", {}).get(N_MAPPING, False) == (cause is not None)


def test_a_batch_can_be_replaced_or_removed_until_it_is_compiled():
    graph = batched(COUNT | {"_count_batch_flag": 1, "other": 1})
    assert df.compile(df.with_batch(graph, "n", 0, df.TimeBatch(5))).batch("n") == df.TimeBatch(5)
    assert df.with_batch(graph, "n", 0, None).to_dict()["nodes"][1]["input_attrs"] == {"0": {"other": 1}}
    for target, port, message in ((df.compile(graph).graph, 0, "already in place"), (graph, 1, "from 0 to 0")):
        with pytest.raises(tk.GraphError, match=message):
            df.with_batch(target, "n", port, None)


def random_flow(rng, name="f", depth=0):
    builder = df.Builder(name)
    ports = [builder.input(f"x{index}") for index in range(rng.randint(1, 3))]
    for index in range(rng.randint(1, 8)):
        batches = [None, None, df.CountBatch(rng.randint(1, 9)), df.TimeBatch(-1)]
        inputs = [rng.choice(ports).batched(rng.choice(batches)) for _ in range(rng.randint(1, 3))]
        invokes = {}
        if depth < 2 and rng.random() < 0.3:
            invokes[f"key{index}"] = df.graph(f"g{index}", rng.choice([net(), random_flow(rng, "in", depth + 1)]))
        ports += builder.node(f"n{index}", inputs, udf(f"p{index}", len(inputs), 2, invokes=invokes), outputs=2)
    return builder.build(*rng.sample([port for port in ports if port.node.startswith("n")], 2))


@pytest.mark.parametrize("seed", range(40))
def test_compiling_keeps_what_reaches_an_output_and_twice_changes_nothing(seed, tmp_path):
    graph = random_flow(random.Random(seed))
    before, once = graph.to_dict(), df.compile(graph)
    assert graph.to_dict() == before
    outer = nx.DiGraph([(text.split(":")[0], name) for name, inputs in inputs_of(graph).items() for text in inputs])
    kept = {name for name in inputs_of(once.graph) if name.startswith("n") and "Batch" not in name}
    assert kept == {name for name in nx.ancestors(outer, "Node_Output") if name.startswith("n")}
    for again in (once.graph, tk.load(once.graph.save(tmp_path / "f.json")), pickle.loads(pickle.dumps(once.graph))):
        twice = df.compile(again)
        assert twice.graph.to_dict() == once.graph.to_dict()
        assert twice.process_points.equals(once.process_points) and twice.ports.equals(once.ports)
        assert twice.n_mapping == once.n_mapping

"""Checks, port mapping, configurations and lowering."""

import json
from dataclasses import replace

import pytest

import toolkit as tk
from tests.flow.flows import built_in, config, df, flow, inputs_of, net, node, one_node, udf

SCATTER, GATHER = {"_balance_scatter": True}, {"_balance_gather": True}
BODY = [net().to_dict() | {"name": "body"}]
GRAPH = df.ProcessPoint("g", "graph", graphs=("body",))


def mapping(graph, side="input"):
    ports = df.compile(graph).ports.query("direction == @side")
    return list(zip(ports["process_point"], ports["point_port"], strict=True))


def test_points_without_edges_take_the_lowest_free_ports():
    steps = udf("a").mapped([0], [2]), udf("b", 2, 1), df.graph("c", net())
    graph = one_node(*steps, inputs=4, outputs=3)
    assert mapping(graph) == [("a", 0), ("b", 0), ("b", 1), ("c", 0)]
    assert mapping(graph, "output") == [("b", 0), ("c", 0), ("a", 0)]


def test_an_edge_list_gives_the_node_port_of_each_port():
    assert mapping(one_node(udf("p", 3).mapped(inputs=[2, 0, 1]), inputs=3)) == [("p", 1), ("p", 2), ("p", 0)]


def test_an_edge_may_name_an_earlier_node():
    late = replace(built_in("late"), in_edges=(df.Edge("n", 0), df.Edge("m", 1)))
    graph = flow(node("m", ["x", "x"], built_in("early", node="m")), node("n", ["m"], late))
    assert mapping(graph) == [("early", 0), ("late", 1), ("late", 0)]


def calling(**callees):
    point = df.ProcessPoint("p", invokes=callees)
    inline = {"_toolkit_process_point_configs": json.dumps({"p": config()})}
    return flow(node("n", ["x"], point, attrs=inline, subgraphs=BODY))


def two_callers(first, second):
    return one_node(udf("p", invokes=first), udf("q", invokes=second), inputs=2, outputs=2)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (one_node(udf("p"), inputs=2), "node 'n', input 1: This port is not mapped"),
        (one_node(udf("p"), outputs=2), "node 'n', output 1: This port is not mapped"),
        (one_node(udf("p", 2).mapped([0, 0]), inputs=2), "input 0 of node 'n', which is mapped twice"),
        (one_node(udf("p"), udf("q", 0).mapped(outputs=[0])), "output 0 of node 'n', which is mapped twice"),
        (one_node(udf("p").mapped([1]), udf("q", 2, 0), inputs=3), "'q'.*input 1 of node 'n', which is mapped twice"),
        (one_node(udf("p").mapped([1])), "maps to input 1 of node 'n', which has 1 input"),
        (one_node(udf("p", 1, 2)), "maps to output 1 of node 'n', which has 1 output"),
        (
            one_node(udf("p", 2).mapped([0]), inputs=2),
            "node 'n', process point 'p': The process point has 2 inputs, but .* maps 1",
        ),
        (flow(node("n", ["x"], built_in("p", node=""))), "node 'n'.*Its input 0 is mapped to no node"),
        (flow(node("n", ["x"], built_in("p", node="z"))), "input 0 of node 'z', which is neither"),
        (flow(node("n", ["x"], built_in("p"), b"\x0a\x05p")), "node 'n': process point number 1: .* is corrupt"),
        (flow(node("n", ["x"], b"")), "node 'n': process point number 0: .*needs a name"),
        (flow(node("n", ["x"], b"\x0a\x01p\x10\x04")), "node 'n'.*invalid type 4"),
        (flow(node("n", ["x"], b"\x0a\x01p\x4a\x03\x0a\x01a")), "no value for its attribute 'a'"),
        (flow({"name": "n", "type": "FlowNode"}), "node 'n': .* needs the attribute _dflow_process_points"),
        (flow(node("m", ["x"]), {"name": "n", "type": "Relu", "inputs": ["m"]}), "node 'n': The node is a Relu"),
        (one_node(udf("p"), udf("p"), inputs=2, outputs=2), "node 'n' has the same name"),
        (
            flow(node("n", ["x"], GRAPH)),
            "Its graph 'body' is not a subgraph.*Load the dump of the stage FlowGraphPreRunBegin",
        ),
        (flow(node("n", ["x"], replace(GRAPH, graphs=()), subgraphs=BODY)), "exactly one graph, but it names 0"),
        (flow(node("n", ["x"], replace(GRAPH, type="flow_graph"), subgraphs=BODY)), "not a data-flow graph"),
        (flow(node("n", ["x"], df.model("m", "m.om").point)), "only a function can invoke"),
        (calling(k=df.ProcessPoint("q")), "invoked process point 'q': It is a function"),
        (calling(k=df.ProcessPoint("m", "inner")), "A compiled model needs"),
        (two_callers({"k": df.graph("a", net())}, {"k": df.graph("b", net())}), "key 'k' already stands for 'a'"),
        (two_callers({"k": df.model("m", "m.om")}, {"j": df.model("m", "m.om")}), "used only once"),
        (flow(node("n", ["x"], attrs=SCATTER | GATHER)), "node 'n': .* has both _balance_scatter and _balance_gather"),
        (flow(node("m", ["x"], attrs=GATHER), node("n", ["m", "x"])), "node 'n': Its producer 'm' has a balance"),
        (
            flow(node("m", ["x"], attrs={"_balance_gather": False}), node("n", ["m", "^x"], built_in("p"))),
            "'x' has none",
        ),
        (flow(node("n", ["x"], attrs={"_flow_attr": True, "_flow_attr_depth": 0})), "node 'n': _flow_attr_depth"),
        (
            flow(node("n", ["x"], input_attrs={"0": {"_flow_attr": True, "_flow_attr_enqueue_policy": "LIFO"}})),
            "node 'n', input 0: .* must be FIFO or OVERWRITE",
        ),
        (one_node(df.graph("g", net(), {"inputs_tensor_desc": [{}, {}]})), "describes 2 inputs, but the graph has 1"),
        (flow(node("n", ["x"]), results=("n", "x")), "The input 'x' is wired straight to output 1"),
        (flow(node("n", ["x", ""])), "node 'n', input 1: Nothing is connected"),
        (flow(node("n", ["x"]), results=("", "n")), "node 'out', input 0: Nothing is connected"),
        (flow(results=(), attrs={"_dflow_is_data_flow_graph": True}), "has no flow node"),
        (flow(node("n", ["x"], GRAPH, subgraphs=BODY, attrs={"_eschedEventPriority": 3})), "from 0 to 2, not 3"),
        (net(), "is not a data-flow graph"),
        (df.Builder("f"), "Call its build method"),
    ],
)
def test_what_ge_refuses_is_refused_with_its_place(graph, message):
    with pytest.raises(tk.GraphError, match=message):
        df.compile(graph)


def test_producers_that_all_balance_are_accepted():
    graph = flow(node("a", ["x"], attrs=SCATTER), node("b", ["x"], attrs=GATHER), node("n", ["a", "b"]))
    assert list(df.compile(graph)) == ["a_pp", "b_pp", "n_pp"]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("_inputs_align_max_cache_num", [0, 1024], [-1, 1025, "1"]),
        ("_inputs_align_timeout", [-1, 1, 600_000], [0, -2, 600_001]),
        ("_enable_exception_catch", [False], [True, "no"]),
    ],
)
def test_graph_attributes_have_their_ranges(name, good, bad):
    for value in good:
        assert len(df.compile(flow(node("n", ["x"]), attrs={name: value})).ports) == 2
    for value in bad:
        with pytest.raises(tk.GraphError, match=f"graph 'f': {name}"):
            df.compile(flow(node("n", ["x"]), attrs={name: value}))


def test_data_flow_graphs_nest_four_deep():
    graph = one_node(udf("p"))
    for _ in range(4):
        graph = one_node(udf("p", invokes={"k": df.graph("g", graph)}))
    assert "g/g/g/g/p" in list(df.compile(graph))
    with pytest.raises(tk.GraphError, match="nested 5 deep"):
        df.compile(one_node(udf("p", invokes={"k": df.graph("g", graph)})))


def test_user_code_is_lowered_to_a_flow_func():
    functions = {"func_name": "A", "inputs_index": [1], "outputs_index": [0]}, {"func_name": "B", "inputs_index": [0]}
    step = df.function(
        "p", config(2, 1, *functions), {"rate": 3}, {"z": df.model("m", "m.om"), "a": df.graph("g", net())}
    )
    lowered = df.compile(one_node(step, inputs=2, balance="scatter"))["p"]
    assert (lowered.name, lowered.to_dict()["attrs"]) == ("p", {"_process_node_engine_id": "UDF"})
    assert lowered.nodes["type"].tolist() == ["Data", "Data", "FlowFunc", "NetOutput"]
    assert inputs_of(lowered) == {
        "p_Data_0": [],
        "p_Data_1": [],
        "p": ["p_Data_0:0", "p_Data_1:0"],
        "p_NetOutput": ["p:0"],
    }
    assert lowered.attrs("p_Data_1") == {"index": 1}
    attrs = lowered.attrs("p")
    assert (attrs["rate"], attrs["bin_path"], attrs["_flow_func_invoke_keys"]) == (3, "w/libf.so", ["a", "z"])
    assert attrs["_balance_scatter"] and "func_name" not in attrs
    assert attrs["_flow_func_func_list"][0] == {
        "name": "A",
        "_flow_func_func_inputs_index": [1],
        "_flow_func_func_outputs_index": [0],
        "_flow_func_func_stream_input": False,
    }


def test_a_built_in_takes_its_port_counts_from_its_edges():
    step = df.built_in("p", [df.Function("_BuiltIn_A", (0, 1), (0,)), df.Function("_BuiltIn_B")], {"k": "v"})
    attrs = df.compile(one_node(step, inputs=2, outputs=3))["p"].attrs("p")
    assert (attrs["__dynamic_input_x_cnt"], attrs["__dynamic_output_x_cnt"]) == (2, 3)
    assert (attrs["func_name"], attrs["k"], "bin_path" in attrs) == ("_BuiltIn_A", "v", False)
    assert attrs["_flow_func_func_list"][1] == {
        "name": "_BuiltIn_B",
        "_flow_func_func_inputs_index": [],
        "_flow_func_func_outputs_index": [],
    }


def reads(name, *inputs):
    return {"func_name": name, "inputs_index": list(inputs)}


def pool(**changes):
    return {"total_size": 2**21, "blk_size": 256, "max_buf_size": 8192, "page_type": "normal"} | changes


def test_resources_that_ge_accepts_are_accepted():
    pools = [pool(), pool(page_type="huge"), pool(max_buf_size=8193)]
    content = config(buf_cfg=pools, heavy_load=True, running_resources_info=[{"type": "cpu", "num": 2}])
    assert df.compile(one_node(df.function("p", content))).notes.empty


@pytest.mark.parametrize(("key", "value"), [("target_bin", "f.so"), ("workspace", "my udf"), ("cmakelist_path", "a b")])
def test_a_name_that_ge_cannot_build_with_gets_a_warning(key, value):
    [message] = df.compile(one_node(df.function("p", config(**{key: value})))).notes["message"]
    assert "refuse to build" in message and key in message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (config(2, 1, reads("A", 0), reads("A", 1)), "Two functions are named 'A'"),
        (config(2, 1, reads("A", 0), reads("B", 0)), "Input 0 is read by 'A' and again by 'B'"),
        (config(2, 1, reads("A", 0)), "Input 1 is read by no function"),
        (config(2, 1, {"func_name": "A"}, {"func_name": "B"}), "With several functions"),
        (config(1, 1, reads("A", 1)), "function 'A': A port in inputs_index"),
        (config(1, 1, reads("A")), "'inputs_index' is empty"),
        (config(1, 1, {"func_name": "A", "outputs_index": [1]}), "A port in outputs_index"),
        (config(1, 1, {}), "'func_name'"),
        (config(func_list=[]), "at least one function"),
        (config(func_list=["A"]), "a list of objects"),
        (config(10**9), "'input_num'"),
        (config(workspace=""), "'workspace'"),
        (config(heavy_load="true"), "'heavy_load' must be true or false"),
        (config(visible_device_enable=1), "'visible_device_enable' must be true or false"),
        (config(built_in_flow_func=0), "'built_in_flow_func' must be true or false"),
        (config(1, 1, {"func_name": "A", "stream_input": 1}), "'stream_input' must be true or false"),
        (config(compiler=["gcc"]), "'compiler' must be a string"),
        (config(running_resources_info=[{"type": "cpu", "num": 0.5}]), "entry 0: 'num' must be a whole number"),
        (config(running_resources_info=[{"num": 1}]), "'type' is missing"),
        (config(running_resources_info=[]), "'running_resources_info' is empty"),
        (config(buf_cfg=[]), "'buf_cfg' is empty"),
        (config(buf_cfg=[pool(blk_size=300)]), "a power of two"),
        (config(buf_cfg=[pool(blk_size=0)]), "'blk_size' must be a whole number"),
        (config(buf_cfg=[pool(blk_size=2**22)]), "'blk_size' must be a whole number"),
        (config(buf_cfg=[pool(max_buf_size=128)]), "at least 'blk_size'"),
        (config(buf_cfg=[pool(max_buf_size=2**21)]), "below 'total_size'"),
        (config(buf_cfg=[pool(total_size=12288, blk_size=8192)]), "a multiple of 'blk_size'"),
        (config(buf_cfg=[pool(total_size=2**20 + 256)]), "a multiple of a normal page"),
        (config(buf_cfg=[pool(total_size=2**20, page_type="huge")]), "a multiple of a huge page"),
        (config(buf_cfg=[pool(page_type="large")]), "'normal' or 'huge'"),
        (config(buf_cfg=[pool(), pool()]), "entry 1: .*Sort the entries"),
        (config(buf_cfg=[pool(max_buf_size=256 + size) for size in range(65)]), "GE allows 64"),
        (config(gain=float("nan")), "JSON has no NaN"),
        ("{", "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        ("[]", "must hold a JSON object"),
        (" " * 2**21, "the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_configuration_is_named(content, message, tmp_path):
    (tmp_path / "f.json").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(tk.ToolkitError, match=rf"node 'n', process point 'p': its configuration .*f\.json.*{message}"):
        df.compile(one_node(df.function("p", tmp_path / "f.json")))


def test_a_configuration_is_found_beside_the_graph_and_only_read(tmp_path):
    script = tmp_path / "build.sh"
    script.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    script.chmod(0o755)
    content = config(workspace=str(tmp_path), target_bin="build.sh", compiler=str(script), cmakelist_path=str(script))
    (tmp_path / "f.json").write_text(json.dumps(content, indent=1), encoding="utf-8-sig", newline="\r\n")
    graph = tk.load(one_node(df.function("p", "f.json")).save(tmp_path / "flow.json"))
    assert df.compile(graph)["p"].attrs("p")["bin_path"] == str(script)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("file", ["absent.json", ".", "", "a\0b", "x" * 5000], ids=len)
def test_a_missing_configuration_can_be_passed_to_compile(file):
    graph = one_node(df.function("p", file))
    with pytest.raises(tk.FormatError, match="configs="):
        df.compile(graph)
    built_in_code = config(workspace="", built_in_flow_func=True)
    assert df.compile(graph, configs={"p": built_in_code}).process_points["functions"].tolist() == [("F",)]
    with pytest.raises(tk.OptionError, match="'q', which is no process point"):
        df.compile(graph, configs={"p": config(), "q": config()})


def test_a_nested_flow_is_compiled_in_a_scope_of_its_own():
    inner = df.with_batch(one_node(df.graph("p", net())), "n", 0, df.CountBatch(2))
    compiled = df.compile(one_node(udf("p", invokes={"a": df.graph("left", inner), "b": df.graph("right", inner)})))
    batch = "n__BuiltIn_CountBatch_0"
    assert list(compiled) == ["p", "left", "right", "left/p", f"left/{batch}", "right/p", f"right/{batch}"]
    assert compiled.process_points["type"].tolist()[:4] == ["function", "flow_graph", "flow_graph", "graph"]
    assert compiled["right/p"].nodes["name"].tolist() == ["data", "a", "out"]
    assert not compiled.n_mapping and df.compile(compiled["left"]).n_mapping
    assert "CountBatch" in compiled.draw("left").svg


def test_a_model_has_no_graph_and_an_unknown_point_gets_a_hint():
    compiled = df.compile(one_node(udf("main", invokes={"k": df.model("m", "m.om")})))
    for name, message in (("m", r"Load 'm\.om'"), ("mian", "Did you mean 'main'")):
        with pytest.raises(tk.GraphError, match=message):
            compiled[name]

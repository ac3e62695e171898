import pytest

import toolkit as tk
from tests.flow.flows import POINTS, config, df, inputs_of, net, one_node, udf
from tests.graphs import graph_dict
from toolkit.ui.explorer.flow_batching import BatchSettings


def test_the_builder_writes_ges_attributes():
    builder = df.Builder("f", exception_catch=True, align_cache=8, align_timeout=100, align_dropout=True, queue_depth=4)
    x, y = builder.input("x", [2, -1], "int8"), builder.input("y")
    left, right = builder.node("n", [y, x], udf("p", 2, 2), outputs=2, balance="gather")
    graph = builder.build(right, left)
    assert inputs_of(graph) == {"x": [], "y": [], "n": ["y:0", "x:0"], "Node_Output": ["n:1", "n:0"]}
    assert graph.attrs("y") == {"index": 1} and graph.attrs("n")["_balance_gather"]
    assert graph.to_dict()["attrs"] == {
        **{"_dflow_is_data_flow_graph": True, "_enable_exception_catch": True, "_inputs_align_max_cache_num": 8},
        **{"_inputs_align_timeout": 100, "_inputs_align_dropout": True},
        **{"_flow_attr": True, "_flow_attr_depth": 4, "_flow_attr_enqueue_policy": "FIFO"},
    }


def test_a_flow_saves_and_loads_without_loss(tmp_path):
    graph = one_node(
        udf("p", attrs={"raw": b"\xff\0", "n": 200}, invokes={"k": df.graph("g", tk.samples.load("control_flow"))})
    )
    graph = df.with_batch(graph, "n", 0, df.TimeBatch(5))
    assert tk.load(graph.save(tmp_path / "f.json")).to_dict() == graph.to_dict()
    assert tk.Graph.from_networkx(graph.to_networkx()).to_dict() == graph.to_dict()


def test_a_flow_goes_through_air_before_and_after_compiling(tmp_path):
    graph = one_node(udf("p", attrs={"n": 200}), df.graph("g", net()), inputs=2, outputs=2)
    graph = df.with_batch(graph, "n", 1, df.CountBatch(300))
    expected, loaded = df.compile(graph), tk.load(graph.save(tmp_path / "f.air"))
    assert loaded.attrs("n")[POINTS] == graph.attrs("n")[POINTS]
    for again in (loaded, tk.load(df.compile(loaded).graph.save(tmp_path / "compiled.air"))):
        assert df.compile(again).ports.equals(expected.ports)
        assert df.compile(again).process_points.equals(expected.process_points)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b, x: b.input("x"), "already has a node named 'x'"),
        (lambda b, x: b.node("n", x), "node 'n': A flow node needs at least one process point"),
        (lambda b, x: b.node("n", "x", udf("p")), "node 'n', input 0: A producer must be"),
        (lambda b, x: b.node("n", x, net()), "A process point must come from"),
        (lambda b, x: b.node("n", x, df.model("m", "m.om")), "only a function can invoke"),
        (lambda b, x: b.node("n", x, df.graph("g", one_node(udf("p")))), "only a function can invoke"),
        (lambda b, x: b.node("n", x, udf("p"), balance="both"), "balance must be"),
        (lambda b, x: b.node("n", x, udf("p"), queue_policy="fifo"), "FIFO or OVERWRITE"),
        (lambda b, x: b.node("n", x, udf("p"))[1], "node 'n': An output must be a whole number from 0 to 0"),
        (lambda b, x: b.build(b.node("n", x, udf("p"), outputs=0)), "output 0: The node 'n'"),
        (lambda b, x: b.node("n", x.batched([df.TimeBatch(1), df.CountBatch(1)]), udf("p")), "input 0: .*never both"),
        (lambda b, x: b.node("n", x.batched(df.TimeBatch(1)).batched(df.CountBatch(1)), udf("p")), "'n', input 0"),
        (lambda b, x: b.build(x.batched(df.TimeBatch(1))), "Only the input of a flow node"),
        (lambda b, x: udf("p", invokes={"k": udf("q")}), "key 'k': A function can invoke only"),
        (lambda b, x: udf("p").mapped([-1]), "A port must be"),
        (lambda b, x: df.function("p", config(workspace={1})), "is not JSON"),
        (lambda b, x: df.function("p", 3), "a path or a dict"),
        (lambda b, x: df.graph("g", graph_dict("a>b")), r"must be a tk\.Graph"),
        (lambda b, x: df.graph("g", net(), {"build_options": {"k": 1}}), "'build_options' must map"),
        (lambda b, x: df.graph("g", net(), {"inputs_tensor_desc": [{"data_type": 0}]}), "'data_type' must be a string"),
        (lambda b, x: df.Builder("f", exception_catch=True), "needs input alignment"),
    ],
)
def test_mistakes_are_refused_where_they_are_made(mistake, message):
    builder = df.Builder("f")
    with pytest.raises(tk.GraphError, match=message):
        mistake(builder, builder.input("x"))


def test_the_drawing_shows_boxes_calls_and_names_as_text():
    builder = df.Builder("f")
    step = udf("<b>p</b>", invokes={"my key": df.model("m", "m.om")})
    builder.input("unused")
    picture = df.compile(builder.build(builder.node('n"\\', builder.input("x").batched(df.CountBatch(3)), step))).draw()
    assert all(text in picture.svg for text in ("&lt;b&gt;p&lt;/b&gt;", "n&quot;\\", "my key", "3 items", "unused"))
    assert [picture.dot.count(word) for word in ("cluster_", "dashed", "dotted", "->")] == [1, 1, 1, 5]


def test_a_large_flow_is_not_drawn():
    builder = df.Builder("f")
    ports = [builder.input(f"x{index}") for index in range(600)]
    with pytest.raises(tk.PlanError, match="602 boxes"):
        df.compile(builder.build(builder.node("n", ports, udf("p", 600)))).draw()


def test_the_widget_applies_good_settings_and_reports_bad_ones():
    widget = BatchSettings(tk.samples.load("pipeline"))
    assert (widget.input.value, widget.kind.value, widget.settings["timeout"].value) == (("see", 0), "count", 50)
    widget.settings["batch_size"].value = 16
    widget.settings["slide_stride"].value = 17
    assert "slide_stride must be" in widget.status.value
    assert widget.flow.batch("see") == df.CountBatch(16, timeout=50, padding=True)
    widget.kind.value = "none"
    widget.input.value = ("hear", 0)
    assert (widget.kind.value, widget.settings["window"].value) == ("time", 2000)
    widget.kind.value = "none"
    assert "N-mapping is off" in widget.status.value and not df.compile(widget.graph).n_mapping


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: df.function("p", None, invokes=[df.model("m", "m.om")]), "'p': invokes must be a dict"),
        (lambda: df.function("p", None, attrs=["n"]), "'p': attrs must be a dict"),
        (lambda: df.built_in("p", ["_BuiltIn_TimeBatch"]), "'p': .* must be a list of Function"),
        (lambda: df.built_in("p", None), "'p': .* must be a list of Function"),
        (lambda: df.model("m", None), "'m': .* by its path"),
        (lambda: (builder := df.Builder("f")).build(builder.input("x", 8)), "'x'.*'shape' must be a list"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(call, message):
    with pytest.raises(tk.ToolkitError, match=message):
        call()

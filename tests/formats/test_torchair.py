import json
import random

import pytest

import toolkit as tk
from tests.formats.torchair_files import Traced, linear
from tests.shared import SHARED, needs_shared
from toolkit.formats.ge.attr_values import write_attrs
from toolkit.formats.torchair.sizes import Symbolic, parse_sizes
from toolkit.graph.source import InputKind


def shapes(graph):
    return dict(zip(graph.nodes["name"], graph.nodes["shape"], strict=True))


@pytest.mark.parametrize("name", ["dump.txt", "export.air"])
@pytest.mark.parametrize(("given", "batch", "rows"), [(None, -1, -1), ({"s0": 4}, 4, 8), ({"x": [4, 2, 64]}, 4, 8)])
def test_every_operator_has_its_own_shape_and_not_that_of_a_later_view(name, given, batch, rows, tmp_path):
    graph = tk.load(linear().write(tmp_path, name), input_shapes=given)
    shown = shapes(graph)
    assert shown["square"] == shown["relu"] == (batch, 2, 64)
    assert (shown["w"], shown["flat"], shown["mm"]) == ((4096, 64), (rows, 64), (rows, 4096))
    assert graph.nodes.set_index("name").loc["square", "dtype"] == "bf16"
    assert graph.data.source.kind == InputKind.TORCHAIR
    assert graph.data.source.options == {"ge.topoSortingMode": "1"}


@pytest.mark.parametrize(("batch", "expected"), [("4", None), ("s0", (-2,))])
def test_a_shape_that_nothing_tells_is_no_scalar(batch, expected, tmp_path):
    traced = linear(batch)
    traced.graph.op[2].type = "Custom"
    graph = tk.load(traced.write(tmp_path))
    assert shapes(graph)["square"] == expected
    assert any("later view" in note and "'relu'" in note for note in graph.data.source.notes)


def test_a_tiled_weight_has_its_origin_shape(tmp_path):
    traced = Traced()
    weight = traced.op("w", "Data", traced="64, 4096").output_desc[0]
    weight.layout = "FRACTAL_NZ"
    write_attrs(weight.attr, {"origin_shape": [4096, 64], "origin_shape_initialized": True})
    assert shapes(tk.load(traced.write(tmp_path))) == {"w": (4096, 64)}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"s7": 4}, "no input or symbolic size named 's7'"),
        ({"x": [4, 3, 64]}, "size 1 of input 'x' is fixed at 2"),
        ({"x": [4, 2, 64], "s0": 5}, "s0, which is already 5"),
        ({"x": [4]}, "3 dimensions"),
        ({"s0": [4, 4]}, "one number"),
    ],
)
def test_sizes_that_do_not_fit_the_trace_are_refused(given, cause, tmp_path):
    with pytest.raises(tk.OptionError, match=cause):
        tk.load(linear().write(tmp_path), input_shapes=given)


def test_given_sizes_are_not_silently_lost_in_an_air_file(tmp_path):
    with pytest.raises(tk.FormatError, match="input_shapes"):
        tk.load(linear().write(tmp_path, "a.air"), input_shapes={"s0": 4}).save(tmp_path / "b.air")


@pytest.mark.parametrize("seed", range(20))
def test_arithmetic_on_symbols_is_that_of_python(seed):
    rng = random.Random(seed)
    a, b, c = (rng.randrange(1, 500) for _ in range(3))
    text = f"s0*s1 + {c}, (s0 + {c})//s1, Max(1, s0 - s1), Mod(s0, {c}), CeilToInt(IntTrueDiv(s0, s1)), s0**2"
    assert parse_sizes(text, {"s0": a, "s1": b}) == (a * b + c, (a + c) // b, max(1, a - b), a % c, -(-a // b), a * a)


@pytest.mark.parametrize("text", ["print(1)", "9**9**9", "1//0", "s0.real", "'a'*3", "1.5"])
def test_what_is_no_arithmetic_is_an_unknown_size(text):
    assert isinstance(parse_sizes(text, {"s0": 2})[0], Symbolic)


def test_the_options_beside_an_export_are_read_kept_and_never_replaced(tmp_path):
    scopes = {"global": {"ge.oo.level": "O1", "ge.topoSortingMode": "0"}, "graph": {"ge.topoSortingMode": "3"}}
    options = tmp_path / "options.json"
    options.write_text(json.dumps({"compile options": scopes}), encoding="utf-8-sig")
    graph = tk.load(linear().write(tmp_path, "export.air"))
    expected = {"ge.oo.level": "O1", "ge.topoSortingMode": "3"}
    assert graph.data.source.options == tk.load(graph.save(tmp_path / "g.json")).data.source.options == expected
    with pytest.raises(tk.FormatError, match="input file"):
        graph.save(options)
    options.write_text("{")
    with pytest.raises(tk.FormatError, match=r"options\.json"):
        tk.load(tmp_path / "export.air")
    assert len(tk.load(linear().write(tmp_path, "dump.txt"))) == len(graph)


@needs_shared
@pytest.mark.parametrize("model", ["decoder_static", "decoder_dynamic", "hf_llama", "moe_scopes", "recsys_static"])
def test_real_dumps_have_the_shapes_that_pytorch_traced(model):
    folder = SHARED / "real/torchair"
    facts = json.loads((folder / "facts.json").read_text())[model]
    shown = shapes(tk.load(folder / facts["files"][0]))
    assert {name: list(shown[name]) for name in facts["true_shapes"]} == {
        name: shape for name, (shape, _) in facts["true_shapes"].items()
    }


@pytest.mark.parametrize(("stage", "is_early"), [("original", True), ("optimized", False)])
def test_a_dump_from_before_the_passes_of_torchair_says_so_with_every_time(stage, is_early, tmp_path):
    path = linear().write(tmp_path, f"dynamo_{stage}_graph_1_rank_0_pid_7_ts_1.txt")
    assert ("GE never gets" in " ".join(tk.plan(path).simulate().caveats)) == is_early

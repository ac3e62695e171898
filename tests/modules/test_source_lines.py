"""File and line from torchair's .py dump."""

import random
import shutil

import pytest

import toolkit as tk
from tests.modules.traces import HEADER, LINEAR, SEQUENTIAL, Call, traced
from tests.shared import SHARED, needs_shared

OPERATORS = [("Relu", "layers.0"), ("Split", "layers.0"), ("Relu_1", "layers.1"), ("Split_1", "layers.1"), ("Add", "")]
CODE = """
raise SystemExit("this file must never run")
# File "net.py", line 7, in forward    x = relu(x)
## FX Code: relu: torch.float16[4]meta = torch.ops.aten.relu.default(x)
Relu_0 = ge.Relu(x_0, node_name="Relu")
# File "net.py", line 8, in forward    x, _ = split(x)
## FX Code: split = torch.ops.aten.split.Tensor(relu)
[Split_0, Split_1] = ge.Split(Relu_0)
## FX Code: relu_1: torch.float16[4]meta = torch.ops.aten.relu.default(x)
Relu_1_0 = ge.Relu(Split_0, node_name="Relu_1")
## FX Code: split_1 = torch.ops.aten.split.Tensor(relu_1)
[Split_1_0, Split_1_1] = ge.Split(Relu_1_0)
# File "C:\\模型\\net.py", line 20, in forward    return x + 1
## FX Code: add = torch.ops.aten.add.Tensor(x, 1)
Add_0 = ge.Add(Split_1_0, node_name="Add")
"""


def dump(path, with_modules=True):
    described = 'output_desc { dtype: DT_FLOAT16 layout: "ND" }'
    lines = [f'op {{ name: "x" type: "Data" {described} }}']
    previous = "x"
    for name, module in OPERATORS:
        stack = f"{{'1': (\\\"L['self'].{module}\\\", <class 'net.Layer'>)}}"
        attr = f'attr {{ key: "nn_module_stack" value {{ s: "{stack}" }} }}' if module and with_modules else ""
        lines.append(
            f'op {{ name: "{name}" type: "{name.partition("_")[0]}" input: "{previous}:0" {attr} {described} }}'
        )
        previous = name
    path.write_text("\n".join(lines))
    return path


def lines_of(path):
    return tk.load(path).nodes["line"].fillna(0).tolist()[1:]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_repeat_takes_the_lines_of_the_first_layer(tmp_path, newline):
    (tmp_path / "g.py").write_text(HEADER + CODE, "utf-8-sig", newline=newline)
    assert lines_of(dump(tmp_path / "g.txt")) == [7, 8, 7, 8, 20]
    assert tk.load(tmp_path / "g.txt").nodes["file"].iloc[-1] == "C:\\模型\\net.py"


def test_without_modules_a_repeat_has_no_line_rather_than_the_last_one(tmp_path):
    (tmp_path / "g.py").write_text(HEADER + CODE)
    assert lines_of(dump(tmp_path / "g.txt", with_modules=False)) == [7, 8, 0, 0, 20]


def test_the_py_dump_of_another_run_is_found_and_is_never_overwritten(tmp_path):
    code = tmp_path / "dynamo_optimized_graph_1_rank_0_pid_7_ts_20.py"
    code.write_text(HEADER + CODE)
    graph = dump(tmp_path / "dynamo_optimized_graph_1_rank_0_pid_9_ts_30.txt")
    assert lines_of(graph) == [7, 8, 7, 8, 20]
    with pytest.raises(tk.ToolkitError):
        tk.plan(tk.load(graph), labels={"Add": "s"}).export(code, replace=True)


@pytest.mark.parametrize(
    "code", [CODE, HEADER + CODE.replace("Relu_1", "Gelu"), HEADER + CODE + "Add_1_0 = ge.Add(Add_0)"]
)
def test_a_script_or_the_dump_of_another_graph_is_left_alone(tmp_path, code):
    (tmp_path / "g.py").write_text(code)
    assert lines_of(dump(tmp_path / "g.txt")) == [0] * 5


def test_a_damaged_comment_does_not_pass_for_the_one_before(tmp_path):
    (tmp_path / "g.py").write_text(HEADER + CODE.replace("line 8", "line\xa08"), "utf-8")
    assert lines_of(dump(tmp_path / "g.txt")) == [7, 0, 7, 0, 20]


def test_lines_outlast_a_save(tmp_path):
    (tmp_path / "g.py").write_text(HEADER + CODE)
    assert lines_of(tk.load(dump(tmp_path / "g.txt")).save(tmp_path / "saved.json")) == [7, 8, 7, 8, 20]


@needs_shared
def test_real_lines_hold_the_call_that_made_the_operator(tmp_path):
    folder = SHARED / "real/torchair"
    source = (folder / "models.py").read_text().splitlines()
    nodes = tk.load(folder / "moe_plain.txt.gz").nodes
    for kind, call in {"GroupedMatmul": "npu_grouped_matmul", "SwiGlu": "swiglu", "AddRmsNorm": "rms_norm"}.items():
        assert all(call in source[line - 1] for line in nodes["line"][nodes["type"] == kind])
    shutil.copy(folder / "moe_plain.py", tmp_path / "moe_61.py")
    assert tk.load(shutil.copy(folder / "moe_61.txt.gz", tmp_path)).nodes["line"].isna().all()


CLASSES = {"layers.*": "net.Layer", "tables.*": LINEAR, "proj": LINEAR, "mlp": SEQUENTIAL, "mlp.*": LINEAR}


def shown_lines(folder, calls, in_the_code=None):
    return traced(folder, calls, CLASSES, in_the_code).nodes["line"].fillna(0).tolist()[1:]


def test_layers_that_take_different_ways_never_get_each_others_lines(tmp_path):
    even = [("Tanh", 5), ("Add", 6), ("Add", 9)]
    odd = [("Add", 8), ("Add", 9)]
    calls = [Call(*call, f"layers.{layer}") for layer, way in enumerate([even, odd, even, odd]) for call in way]
    assert shown_lines(tmp_path, calls) == [5, 6, 9, 8, 0, 5, 6, 9, 8, 0]


def test_a_line_that_is_shown_is_right(tmp_path):
    chance = random.Random(0)
    shown = 0
    for _ in range(40):
        statements = [
            (chance.choice(["Add", "Mul"]), line, chance.choice(["", ".proj", ".tables.0"])) for line in range(1, 7)
        ]
        ways = [sorted(chance.sample(statements, 4), key=lambda each: each[1]) for _ in range(2)]
        calls = [
            Call(kind, line, f"layers.{layer}{inner}")
            for layer in range(5)
            for kind, line, inner in chance.choice(ways)
        ]
        lines = shown_lines(tmp_path, calls)
        assert all(line in (0, call.line) for line, call in zip(lines, calls, strict=True))
        shown += sum(map(bool, lines))
    assert shown > 400


def test_pytorchs_modules_in_a_loop_or_a_sequence_have_the_line_of_the_call(tmp_path):
    calls = [Call("Add", 3, f"tables.{table}") for table in range(3)]
    calls += [Call("Mul", 4, "mlp.0"), Call("Relu", 4, "mlp.1")]
    assert shown_lines(tmp_path, calls) == [3, 3, 3, 4, 4]


def test_a_line_of_torchair_is_not_the_users(tmp_path):
    waiting = Call("Identity", 30, file="/env/site-packages/torch_npu/dynamo/torchair/scope/_wait_tensor.py")
    assert shown_lines(tmp_path, [Call("Add", 3), waiting]) == [3, 0]


def test_the_py_dump_from_before_an_edit_gives_no_lines(tmp_path):
    before = [Call("Add" if line % 2 else "Mul", line) for line in range(1, 60)]
    assert all(shown_lines(tmp_path, before))
    in_a_scope = [before[0]._replace(label="side"), *before[1:]]
    assert all(shown_lines(tmp_path, in_a_scope))
    for edited in (in_a_scope, [Call("Mul", 1), *before]):
        assert not any(shown_lines(tmp_path, edited, in_the_code=before))

"""atc's command has the sizes and gears with which the model was planned."""

import shlex

import pytest

import toolkit as tk
from tests.formats.test_gears import PAIR, onnx_file


def size_flags(plan):
    return shlex.split(plan.given.command("atc"), comments=True)[2:]


@pytest.mark.parametrize(
    ("arguments", "flags"),
    [
        ({}, ["--input_shape=x:-1,-1;z:-1,-1"]),
        ({"input_shapes": {"a": 1, "b": 2, "z": [3, 4]}}, ["--input_shape=x:1,2;z:3,4"]),
        ({"input_shapes": {"a": "1~8", "b": 2, "z": ["2~", 4]}}, ["--input_shape=x:1~8,2;z:-1,4"]),
        (
            {"gears": [[1], [5]], "input_shapes": {"b": 2, "d": 3}},
            ["--input_shape=x:-1,2;z:-1,3", "--dynamic_batch_size=1,5"],
        ),
        (
            {"gears": [[1, 2], [5, 6]]},
            ["--input_shape=x:-1,-1;z:-1,-1", "--input_format=ND", "--dynamic_dims=1,2,1,2;5,6,5,6"],
        ),
        (
            {"dynamic_dims": "1,2,3;5,6,7", "input_shapes": {"z": [9, -1], "x": [-1, -1]}},
            ["--input_shape=x:-1,-1;z:9,-1", "--input_format=ND", "--dynamic_dims=2,3,1;6,7,5"],
        ),
        ({"dynamic_image_size": "1,2;5,6"}, ["--input_shape=x:-1,-1;z:-1,-1", "--dynamic_image_size=1,2;5,6"]),
    ],
)
def test_the_command_has_the_planned_sizes(arguments, flags, tmp_path):
    assert size_flags(tk.plan(tk.load(onnx_file(tmp_path, PAIR), **arguments))) == flags


def test_a_model_whose_sizes_are_its_own_needs_no_flag(tmp_path):
    assert size_flags(tk.plan(onnx_file(tmp_path, "g (float[2] x) => (float[2] y) { y = Relu(x) }"))) == []


def test_an_export_is_compiled_with_the_sizes_that_its_pass_looks_for(tmp_path):
    plan = tk.plan(tk.load(onnx_file(tmp_path), input_shapes={"n": 4}), labels={"Relu_1": "side"})
    assert "--input_shape=x:4,2048" in " ".join(plan.export(tmp_path / "streams.py").steps)


def test_a_saved_graph_keeps_its_sizes_in_the_command(tmp_path):
    saved = tk.load(onnx_file(tmp_path), input_shapes={"n": 4}).save(tmp_path / "saved.json")
    assert size_flags(tk.plan(saved)) == ["--input_shape=x:4,2048;w:2048,2048"]

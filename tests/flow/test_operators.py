import random

import pytest

import toolkit as tk
from tests.flow.flows import N_MAPPING, POINTS, df


def test_a_flow_node_has_numbered_ports():
    node = df.flow_node("n", 2, 3)
    assert (node["type"], len(node["inputs"]), len(node["outputs"])) == ("FlowNode", 2, 3)
    assert node["attrs"]["_input_name_key"] == ["input0", "input1"]
    assert node["attrs"]["_output_name_key"] == ["output0", "output1", "output2"]
    assert df.flow_node("n", 0, 0)["attrs"] == {}


def test_a_flow_func_counts_its_outputs_under_the_name_x():
    attrs = df.flow_func("f", 2, 1)["attrs"]
    assert (attrs["_input_name_key"], attrs["_output_name_key"]) == (["x0", "x1"], ["y0"])
    assert (attrs["__dynamic_input_x_cnt"], attrs["__dynamic_output_x_cnt"]) == (2, 1)


@pytest.mark.parametrize("count", [-1, 1.5, True, 2**32])
def test_a_bad_port_count_is_refused(count):
    with pytest.raises(tk.GraphError, match="node 'n': The number of outputs"):
        df.flow_node("n", 1, count)


def test_a_bound_built_in_matches_bytes_worked_out_from_the_field_numbers():
    point = df.built_in_point("p", [df.Function("F", (0, 1), (0,))], {"w": 300, "a": 0, "b": False})
    expected = """
        0a 01 70
        22 0a  0a 01 46  12 02 00 01  1a 01 00
        3a 03  0a 01 6e
        3a 05  0a 01 6e  10 01
        42 03  0a 01 6e
        4a 07  0a 01 61  12 02 18 00
        4a 07  0a 01 62  12 02 28 00
        4a 08  0a 01 77  12 03 18 ac 02
        50 01
    """
    # The type FUNCTION and port 0 are zeros and absent; a zero in an attribute is written; keys are sorted.
    assert df.bind(point, df.flow_node("n", 2, 1))["attrs"][POINTS] == [bytes.fromhex(expected)]


def test_invoked_points_and_extended_attributes_match_their_field_numbers():
    inner = df.ProcessPoint("m", "inner", extend_attrs={"k": "v"})
    point = df.ProcessPoint("p", config_file="c", invokes={"i": inner})
    assert point.to_bytes() == bytes.fromhex("0a0170 1a0163 3212 0a0169 120d 0a016d 1002 5a06 0a016b 120176")


def test_map_entries_may_come_in_any_order():
    a, b = (bytes.fromhex(f"4a07 0a01{key} 12021801") for key in ("61", "62"))
    first, second = (df.ProcessPoint.from_bytes(b"\x0a\x01p" + entries) for entries in (a + b, b + a))
    assert first == second
    assert second.to_bytes() == b"\x0a\x01p" + a + b


def test_every_kind_of_attribute_survives():
    attrs = {"s": "流", "raw": b"\xff", "i": -1, "f": 0.5, "b": True, "ll": [[1], [2, 3]], "dt": {"data_type": 3}}
    attrs |= {"ss": ["a"], "is": [1], "fs": [0.25], "bs": [False], "dts": [{"data_type": 0}]}
    point = df.ProcessPoint("p", attrs=attrs)
    assert df.ProcessPoint.from_bytes(point.to_bytes()) == point


@pytest.mark.parametrize("value", [None, 2**70, [1, "a"], object()])
def test_an_attribute_that_ge_cannot_hold_is_refused(value):
    with pytest.raises(tk.GraphError, match="process point 'p' cannot be stored"):
        df.ProcessPoint("p", attrs={"a": value}).to_bytes()


def test_binding_replaces_the_list_and_refuses_a_bound_point():
    node = df.bind(df.built_in_point("first", []), df.flow_node("n", 1, 1))
    [raw] = df.bind(df.built_in_point("second", []), node)["attrs"][POINTS]
    bound = df.ProcessPoint.from_bytes(raw)
    assert (bound.name, bound.in_edges, bound.out_edges) == ("second", (("n", 0),), (("n", 0),))
    with pytest.raises(tk.GraphError, match="node 'n': The process point 'second' is already bound"):
        df.bind(bound, node)


@pytest.mark.parametrize("before", [{}, {N_MAPPING: False}, {N_MAPPING: True}])
def test_the_n_mapping_flag_is_ensured_on_a_copy(before):
    given = dict(before)
    assert df.ensure_n_mapping(given) == {N_MAPPING: True}
    assert given == before


def test_a_name_holds_128_bytes():
    assert df.ProcessPoint("a" * 128).name
    with pytest.raises(tk.GraphError, match="128 bytes"):
        df.ProcessPoint("流" * 43)


def test_damaged_bytes_decode_or_raise_our_error():
    raw, rng, refused = df.compile(tk.samples.load("pipeline")).process_point("search").to_bytes(), random.Random(0), 0
    for _ in range(2000):
        damaged = bytearray(raw[: rng.randrange(1, 2 * len(raw))])
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        try:
            df.ProcessPoint.from_bytes(bytes(damaged))
        except tk.GraphError:
            refused += 1
    assert refused > 1000

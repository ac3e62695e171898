import pytest

import toolkit as tk
from tests.diagnose.helpers import FLOAT, OPEN, kinds, op, plan_of, row
from tests.graphs import graph_dict, graph_of

AICPU = "DNN_VM_AICPU"
FROM_ATC = {"model_attrs": {"atc_cmdline": "atc --model=m.onnx"}}


def test_an_ai_cpu_operator_that_the_step_waits_for_is_named_with_what_it_holds_up():
    problem = row(plan_of("data>a>cpu>b>out", a=100, cpu=300, b=100), "aicpu")
    assert (problem.node, problem.cost_us) == ("cpu", 300)
    assert "no AI Core kernel" in problem.message and "holds up Relu 'b'" in problem.message


def test_an_ai_cpu_operator_that_other_work_hides_is_no_problem():
    assert kinds(plan_of("data>a>b>out data>cpu>b", a=400, cpu=300, b=100)) == []


def test_only_the_exposed_part_of_an_ai_cpu_operator_is_at_stake():
    problem = row(plan_of("data>a>b>out data>cpu>b", a=200, cpu=300, b=100), "aicpu", None, tk.Device(sync_us=0))
    assert problem.cost_us == 100


def test_a_guessed_engine_is_said_to_be_one():
    guessed = row(plan_of("data>cpu>out", cpu=300), "aicpu")
    recorded = row(plan_of("data>cpu>out", cpu=op("Unique", 300, engine=AICPU)), "aicpu")
    assert guessed.is_estimate and "guess" in guessed.message
    assert not recorded.is_estimate and "guess" not in recorded.message


@pytest.mark.parametrize(("on_ai_cpu", "nodes"), [("a", ["a"]), ("cpu", ["cpu"]), ("neither", [])])
def test_a_profile_outranks_a_guessed_engine(tmp_path, on_ai_cpu, nodes):
    lines = [f"{name},{'AI_CPU' if name == on_ai_cpu else 'AI_CORE'},100" for name in ("a", "cpu")]
    path = tmp_path / "op_summary.csv"
    path.write_text("\n".join(["Op Name,Task Type,Task Duration(us)", *lines]))
    table = tk.plan(graph_of("data>a>cpu>out")).diagnose(path).query("kind == 'aicpu'")
    assert table["node"].tolist() == nodes and not table["is_estimate"].any()


def test_a_wide_data_type_is_blamed_and_the_narrow_one_is_tried():
    wide = {"outputs": [{"shape": [64, 64], "dtype": "int64"}]}
    problem = row(tk.plan(graph_of("data>a>out", data=wide, a={"type": "Add", "engine": AICPU, **wide})), "aicpu")
    assert "int64" in problem.message and "estimate" in problem.message
    assert problem.remedy.startswith("Use int32") and problem.speedup_low > 1


def test_the_wait_for_data_is_reported_only_if_its_time_is_known():
    assert "aicpu" not in kinds(tk.plan(graph_of("next>a>out")))
    assert "input pipeline" in row(plan_of("next>a>out", next=500, a=100), "aicpu").remedy


def test_nodes_that_ge_inserts_on_ai_cpu_get_advice_that_the_user_can_follow():
    half = FLOAT | {"dtype": "float16"}
    fields = {"cast": op("Cast", 200, half, engine=AICPU), "sync": op("CacheUpdate", 100, half), "a": op("Relu", 100)}
    graph = graph_dict("data>cast>sync>a>out", data={"outputs": [FLOAT]}, **fields)
    plan = tk.plan(tk.Graph.from_dict(graph | FROM_ATC))
    of_cast, of_sync = plan.diagnose().query("kind == 'aicpu'")["remedy"]
    assert '--input_fp16_nodes="data"' in of_cast and "goes away" in of_sync


def lookups_beside_a_tower(**options):
    fields = {name: op("Add", 400, OPEN, engine=AICPU) for name in ("cpu1", "cpu2")}
    fields |= {name: op("Relu", 400, OPEN) for name in ("a", "b", "c")}
    return plan_of("data>cpu1>cpu2>c>out data>a>b>c", options, data={"outputs": [OPEN]}, **fields)


def test_the_tried_options_give_the_stated_gain():
    plan = lookups_beside_a_tower()
    problem = row(plan, "aicpu")
    assert problem.options == {"dynamic_multi_stream": True, "ac_parallel": True}
    assert (problem.speedup_low, problem.speedup, problem.speedup_high) == tk.compare(
        plan, plan.replan(**problem.options)
    ).speedup
    assert problem.gain_us == pytest.approx(
        plan.simulate().makespan_us - plan.replan(**problem.options).simulate().makespan_us
    )


def test_an_option_that_the_chip_lacks_is_never_named():
    problem = row(lookups_beside_a_tower(chip="310B"), "aicpu")
    assert problem.options is None and "ac_parallel" not in problem.remedy


def converting(us):
    stored = {"shape": [1, 1, 8, 8, 16], "format": "NC1HWC0"}
    plain = {"shape": [1, 16, 8, 8], "format": "NCHW"}
    return plan_of(
        "data>a>leave>turn>back>b>out",
        a=op("Conv2D", 100, stored),
        leave=op("TransData", 2 * us, plain),
        turn=op("Transpose", 20, plain),
        back=op("TransData", us, stored),
        b=op("Conv2D", 100, stored),
    )


def test_conversions_are_reported_with_their_share_formats_and_cause():
    problem = row(converting(60), "layout")
    assert (problem.node, problem.cost_us) == ("leave", 180)
    assert "45%" in problem.message and "from NC1HWC0 to NCHW" in problem.message
    assert "Transpose" in problem.remedy


def test_a_small_share_of_conversions_is_no_problem():
    assert kinds(converting(6)) == []


@pytest.mark.parametrize("is_from_atc", [True, False])
def test_float16_at_the_borders_is_tried_for_atc_alone(is_from_atc):
    half = FLOAT | {"dtype": "float16"}
    fields = {"data": {"outputs": [FLOAT]}, "a": op("Relu", 100, half)}
    graph = graph_dict("data>first>a>last>out", first=op("Cast", 50, half), last=op("Cast", 50, FLOAT), **fields)
    model = FROM_ATC if is_from_atc else {}
    problem = row(tk.plan(tk.Graph.from_dict(graph | model)), "layout")
    assert ('--input_fp16_nodes="data" --output_type=FP16' in problem.remedy) == is_from_atc
    assert (problem.gain_us == 100) == is_from_atc

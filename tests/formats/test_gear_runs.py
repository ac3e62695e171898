"""Simulating one gear, and costing a dynamic plan at one size."""

import json

import pytest

import toolkit as tk
from tests.formats.test_gears import onnx_file
from tests.formats.torchair_files import linear
from toolkit.ui.cli import main

GEARS = [[4096], [1], [512]]


@pytest.fixture
def path(tmp_path):
    return onnx_file(tmp_path)


def product_us(run):
    (us,) = run.timeline.query("name.str.startswith('MatMul_0')")["duration_us"]
    return us


def test_a_gear_runs_alone_and_costs_what_the_static_model_does(path):
    plan = tk.plan(tk.load(path, gears=GEARS))
    for number, (size,) in enumerate(GEARS):
        run = plan.simulate(gear=[size])
        assert run.gear == [size]
        assert set(run.timeline["name"].str.extract(r"batch_(\d)")[0].dropna()) == {str(number)}
        assert product_us(run) == product_us(tk.plan(tk.load(path, input_shapes={"n": size})).simulate())
    assert plan.simulate().gear == [4096]
    assert plan.simulate(input_shapes={"n": 512}).gear == [512]


def test_the_calls_that_take_costs_take_a_gear(path):
    plan = tk.plan(tk.load(path, gears=GEARS))
    us = plan.simulate(gear=1).makespan_us
    assert us < plan.simulate().makespan_us
    assert tk.compare(plan, plan, gear=[1]).runs[1].makespan_us == us
    assert tk.sweep(plan, {"single_stream": [False]}, gear=[1])["makespan_us"].tolist() == [us]
    assert us in tk.rank_modes(plan, gear=[1])["makespan_us"].tolist()
    assert plan.simulate(tk.optimize(plan, gear=[1], trials=5).pricing).gear == [1]


def test_the_kernel_names_of_a_profile_tell_its_gear(path, tmp_path):
    profile = tmp_path / "op_summary.csv"
    names = ["ascend_mbatch_shape_mapindex", "MatMul_0_ascend_mbatch_batch_1", "Relu_1_ascend_mbatch_batch_1"]
    profile.write_text("Op Name,Task Duration(us)\n" + "".join(f"{name},7\n" for name in names))
    plan = tk.plan(tk.load(path, gears=GEARS), prepare="none")
    assert plan.simulate(profile).gear == [1]
    assert plan.gears(profile)["costs"].tolist() == ["estimate", "profile", "estimate"]
    with pytest.raises(tk.ProfileError, match=r"no kernel of gear \[512\], only of \[1\]"):
        plan.simulate(profile, gear=[512])


def test_each_gear_stands_beside_the_dynamic_model_with_the_same_labels(path):
    plan = tk.plan(tk.load(path, gears=GEARS), labels={"Relu_1_ascend_mbatch_batch_1": "side"})
    table = plan.gears()
    assert table["gear"].tolist() == GEARS
    assert table["makespan_us"].tolist() == [plan.simulate(gear=gear).makespan_us for gear in GEARS]
    assert table["streams"][1] > table["streams"][0] == table["streams"][2]
    assert table["events"][1] > table["events"][0]
    dynamic = tk.plan(tk.load(path))
    assert table["dynamic_makespan_us"][2] == dynamic.simulate(input_shapes={"n": 512}).makespan_us


def test_gears_of_a_saved_graph_have_no_dynamic_model(path, tmp_path):
    table = tk.plan(tk.load(path, gears=GEARS).save(tmp_path / "g.json")).gears()
    assert table["makespan_us"].notna().all()
    assert table["dynamic_makespan_us"].isna().all()


@pytest.mark.parametrize("options", [{}, {"dynamic_multi_stream": True}])
def test_a_dynamic_plan_stays_dynamic_and_gets_the_costs_of_a_size(options, tmp_path):
    path = linear().write(tmp_path)
    run = tk.plan(tk.load(path), **options).simulate(input_shapes={"s0": 2048})
    static = tk.plan(tk.load(path, input_shapes={"s0": 2048})).simulate()
    assert run.data.costs.core_us.sum() == pytest.approx(static.data.costs.core_us.sum())
    assert run.data.tasks.launched.any()
    assert not any("unknown sizes" in caveat for caveat in run.caveats)


@pytest.mark.parametrize(
    ("loaded", "costed", "cause"),
    [
        ({"gears": GEARS}, {"gear": [2]}, r"no gear \[2\]. Its gears are \[4096\], \[1\], \[512\]"),
        ({"gears": GEARS}, {"input_shapes": {"n": 2}}, "match a gear exactly"),
        ({"gears": GEARS}, {"gear": 1, "input_shapes": {"n": 1}}, "Pass one of them"),
        ({}, {"gear": [1]}, "has no gears"),
        ({}, {"input_shapes": {"m": 1}}, "no input or symbolic size named 'm'"),
        ({"input_shapes": {"n": "1~8"}}, {"input_shapes": {"n": 9}}, r"planned as \[1~8, 2048\]"),
        ({"input_shapes": {"n": 4}}, {"input_shapes": {"n": 8}}, r"planned as \[4, 2048\]"),
        ({"input_shapes": {"x": [4, 2048]}}, {"input_shapes": {"n": 8}}, r"planned as \[4, 2048\]"),
    ],
)
def test_a_size_that_the_plan_cannot_run_is_refused(loaded, costed, cause, path):
    with pytest.raises(tk.OptionError, match=cause):
        tk.plan(tk.load(path, **loaded)).simulate(**costed)


def test_the_command_line_takes_gears_as_atc_does(path, capsys):
    def compared(*flags):
        assert main(["compare", str(path), "--single-stream", *flags]) == 0
        return capsys.readouterr().out

    assert compared("--dynamic_batch_size=1,512", "--gear", "1") != compared("--gears=1;512")
    assert compared("--dynamic_dims=1;512", "--gear", "512") == compared("--gears=1;512")
    assert compared("--input_shape=x:1~512,2048", "--at-shape", "n=512") != compared()


def test_a_dynamic_plan_at_one_size_keeps_the_padded_layouts_of_the_static_one(tmp_path):
    text = "g (float[n, 3, 224, 224] x, float[8, 3, 1, 1] w) => (float[n, 8, 224, 224] y) { y = Conv(x, w) }"
    path, shapes = onnx_file(tmp_path, text), {"x": [16, 3, 224, 224]}
    dynamic = tk.plan(path, chip="Ascend310P3").simulate(input_shapes=shapes).timeline
    static = tk.plan(tk.load(path, input_shapes=shapes), chip="Ascend310P3").simulate().timeline
    conversions = [sorted(times.query("type == 'TransData'")["duration_us"]) for times in (dynamic, static)]
    assert conversions[0] == conversions[1] != []


@pytest.mark.parametrize("ranges", [{"n": "1~512"}, {"x": ["1~512", 2048]}])
def test_a_model_with_ranges_is_costed_at_their_upper_bounds(path, ranges):
    plan = tk.plan(tk.load(path, input_shapes=ranges))
    run = plan.simulate()
    assert run.serial_us == plan.simulate(input_shapes={"n": 512}).serial_us
    assert "upper bounds" in " ".join(run.caveats)
    assert "upper bounds" not in " ".join(plan.simulate(input_shapes={"n": 512}).caveats)
    assert tk.compare(plan, plan).speedup.mid == 1


def test_a_range_without_an_upper_bound_leaves_the_size_unknown(path):
    assert tk.plan(tk.load(path, input_shapes={"n": "1~"})).simulate().data.has_unknown_sizes


def test_gears_are_compared_with_a_model_without_gears_at_one_size(path):
    geared = tk.plan(tk.load(path, gears=GEARS))
    static = tk.plan(tk.load(path, input_shapes={"n": 512}))
    dynamic = tk.plan(path)
    for comparison in (
        tk.compare(static, geared),
        tk.compare(geared, static, gear=[512]),
        tk.compare(dynamic, geared, gear=[512]),
    ):
        assert [run.gear for run in comparison.runs if run.gear] == [[512]]
    at_size = dynamic.simulate(input_shapes={"n": 512})
    assert tk.compare(dynamic, geared, gear=[512]).runs[0].serial_us == at_size.serial_us
    with pytest.raises(tk.OptionError, match="cannot run with"):
        repr(tk.compare(static, geared, gear=[1]))


def test_the_operators_of_one_gear_pair_with_those_of_the_model_without_gears(path):
    geared = tk.plan(tk.load(path, gears=GEARS))
    static = tk.plan(tk.load(path, input_shapes={"n": 512}))
    for comparison, change in ((tk.compare(static, geared), "added"), (tk.compare(geared, static), "removed")):
        unmatched = comparison.unmatched.query("type != 'Data' and type != 'NetOutput'")
        assert set(unmatched["change"]) == {change}
        assert set(unmatched["name"].str.extract(r"batch_(\d)")[0].dropna()) == {"0", "1"}
        assert not len(comparison.data.fused_otherwise)
        assert "stream None" not in repr(comparison)
        # The same operators are off by the same factors in both plans, which leaves little doubt.
        assert comparison.speedup.high / comparison.speedup.low < 1.2


def test_every_time_of_a_model_with_gears_names_its_gear(path):
    plan = tk.plan(tk.load(path, gears=GEARS))
    assert "gear [4096]" in " ".join(tk.compare(plan, plan).caveats)
    assert "gear [1]" in tk.rank_modes(plan, gear=[1], streams=2)["caveats"][0]


def test_a_search_says_that_it_cannot_move_the_operators_of_a_gear(path):
    assert "cannot move" in tk.optimize(tk.load(path, gears=GEARS), trials=5).report.advice


def test_a_search_switches_nothing_on_that_saves_no_time(tmp_path):
    chain = "g (float[n, 4] x) => (float[n, 4] y) { w = Constant<value = float[4] {1, 2, 3, 4}>()  y = Add(x, w) }"
    best = tk.optimize(onnx_file(tmp_path, chain), input_shapes={"n": 8}, trials=5)
    assert not best.options.dynamic_multi_stream
    assert best.report.advice == "Nothing faster was found. Keep the default."


def test_the_name_of_an_operator_leads_to_its_copies_in_the_gears(path):
    with pytest.raises(tk.ToolkitError, match="Did you mean 'Relu_1_ascend_mbatch_batch_"):
        tk.plan(tk.load(path, gears=GEARS)).explain("Relu_1")


def test_an_export_says_that_a_label_in_a_gear_can_hang_the_model(path, tmp_path):
    plan = tk.plan(tk.load(path, gears=GEARS), labels={"Relu_1_ascend_mbatch_batch_*": "side"})
    assert "can hang" in repr(plan.export(tmp_path / "streams.py"))


def test_an_export_that_leaves_a_mode_out_does_not_promise_its_plan(path, tmp_path):
    plan = tk.plan(tk.load(path, gears=GEARS), multi_stream_mode="MainStream:4")
    assert "builds this plan" not in repr(plan.export(tmp_path / "streams.py"))


def test_a_ranking_names_the_modes_that_it_leaves_out(path):
    ranking = tk.rank_modes(tk.load(path, gears=GEARS), streams=2)
    assert "LoadBalance:2" not in set(ranking["mode"])
    assert "LoadBalance:2" in ranking["advice"][0]
    assert "left out" not in tk.rank_modes(tk.load(path, input_shapes={"n": 1}), streams=2)["advice"][0]


def test_the_command_line_shows_a_row_per_gear_and_names_the_chip_of_every_time(path, capsys):
    assert main(["plan", str(path), "--gears=1;512", "--chip=310P", "--view", "gears", "--json"]) == 0
    printed = capsys.readouterr()
    assert [row["gear"] for row in json.loads(printed.out)] == [[1], [512]]
    assert "Ascend310P3" in printed.err
    assert main(["plan", str(path), "--at-shape=n=1", "--chip=310P", "--view", "bounds"]) == 0
    assert "Ascend310P3" in capsys.readouterr().err


def test_the_gain_of_a_plan_with_races_is_not_said_to_hold(path):
    plan = tk.plan(tk.load(path, gears=GEARS))
    racing = plan.replan(multi_stream_mode="LoadBalance:2")
    assert "races" in tk.compare(plan, racing).verdict
    assert "races" not in tk.compare(racing, plan).verdict


@pytest.mark.parametrize(
    ("loaded", "costed", "gear"),
    [
        ({}, {"input_shapes": {"n": 512}}, [512]),
        ({}, {}, [4096]),
        ({"input_shapes": {"n": 7}}, {}, [4096]),
        ({"input_shapes": {"n": 7}}, {"overrides": {"MatMul_0_ascend_mbatch_batch_0": 1e6}}, [4096]),
    ],
)
def test_the_gear_that_pairs_with_the_other_model_is_the_one_that_runs(loaded, costed, gear, path):
    sizes = [[1], [512], [4096]]
    comparison = tk.compare(tk.plan(tk.load(path, **loaded)), tk.plan(tk.load(path, gears=sizes)), **costed)
    assert comparison.runs[1].gear == gear
    unpaired = comparison.unmatched.query("type == 'BatchMatMulV2'")["name"]
    assert set(unpaired.str.extract(r"batch_(\d)")[0]) == {"0", "1", "2"} - {str(sizes.index(gear))}

"""Advice and commands fit the user's CANN release, chip and front end."""

import json
import os
import pickle
import random
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from types import SimpleNamespace
from unittest import mock

import pytest

import toolkit as tk
from tests.formats import files, torchair_files
from tests.graphs import graph_of
from tests.pipeline.random_graphs import OPTION_VALUES
from tests.ui.widgets import explore, press
from toolkit.options import DECLARATIONS
from toolkit.options.atc_call import read_atc_call
from toolkit.options.releases import RELEASES
from toolkit.options.support import SUPPORT, Target
from toolkit.ui import cli

# The table of settings lists GE's name for every option, so a variable counts only where it is set.
NOT_IN_9_1 = re.compile(r"--multi_stream_parallel_mode|--static_model_ops_lower_limit|MINIDAG_PROFILING_PATH[=']")
# From atc's source on each release branch, and so independent of the table under test.
ATC_FLAGS = {"soc_version", "core_type", "enable_single_stream", "ac_parallel_enable", "tiling_schedule_optimize"}
ATC_FLAGS |= {"oo_level", "topo_sorting_mode"}
LATER_FLAGS = {
    "9.2-beta.1": {"static_model_ops_lower_limit"},
    "9.2": {"static_model_ops_lower_limit", "multi_stream_parallel_mode"},
}
TOWERS = "data>a1>a2>a3>join>out data>b1>b2>b3>join"
TOWER_US = dict.fromkeys(["a1", "a2", "a3", "b1", "b2", "b3"], 200)
HOSTILE = "a'\"; touch x\n$(touch y)`touch z`\\ 名字"


def towers(origin="graph_json", **options):
    small = {name: {"cost": {"us": us, "cube": 1}} for name, us in TOWER_US.items()}
    description = graph_of(TOWERS, **small).to_dict() | {"origin": origin}
    return tk.plan(tk.Graph.from_dict(description), prepare="none", **options)


def om_built_with(folder, line):
    model = files.built_model()
    model.attr["atc_cmdline"].s = line.encode()
    return tk.load(files.write(folder, "model.om", files.as_om({0: model})))


def messages(plan, subject):
    return " ".join(plan.notes["message"][plan.notes["subject"] == subject])


def atc_words(command):
    words = shlex.split(command, comments=True)
    return words[words.index("atc") + 1 :]


@pytest.mark.parametrize(
    ("version", "release"),
    [
        ("8.5.0", "8.5"),
        ("9.0.1", "9.0"),
        ("9.1.0-beta.3", "9.1-beta"),
        ("CANN 9.1", "9.1"),
        (9.1, "9.1"),
        ("9.2.0-beta.1", "9.2-beta.1"),
        ("9.2.0-beta.2", "9.2"),
        ("10.0", "9.2"),
        *((release, release) for release in RELEASES),
    ],
)
def test_a_version_counts_as_its_release_and_changes_no_plan(version, release):
    plan = towers(cann=version)
    assert plan.options.cann == release
    assert tk.compare(towers(), plan).same and not messages(plan, "cann")


@pytest.mark.parametrize("version", ["latest", "", "9", "9.1; rm", None, True])
def test_what_is_no_version_is_refused(version):
    with pytest.raises(tk.OptionError, match="must be a CANN release"):
        tk.Options(cann=version)


def test_a_release_before_the_oldest_known_counts_as_that_with_a_note():
    plan = towers(cann="8.0.RC1")
    assert plan.options.cann == "8.5" and "CANN 8.0 counts as 8.5" in messages(plan, "cann")


def test_the_table_has_every_option_that_ge_has_a_key_for():
    keyed = {name for name, declared in DECLARATIONS.items() if declared.key and not declared.env}
    assert keyed - {"chip"} <= SUPPORT.keys()
    assert all(bool(support.atc_since) == bool(DECLARATIONS[name].atc) for name, support in SUPPORT.items())


def test_an_om_gives_its_release_chip_and_options(tmp_path):
    line = (
        "/usr/local/Ascend/cann-9.0.0/bin/atc.bin --soc_version Ascend310P1 --tiling_schedule_optimize=1 --oo_level=O7"
    )
    plan = tk.plan(om_built_with(tmp_path, line))
    assert (plan.options.cann, plan.options.chip, plan.options.tiling_sink) == ("9.0", "Ascend310P1", True)
    assert "ignored" in messages(plan, "ge.oo.level") and plan.given == tk.Options()
    for given in (plan.given, pickle.loads(pickle.dumps(plan.given)), tk.recorded(plan.graph).given):
        assert atc_words(given.command()) == ["--soc_version=Ascend310P1", "--tiling_schedule_optimize=1"]
    assert plan.replan(cann="9.2").options.cann == "9.2"


@pytest.mark.parametrize(
    ("line", "release"),
    [
        ("/usr/local/Ascend/ascend-toolkit/latest/bin/atc.bin --model=a.onnx", "9.1"),
        ("/home/me/3.10/bin/atc.bin --model=/Ascend/8.5.0/a.onnx", "9.1"),
        ("/opt/Ascend/ascend-toolkit/5.0.4.alpha002/bin/atc.bin", "8.5"),
        ("atc.bin --multi_stream_parallel_mode=cv", "9.2"),
        ("\0 -- ' \" --=", "9.1"),
    ],
)
def test_only_atcs_own_path_or_a_late_flag_tells_the_release(line, release, tmp_path):
    assert tk.plan(om_built_with(tmp_path, line)).options.cann == release


def test_nothing_shows_the_builders_folders(tmp_path):
    line = (
        "/home/jane doe/Ascend/ascend-toolkit/8.0.0/bin/atc.bin --model=/home/jane doe/net.onnx --output C:\\jane\\net "
        "--debug_dir=/home/jane --soc_version=/home/jane --input_shape=scope/x:1,3"
    )
    plan = tk.plan(om_built_with(tmp_path, line))
    page = tk.report(plan, tmp_path / "report.html").read_text()
    assert "jane" not in page + json.dumps(plan.graph.to_dict()) + plan.notes.to_csv()
    call = read_atc_call(line)
    assert (call.flags["--model"], call.flags["--input_shape"]) == ("net.onnx", "scope/x:1,3")
    assert read_atc_call(str(call)) == call


def drawn_options(seed):
    rng = random.Random(seed)
    return {name: rng.choice(OPTION_VALUES[name]) for name in rng.sample(sorted(SUPPORT), 6)}


@pytest.mark.parametrize("release", RELEASES)
def test_a_command_has_only_flags_that_the_release_has(release):
    known = ATC_FLAGS | LATER_FLAGS.get(release, set())
    seen = set()
    for seed in range(150):
        words = atc_words(tk.Options(**drawn_options(seed), cann=release, chip="310P").command())
        assert words[0] == "--soc_version=Ascend310P3"
        seen |= {word[2:].partition("=")[0] for word in words}
    assert seen == known


def test_a_command_leaves_out_what_the_chip_or_ge_refuses():
    on_310b = tk.Options(chip="310B", single_stream=True, multi_stream_mode="cv", cann="9.2").command()
    assert atc_words(on_310b) == ["--soc_version=Ascend310B1"] and "does not support `single_stream`" in on_310b
    assert len(atc_words(tk.Options(multi_stream_mode="default", cann="9.2").command())) == 1
    with pytest.raises(tk.OptionError, match="'atc', 'torchair', 'tensorflow'"):
        tk.Options().command("mindspore")


def test_a_mode_with_dynamic_multi_stream_is_refused_only_for_a_dynamic_graph():
    both = {"multi_stream_mode": "LoadBalance:2", "dynamic_multi_stream": True}
    dynamic = tk.plan(tk.samples.load("recommender"), **both)
    assert "together with `dynamic_multi_stream`" in messages(dynamic, "multi_stream_mode")
    assert "cannot build" not in messages(dynamic.replan(cann="9.2"), "multi_stream_mode")
    assert "'LoadBalance:2'" in towers(**both).given.command("torchair")


class TorchairConfig:
    """Like torchair's, it refuses a name that it lacks."""

    def __init__(self):
        class Ge:
            __slots__ = ("enable_single_stream", "multistream_parallel_mode", "oo_level")

        class Experimental:
            __slots__ = ("static_model_ops_lower_limit", "tiling_schedule_optimize", "topology_sorting_strategy")

        self.ge_config = Ge()
        self.experimental_config = Experimental()


def run_python(code):
    """Return the names that the code defines, and the environment that it leaves."""
    torchair = SimpleNamespace(
        CompilerConfig=TorchairConfig, get_npu_backend=lambda *, compiler_config: compiler_config
    )
    tensorflow = mock.Mock()
    rewriting = tensorflow.compat.v1.ConfigProto().graph_options.rewrite_options
    rewriting.custom_optimizers.add().parameter_map = defaultdict(SimpleNamespace)
    modules = {"torchair": torchair, "torch_npu": mock.Mock(), "tensorflow": tensorflow, "npu_bridge": mock.Mock()}
    names = {}
    with mock.patch.dict(sys.modules, modules), mock.patch.dict(os.environ):
        exec(code, names)
        return names, dict(os.environ)


def test_torchairs_spelling_runs():
    options = tk.Options(topo_sort="stable", static_min_ops=7, multi_stream_mode="MainStream:4", runtime_v2=False)
    names, environment = run_python(options.command("torchair"))
    experimental = names["backend"].experimental_config
    assert (experimental.topology_sorting_strategy, experimental.static_model_ops_lower_limit) == ("StableRDFS", 7)
    assert names["backend"].ge_config.multistream_parallel_mode == "MainStream:4"
    assert environment["ENABLE_RUNTIME_V2"] == "0"


def test_tensorflows_spelling_runs_and_overrides_the_adapters_own_default():
    options = tk.Options(topo_sort="dfs", ac_parallel=True, tailing_optimization=True, max_parallel={"AiCore": 2})
    parameters = run_python(options.command("tensorflow"))[0]["custom_op"].parameter_map
    assert {key: vars(value) for key, value in parameters.items()} == {
        "topo_sorting_mode": {"i": 1},
        "ac_parallel_enable": {"s": b"1"},
        "is_tailing_optimization": {"b": True},
        "stream_max_parallel_num": {"s": b"AIcoreEngine:2"},
        "hcom_parallel": {"b": False},
    }


@pytest.mark.parametrize("release", ["9.1", "9.2"])
def test_users_text_stays_text_in_every_spelling(release, tmp_path):
    for seed in range(20):
        texts = {"fp_point": HOSTILE, "mode_profile": f"{HOSTILE}.csv", "max_parallel": {HOSTILE: 2}}
        options = tk.Options(**drawn_options(seed) | texts, cann=release)
        for front_end in ("torchair", "tensorflow"):
            _, environment = run_python(options.command(front_end))
            assert json.loads(environment["PROFILING_OPTIONS"])["fp_point"] == HOSTILE
    script = f'atc() {{ printf %s "$PROFILING_OPTIONS"; }}\n{options.command()}'
    ran = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(ran.stdout)["fp_point"] == HOSTILE and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("origin", "options", "modes"),
    [
        ("onnx", {}, set()),
        ("onnx", {"cann": "9.2-beta.1"}, set()),
        ("onnx", {"cann": "9.2"}, {"cv", "LoadBalance:2", "MainStream:2", "WeightedLoadBalance:2"}),
        ("onnx", {"cann": "9.2", "chip": "310B"}, set()),
        ("torchair", {}, {"cv", "LoadBalance:2", "MainStream:2"}),
        ("graph_json", {}, {"cv", "LoadBalance:2", "MainStream:2"}),
        ("graph_json", {"cann": "9.0"}, {"cv"}),
    ],
)
def test_only_a_mode_that_the_user_has_is_available_first_or_named(origin, options, modes):
    plan = towers(origin, **options)
    ranking = tk.rank_modes(plan, streams=2)
    assert set(ranking["mode"][ranking["available"]]) == {"default", *modes} and ranking["available"][0]
    for row in ranking[~ranking["available"]].itertuples():
        assert row.advice.startswith("not available") and "as a pass" in row.advice
        assert row.atc_flag == row.environment == ""
    report = tk.optimize(plan, max_streams=2, trials=30).report
    assert report.best_available_mode in (
        modes - {"cv"} or {None}
    )  # without vector kernels, the search does not try cv
    assert set(re.findall(r"\w+:2", repr(report))) <= modes
    assert report.table["available"][2] == (report.best_mode in modes)


def test_a_gain_that_no_setting_gives_is_offered_as_a_pass(tmp_path):
    plan = towers("onnx")
    ranking = tk.rank_modes(plan, streams=2)
    gaining = ranking.iloc[1]
    assert f"export the grouping of {gaining['mode']} as a pass" in ranking["advice"][0]
    moded = plan.replan(**gaining["options"])
    assert "atc of CANN 9.1 has no flag" in messages(moded, "multi_stream_mode")
    export = moded.export(tmp_path / "streams.py")
    assert export.makespan_us == gaining["makespan_us"] < export.without_us


def test_the_kind_of_file_tells_the_front_end(tmp_path):
    onnx = tk.load(files.write(tmp_path, "model.onnx", files.onnx_model().SerializeToString()))
    om = om_built_with(tmp_path, "")
    torchair = tk.load(torchair_files.linear().write(tmp_path))
    for graph, lack in ((onnx, "atc of CANN 9.1"), (om, "atc of CANN 9.1"), (torchair, "torchair has no")):
        assert lack in messages(tk.plan(graph, hcom_parallel=True), "hcom_parallel")
    assert "cannot build" not in messages(towers(hcom_parallel=True), "hcom_parallel")


def test_explain_offers_only_remedies_that_the_user_has():
    def offered(plan):
        return {name for name in ("multi_stream_mode=", "max_parallel=", "labels=") if name in repr(plan.explain("a1"))}

    assert offered(towers()) == {"multi_stream_mode=", "max_parallel=", "labels="}
    assert offered(towers(cann="9.0")) == {"max_parallel=", "labels="}
    assert offered(towers("onnx")) == {"labels="}
    assert offered(towers("onnx", cann="9.2")) == {"multi_stream_mode=", "labels="}


def test_the_files_own_front_end_comes_first(tmp_path, capsys):
    for origin, first in (("onnx", "atc"), ("torchair", "torchair")):
        plan = towers(origin)
        titles = re.findall(r"To build it with (\w+)", tk.report(plan, tmp_path / "x.html").read_text())
        assert titles[0] == first and sorted(titles) == ["TensorFlow", "atc", "torchair"]
        plan.graph.save(tmp_path / f"{origin}.json")
        assert cli.main(["plan", str(tmp_path / f"{origin}.json"), "--command", "all", "--json"]) == 0
        printed = json.loads(capsys.readouterr().out)
        assert list(printed) == [title.lower() for title in titles] and printed["atc"] == plan.given.command()


def all_advice(plan, folder):
    yield tk.rank_modes(plan, streams=2).to_csv()
    yield plan.notes.to_csv() + plan.settings.to_csv()
    yield from (plan.given.command(front_end) for front_end in ("atc", "torchair", "tensorflow"))
    yield from (repr(plan.explain(name)) for name in plan.nodes["name"][:30])
    yield tk.report(plan, folder / "report.html").read_text()
    yield repr(plan.export_costs(folder / "weights.csv"))
    best = tk.optimize(plan, trials=20)
    yield repr(best)
    for exported in (plan, best):
        for suffix in ("py", "cc", "csv", "air"):
            try:
                yield repr(exported.export(folder / f"streams.{suffix}"))
            except tk.ToolkitError as error:
                yield str(error)


@pytest.mark.parametrize("origin", ["onnx", "torchair", "graph_json", "dynamic"])
def test_by_default_no_advice_names_a_flag_that_9_1_lacks(origin, tmp_path):
    plain = (
        tk.plan(tk.samples.load("recommender"), dynamic_multi_stream=True) if origin == "dynamic" else towers(origin)
    )
    costs = plain.export_costs(tmp_path / "costs.csv").path
    late = plain.replan(multi_stream_mode="WeightedLoadBalance:2", mode_profile=costs, static_min_ops=2)
    for plan in (plain, late, plain.replan(multi_stream_mode="LoadBalance:2", labels={"*1*": "side"})):
        for text in all_advice(plan, tmp_path):
            assert not NOT_IN_9_1.search(text), text
    assert len(set(NOT_IN_9_1.findall(late.replan(cann="9.2").given.command()))) == 3


def test_by_default_the_command_line_names_no_flag_that_9_1_lacks(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for line in ("plan --command all", "plan --json", "compare", "optimize --trials 20 -o streams.py"):
        command, *flags = line.split()
        options = ["--multi-stream-mode", "LoadBalance:4", "--static-min-ops", "2"]
        assert cli.main([command, "sample:inception", *options, *flags]) == 0
    printed = capsys.readouterr()
    assert "--soc_version=" in printed.out and not NOT_IN_9_1.search(printed.out + printed.err)


def test_by_default_the_explorer_names_no_flag_that_9_1_lacks():
    explorer = explore("inception", multi_stream_mode="LoadBalance:4", static_min_ops=2)
    press(explorer, "SearchPane", "rank_modes")
    explorer.wait()
    for view, shown in (("optimize", "not available"), ("export", "torchair")):
        explorer.view = view
        text = repr(explorer.panes[view].data)
        assert shown in text and not NOT_IN_9_1.search(text)


def test_a_command_says_that_it_does_not_set_core_limits():
    plan = tk.plan(tk.samples.load("training"), core_limits={"MatMulV2": (8, 16)})
    assert "Core limits" in plan.given.command("torchair")


def test_an_om2_cannot_take_two_switches():
    target = Target("9.2", "Ascend910B1", "atc")
    settings = {"ac_parallel": True, "tiling_sink": True, "single_stream": True}
    assert not target.obstacles(settings)
    assert list(target._replace(is_om2=True).obstacles(settings)) == ["ac_parallel", "tiling_sink"]

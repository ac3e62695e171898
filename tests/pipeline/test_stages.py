"""Stages read only what they declare, and the cache and the notes on options follow from that."""

import pickle
import random
import re

import pytest

import toolkit as tk
from tests.graphs import graph_of
from tests.pipeline.helpers import notes, plan_of
from tests.pipeline.random_graphs import OPTION_VALUES, random_graph
from tests.pipeline.test_properties import VIEWS
from toolkit.options import DECLARATIONS
from toolkit.pipeline import planner
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.settings import FileOptions, Settings
from toolkit.pipeline.framework.stage import Stage, stage
from toolkit.schedule import rules

TABLES = [view for view in VIEWS if view != "notes"]


@pytest.fixture(autouse=True)
def mode_profiles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, us in (("fast", 0.5), ("slow", 90)):
        rows = [f"{letter}{number},AI_CORE,{us * (number % 3 + 1)},1,0" for letter in "abc" for number in range(30)]
        header = "Op Name,Task Type,Task Duration(us),Block Num,Mix Block Num"
        (tmp_path / f"{name}.csv").write_text("\n".join([header, *rows]))


def varied_graph(rng):
    """Some graphs lack engines, and have shape operators and value-dependent tiling, so that every option can act."""
    graph = random_graph(rng, rng.randint(5, 30), unknown=rng.choice([0, 0.1]), depth=rng.randint(0, 1))
    lacks_engines = rng.random() < 0.5
    for node in graph["nodes"]:
        if node["type"] == "Reshape":
            node["type"] = "Shape"
        if node["type"] in ("Shape", "Softmax"):
            node["outputs"] = [{"shape": [2]}] * 2
        if node["type"] == "Add" and rng.random() < 0.03:
            node["attrs"]["_dynamic_tiling_depend_op"] = True
        if lacks_engines:
            del node["engine"]
    return graph


def outcome(graph, options, views):
    try:
        plan = tk.plan(graph, **options)
    except (tk.PlanError, tk.OptionError) as error:
        return str(error)
    return [getattr(plan, view).to_csv() for view in views]


def test_every_option_has_values_to_draw():
    assert OPTION_VALUES.keys() == DECLARATIONS.keys()
    for name, values in OPTION_VALUES.items():
        assert any(value != DECLARATIONS[name].default for value in values), name


def test_stages_declare_real_options_and_all_but_one():
    declared = set().union(*(each.reads for each in planner.STAGES))
    assert declared ^ DECLARATIONS.keys() == {"tailing_optimization", "cann"}


def test_reading_an_undeclared_option_is_an_error():
    @stage("sync")
    def trial(build, options):
        return build if options.sync and options.hcom_parallel else None

    graph = graph_of("a").data
    with pytest.raises(AttributeError, match="trial reads the option 'hcom_parallel' without declaring it"):
        trial.run(Build.start(graph), Settings(FileOptions(graph), {}))


@pytest.mark.parametrize("seed", range(8))
def test_a_replan_equals_a_fresh_plan(seed):
    """Each turn changes one option, so that a stage is reused wherever its key allows it."""
    rng = random.Random(seed)
    description = varied_graph(rng)
    graph = tk.Graph.from_dict(description)
    options = {}
    for name in rng.sample(list(DECLARATIONS), len(DECLARATIONS)):
        changed = options | {name: rng.choice(OPTION_VALUES[name])}
        fresh = outcome(tk.Graph.from_dict(description), changed, VIEWS)
        assert outcome(graph, changed, VIEWS) == fresh, changed
        if not isinstance(fresh, str) and rng.random() < 0.6:
            options = changed


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        ({"training": True, "tailing_optimization": True}, []),
        ({"chip": "Ascend310"}, ["split_long_streams"]),
        ({"sync": "notify"}, ["insert_events", "find_profiling_points", "split_long_streams"]),
    ],
)
def test_a_replan_redoes_only_the_stages_that_an_option_affects(change, redone, monkeypatch):
    plan = plan_of("data>a>b>out")
    ran = []
    run = Stage.run
    monkeypatch.setattr(Stage, "run", lambda self, *arguments: ran.append(self.name) or run(self, *arguments))
    plan.replan(**change)
    assert ran == redone


def idle_options(plan):
    said = plan.notes[plan.notes["kind"] == "no effect"]
    return set(said["subject"])


@pytest.mark.parametrize("seed", range(8))
def test_an_option_that_changes_nothing_gets_a_note(seed):
    rng = random.Random(seed)
    graph = tk.Graph.from_dict(varied_graph(rng))
    base = {
        name: rng.choice(OPTION_VALUES[name]) for name in ("dynamic_multi_stream", "multi_stream_mode", "topo_sort")
    }
    before = outcome(graph, base, TABLES)
    for name in (name for name in DECLARATIONS if not base.get(name)):
        values = [value for value in OPTION_VALUES[name] if value != DECLARATIONS[name].default]
        options = base | {name: values[seed % len(values)]}
        after = outcome(graph, options, TABLES)
        if isinstance(after, str):
            continue
        plan = tk.plan(graph, **options)
        if after == before and name not in ("chip", "core_limits", "cann"):  # these change times or advice, not tables
            assert name in set(plan.notes["subject"]), options
        if name in plan.schedule.idle_options:
            views = ("streams", "events", "tasks")  # the others also hold rules, which may differ
            assert outcome(graph, options, views) == outcome(graph, base, views), options


def test_memory_priority_says_that_it_does_not_sort_again():
    plan = plan_of("a>b a>c", {"memory_priority": True})
    assert "memory_priority" in idle_options(plan)
    assert "until `topo_sort` is set" in notes(plan)


def test_host_placement_says_that_it_leaves_recorded_engines_alone():
    plan = plan_of("a>b", {"host_placement": True}, a={"engine": "AIcoreEngine"}, b={"engine": "AIcoreEngine"})
    assert "does not move the 2 nodes whose engine the file records" in notes(plan)


def test_a_higher_task_limit_that_spares_a_split_has_an_effect():
    plan = tk.plan(tk.samples.load("long_chain"), task_limit=100_000)
    assert len(plan.streams) == 1
    assert "task_limit" not in idle_options(plan)


def test_notes_do_not_call_a_custom_pass_again_and_survive_pickling():
    calls = []
    plan = plan_of("a>b", {"stream_passes": [lambda graph, _: calls.append(graph.name)], "memory_priority": True})
    assert "stream_passes" in idle_options(plan)
    assert len(calls) == 1
    assert idle_options(pickle.loads(pickle.dumps(plan_of("a>b", {"oo_level": "O1", "runtime_v2": False})))) == {
        "oo_level",
        "runtime_v2",
    }


def test_each_stage_and_rule_says_where_it_comes_from():
    for each in planner.STAGES:
        assert re.search(r"\w+\.cc", each.function.__doc__), each.name
    for kind in rules.RULE_KINDS:
        assert [rule.value for rule in kind] == list(range(len(kind)))
        for rule in kind:
            assert re.fullmatch(r"(\w+\.cc, [\w:]+)?", rule.source), rule
            assert rule.sentence.format(**rules.PLACEHOLDERS).endswith("."), rule
            assert all(remedy.option in ("", *DECLARATIONS) for remedy in rule.remedies), rule
            assert pickle.loads(pickle.dumps(rule)) is rule

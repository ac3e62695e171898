"""The search for a few edits to the source."""

import math
import random
import threading

import pytest

import toolkit as tk
from benchmarks.optimize_traced import decoder, towers
from tests.graphs import graph_dict, graph_of
from tests.shared import SHARED, needs_shared
from toolkit.analysis.optimize import search
from toolkit.analysis.optimize.by_module import scope_sets
from toolkit.graph.attributes import USER_LABEL
from toolkit.graph.modules.matching import match_modules

SMALL = {"vector": 4}


def by_module(plan, *costs, **settings):
    return tk.optimize(plan, *costs, by="module", **settings)


def layered(layer, count=3, **arguments):
    """Repeat edges in which `#` is the layer's scope, `IN` its input and `#/end` its result. Each operator is 50 us."""
    ends = ["data", *(f"layer_{number}/end" for number in range(count))]
    edges = [layer.replace("#", f"layer_{number}").replace("IN", ends[number]) for number in range(count)]
    graph = graph_dict(f"{' '.join(edges)} {ends[-1]}>out", **arguments)
    for node in graph["nodes"]:
        if node["type"] == "Relu":
            node["cost"] = {"us": 50, **SMALL}
        if "/reduce" in node["name"]:
            node["type"] = "HcomAllReduce"
        if "/own_" in node["name"]:
            node["attrs"] = {USER_LABEL: node["name"].rpartition("own_")[2]}
    return tk.Graph.from_dict(graph)


TWO_BRANCHES = "IN>#/left/a>#/left/b>#/end IN>#/right/a>#/right/b>#/end"


def scopes(best):
    edits = best.edits
    return dict(edits.loc[edits["kind"] == "scope", ["module", "value"]].values.tolist())


def collectives(plan):
    return plan.nodes.loc[plan.nodes["type"].str.startswith("Hcom"), "name"].tolist()


def test_one_scope_moves_a_branch_in_every_layer():
    best = by_module(layered(TWO_BRANCHES))
    assert list(scopes(best)) in (["layer_*/left"], ["layer_*/right"])
    assert best.report.makespan_us < 0.65 * best.report.default_us
    assert best.report.is_robust
    assert tk.compare(best, tk.plan(best.graph, best.given)).same


def test_a_last_name_is_a_scope():
    plan = tk.plan(layered("IN>#/one/dx>#/two/dx>#/end IN>#/one/dw>#/two/dw>#/end"))
    assert list(scopes(by_module(plan))) in (["*/dw"], ["*/dx"])


def test_repeats_side_by_side_get_scopes_of_their_own_and_layers_never_do():
    assert any("towers.*" not in pattern for pattern in scopes(by_module(towers(3, 2))))
    assert all(pattern.startswith("layers.*.") for pattern in scopes(by_module(decoder(4))))


def test_the_scope_of_a_call_holds_what_only_computes_its_arguments():
    loaded = towers(2, 3).data

    def types(pattern):
        return loaded.nodes.type.take(match_modules(loaded, pattern).nodes).decode().tolist()

    assert types("towers.1.tables.2") == ["GatherV2"]
    assert types("towers.1.tables.2(...)") == ["Slice", "GatherV2"]
    assert types("towers.0.mlp(...)") == ["ConcatV2", *types("towers.0.mlp")]
    shared_input = decoder(2).data
    assert len(match_modules(shared_input, "layers.*.attn.q(...)").nodes) == 2 * 3


def test_of_two_scopes_the_one_that_is_inside_in_the_source_wins():
    labels = list(by_module(towers(4, 4)).options.labels)
    depths = [pattern.removesuffix("(...)").count(".") for pattern in labels]
    assert len(set(depths)) > 1 and depths == sorted(depths)


@pytest.mark.parametrize("most", [0, 1, 2])
def test_there_are_at_most_so_many_scopes_and_one_wait(most):
    best = by_module(decoder(3), max_scopes=most)
    assert len(best.options.labels) == len(scopes(best)) == most
    assert len(best.options.waits) <= 1


def test_a_wait_holds_the_shared_expert_back_until_it_can_hide():
    best = by_module(decoder(3))
    ((waiting, awaited),) = best.options.waits.items()
    assert waiting.startswith("layers.*.moe.shared") and awaited.startswith("layers.*.moe:")
    assert best.replan(waits={}).simulate().makespan_us > best.report.makespan_us


def test_the_edits_stand_in_the_order_of_their_worth_and_each_row_is_a_plan():
    plan = tk.plan(decoder(3))
    best = by_module(plan)
    edits = best.edits
    assert len(edits) > 2
    assert edits["gain_us"].sum() == pytest.approx(best.report.default_us - best.report.makespan_us)
    assert (edits["gain_low_us"] <= edits["gain_us"]).all() and (edits["gain_us"] <= edits["gain_high_us"]).all()
    assert tuple(edits[["speedup_low", "speedup", "speedup_high"]].iloc[-1]) == best.report.speedup
    for row in edits.itertuples():
        assert plan.replan(**row.options).simulate().makespan_us == row.makespan_us
    for pattern, label in scopes(best).items():
        assert plan.replan(labels={pattern: label}).simulate().makespan_us >= edits["makespan_us"][0]
    assert set(edits["file"]) == {"model.py"} and edits["line"].notna().all()


def blocked_by_order(edges):
    """The labelled `side` is useless while `early`, which waits for it, stands before `late`."""
    fields = {name: {"cost": {"us": 100, **SMALL}} for name in ("side", "late")}
    fields["side"]["attrs"] = {USER_LABEL: "side"}
    return tk.plan(graph_of(edges, **fields))


def test_the_sort_mode_is_an_edit_unless_the_call_has_set_it():
    plan = blocked_by_order("data>side>early data>late>out early>out")
    edits = by_module(plan, max_scopes=0).edits
    assert edits["kind"].tolist() == ["topo_sort"]
    assert "topology_sorting_strategy" in edits["code"][0]
    assert by_module(plan.replan(topo_sort="stable"), max_scopes=0).options.topo_sort == "stable"


def test_no_sort_mode_or_wait_changes_the_order_of_collectives():
    plan = blocked_by_order("data>side>reduce_1>early data>reduce_2>late>out early>out")
    faster = [plan.replan(topo_sort=mode) for mode in ("bfs", "rdfs")]
    faster = [each for each in faster if each.simulate().makespan_us < plan.simulate().makespan_us]
    assert faster and all(collectives(each) != collectives(plan) for each in faster)
    assert collectives(by_module(plan)) == collectives(plan)


def test_a_scope_never_parts_collectives():
    plan = tk.plan(layered("IN>#/l/m/a>#/l/m/b>#/l/reduce>#/end IN>#/r/a>#/r/b>#/r/reduce>#/end"))
    best = by_module(plan, device=tk.Device(link=2))
    assert best.report.gain_over_default > 0
    before, after = (each.nodes.set_index("name")["stream"][collectives(plan)] for each in (plan, best))
    assert (after.groupby(before).nunique() == 1).all()
    assert list(scopes(best).values()) == ["tk_scope_1"]


def test_a_scope_around_the_authors_label_keeps_that_label():
    best = by_module(layered("IN>#/left/own_x>#/left/b>#/left/c>#/end IN>#/right/own_y>#/right/own_z>#/end"))
    labels = best.nodes.set_index("name")["label"]
    assert [labels[f"layer_1/{name}"] for name in ("left/own_x", "right/own_y", "right/own_z")] == ["x", "y", "z"]
    repaired = by_module(tk.samples.load("llm_decode"))
    assert scopes(repaired) == {"layer_*/moe/shared_expert": "shared_expert"}


def test_an_operator_that_blocks_the_authors_scope_joins_it():
    plan = tk.plan(tk.samples.load("torchair_moe"))
    first = by_module(plan).edits.iloc[0]
    assert (first["kind"], first["module"], first["value"]) == ("scope", "layers.*.experts:Cast", "shared")
    assert first["makespan_us"] == plan.replan(**plan.scopes["options"][0]).simulate().makespan_us
    without_modules = blocked_by_order("data>side>early data>late>out early>out").replan(topo_sort="stable")
    assert scopes(by_module(without_modules)) == {"early": "side"}


def test_a_scope_that_the_user_has_written_is_theirs_in_the_next_dump():
    first = by_module(layered(f"{TWO_BRANCHES} IN>#/third/a>#/third/b>#/end"), max_scopes=1)
    edited = tk.Graph.from_dict(tk.Graph(first.schedule.graph).to_dict())
    second = by_module(edited)
    assert second.report.default_us == first.report.makespan_us
    assert list(scopes(first).values()) == ["tk_scope_1"] and list(scopes(second).values()) == ["tk_scope_2"]


def test_a_new_search_replaces_the_labels_and_edits_of_an_earlier_one():
    plan = tk.plan(decoder(3))
    expected = by_module(plan, max_scopes=1).given
    assert by_module(by_module(plan), max_scopes=1).given == expected
    assert by_module(tk.optimize(plan, trials=200), max_scopes=1).given == expected


def test_scopes_in_a_dynamic_graph_come_with_the_switch_that_they_need():
    graph = layered(TWO_BRANCHES, dynamic=True)
    best = by_module(graph)
    assert best.options.dynamic_multi_stream and best.edits["kind"][0] == "scope"
    assert "ENABLE_DYNAMIC_SHAPE_MULTI_STREAM" in best.edits["code"][0]
    assert by_module(tk.plan(graph, dynamic_multi_stream=False)).edits.empty


def test_a_graph_without_modules_says_how_to_get_them():
    graph = tk.Graph.from_dict({**graph_dict("data>a>out data>b>out"), "origin": "torchair"})
    best = by_module(graph, {"a": 50, "b": 50})
    assert best.edits.empty and "enable_record_nn_module_stack" in best.report.advice


def test_the_limits_on_streams_memory_and_pins_hold():
    plan = tk.plan(tk.samples.load("inception"))
    free = by_module(plan, max_memory=math.inf)
    assert by_module(plan, max_streams=2).summary().streams == 2 < free.summary().streams
    limit = (plan.memory.total_bytes + free.memory.total_bytes) // 2
    lean = by_module(plan, max_memory=limit)
    assert lean.memory.total_bytes <= limit and lean.report.gain_over_default > 0
    pinned = by_module(plan, pin=["mixed_*/branch_1/*", "mixed_*/branch_2/*"]).nodes
    assert pinned.loc[pinned["name"].str.contains("branch_[12].*Conv2D"), "stream"].nunique() == 1


def test_a_stream_that_ge_adds_for_the_output_counts_against_the_limit():
    report = by_module(tk.samples.load("training"), max_streams=4).report
    unlimited = by_module(tk.samples.load("training")).report
    assert report.table["streams"][3] <= 4 and report.gain_over_default > 0.95 * unlimited.gain_over_default


def test_the_search_over_operators_starts_from_scopes_and_adds_nothing_but_labels():
    plan = tk.plan(decoder(3))
    best = tk.optimize(plan, trials=1, max_memory=math.inf)
    with_scopes = plan.replan(labels=by_module(plan).options.labels)
    assert best.report.makespan_us <= 1.005 * with_scopes.simulate().makespan_us
    assert list(best.given.given) == ["labels"]


@pytest.mark.parametrize("by", ["module", "operator"])
def test_a_search_can_be_stopped_from_outside(by, monkeypatch):
    stop = threading.Event()
    owner, name = (scope_sets, "_try_placings") if by == "module" else (search, "run_round")
    step = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: (step(*arguments), stop.set()))
    report = tk.optimize(tk.samples.load("inception"), by=by, seconds=600, stop=stop).report
    assert report.interrupted and report.gain_over_default > 0


def test_an_interrupt_keeps_the_best_edits_so_far(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("toolkit.analysis.optimize.by_module.search.promising_waits", interrupt)
    best = by_module(decoder(2))
    assert best.report.interrupted and scopes(best)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"by": "layer"}, "`by` must be"),
        ({"max_scopes": 3}, 'by="module"'),
        ({"by": "module", "max_scopes": -1}, "`max_scopes` must be"),
        ({"by": "module", "max_scopes": 2.5}, "`max_scopes` must be"),
        ({"stop": True}, "threading.Event"),
    ],
)
def test_bad_arguments_are_named(settings, cause):
    with pytest.raises(tk.OptionError, match=cause):
        tk.optimize(layered(TWO_BRANCHES), **settings)


def random_layer(draw):
    names = ["IN"]
    edges = []
    for number in range(draw.randint(5, 12)):
        kind = draw.choice(["op", "op", "op", "op", "reduce", "own_x"])
        name = f"#/{draw.choice('abc')}/{draw.choice(['', 'inner/'])}m{number}/{kind}"
        edges += [f"{producer}>{name}" for producer in draw.sample(names, min(len(names), draw.choice([1, 1, 2])))]
        names.append(name)
    read = {edge.partition(">")[0] for edge in edges}
    return " ".join([*edges, *(f"{name}>#/end" for name in names if name not in read)])


@pytest.mark.parametrize("seed", range(12))
def test_any_result_is_safe_no_slower_and_made_of_its_edits(seed):
    draw = random.Random(seed)
    plan = tk.plan(layered(random_layer(draw), dynamic=seed % 4 == 3))
    costs = {name: draw.choice([5, 20, 80]) for name in plan.nodes["name"] if "/" in name}
    best = by_module(plan, costs, max_scopes=3)
    assert best.verify().empty and collectives(best) == collectives(plan)
    assert best.report.makespan_us <= best.report.default_us
    assert len(best.options.labels) <= 3 and len(best.options.waits) <= 1
    own = plan.nodes.dropna(subset="label").set_index("name")["label"]
    assert best.nodes.set_index("name")["label"][own.index].equals(own)
    for options in best.edits["options"].dropna():
        assert collectives(plan.replan(**options)) == collectives(plan)
    if len(best.edits):
        assert tk.compare(best, plan.replan(**best.edits["options"].iloc[-1])).same


def keeps_the_gain(graph):
    return by_module(graph).report.gain_over_default >= 0.95 * tk.optimize(graph, trials=3000).report.gain_over_default


@pytest.mark.parametrize("name", ["training", "inception", "llm_decode", "torchair_moe"])
def test_a_few_edits_keep_nearly_all_of_the_gain_on_the_samples(name):
    assert keeps_the_gain(tk.samples.load(name))


@needs_shared
@pytest.mark.parametrize("name", ["moe_61_plain", "recsys_static"])
def test_a_few_edits_keep_nearly_all_of_the_gain_on_real_dumps(name):
    assert keeps_the_gain(tk.load(SHARED / "real" / "torchair" / f"{name}.txt.gz"))

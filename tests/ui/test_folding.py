import random

import numpy as np
import pytest

import toolkit as tk
from benchmarks import shapes
from tests.graphs import graph_of
from tests.ui.awkward import NAMES
from tests.ui.test_pictures import COMPUTE_SAMPLES, texts
from toolkit.views.pictures import colors, folded_boxes, folded_picture, shares, structure, timeline_modules
from toolkit.views.pictures.outline import MOST_PARTS, MOST_REPEATS, outline_of

BLOCK = ("MatMulV2", "Add", "Relu", "Mul", "Tanh")


def chain(*named_types):
    nodes = [{"name": "x", "type": "Data"}]
    for name, kind in named_types:
        nodes.append({"name": name, "type": kind, "inputs": [nodes[-1]["name"]], "cost": {"us": 10}})
    return tk.Graph.from_dict({"name": "g", "nodes": nodes})


def layers(count, name="layer_{layer}/{kind}"):
    body = [(name.format(layer=layer, kind=kind), kind) for layer in range(count) for kind in BLOCK]
    return chain(("embed", "GatherV2"), *body, ("head", "SoftmaxV2"))


def every_way(outline):
    waiting = [(outline.root,)]
    while waiting:
        way = waiting.pop()
        waiting += [(*way, part) for part in way[-1].parts]
        yield way


def labels(fold):
    return [part.label for part in fold.parts]


def test_repeats_are_one_box_that_opens_into_each():
    outline = outline_of(tk.plan(layers(61)).schedule)
    assert outline.overview == (outline.root,) and labels(outline.root) == ["layer_* × 61"]
    assert labels(outline.root.parts[0]) == [f"layer_{layer}" for layer in range(61)]


def test_very_many_repeats_open_into_ranges():
    (repeats,) = outline_of(tk.plan(layers(95)).schedule).root.parts
    assert [(part.title, part.repeats) for part in repeats.parts[-2:]] == [
        ("layer_80 … layer_89", 10),
        ("layer_90 … layer_94", 5),
    ]


def test_layers_without_names_are_found_by_their_structure():
    plan = tk.plan(layers(30, "{kind}_{layer}"))
    repeats = max(outline_of(plan.schedule).root.parts, key=lambda part: part.repeats)
    assert repeats.repeats == 30
    assert plan.nodes["name"][repeats.parts[7].nodes].tolist() == [f"{kind}_7" for kind in BLOCK]


def test_a_row_that_never_repeats_is_cut_where_it_is_narrow():
    waists = [21, 37]
    src, dst = np.array([(a, a + 2) for a in range(58) if a + 1 not in waists] + [(a, a + 1) for a in range(59)]).T
    pieces = structure.divide(np.arange(60), structure.widths(60, src, dst))
    assert [piece.start - 1 for piece in pieces[1:]] == waists


@pytest.mark.parametrize("seed", range(30))
def test_pieces_cover_the_row_and_their_blocks_are_equal(seed):
    rng = random.Random(seed)
    blocks = ([rng.randrange(4) for _ in range(rng.randint(1, 9))] * rng.randint(1, 9) for _ in range(20))
    kinds = np.concatenate(list(blocks))
    pieces = structure.divide(kinds, np.array([rng.randrange(5) for _ in range(len(kinds) + 1)]))
    assert [piece.start for piece in pieces] + [len(kinds)] == [0] + [piece.end for piece in pieces]
    for start, end, repeats in pieces:
        equal = kinds[start:end].reshape(repeats, -1)
        assert end > start and (equal == equal[0]).all()


def test_repeats_that_alternate_with_other_modules_stay_apart():
    body = [(f"{part}_{layer}/{kind}", kind) for layer in range(3) for part in ("dense", "pool") for kind in BLOCK]
    assert labels(outline_of(tk.plan(chain(*body)).schedule).root)[:3] == ["dense_0", "pool_0", "dense_1"]


def test_a_module_that_is_the_whole_model_is_open_at_once():
    body = [(f"model/{part}/{kind}", kind) for part in "abc" for kind in BLOCK[: "abc".index(part) + 2]]
    assert [fold.name for fold in outline_of(tk.plan(chain(*body)).schedule).overview] == ["", "model"]


@pytest.mark.parametrize("subject", [*COMPUTE_SAMPLES, *shapes.SHAPES])
def test_every_node_lies_on_one_way_of_small_steps(subject):
    plan = tk.plan(shapes.build(subject, 1200) if subject in shapes.SHAPES else tk.samples.load(subject))
    outline = outline_of(plan.schedule)
    alone = []
    for way in every_way(outline):
        fold = way[-1]
        assert fold.box_count <= max(MOST_PARTS, MOST_REPEATS) and len(way) < 12
        inside = [node for part in fold.parts for node in part.nodes.tolist()]
        assert len(inside) == len(set(inside)) and set(inside) <= set(fold.nodes.tolist())
        own = np.setdiff1d(fold.nodes, inside)
        assert not len(own) or outline.way_to(own[:1]) == way
        alone += own.tolist()
    assert sorted(alone) == outline.root.nodes.tolist()


def test_tensors_lead_through_the_calls_of_subgraphs():
    plan = tk.plan(tk.samples.load("mixed_shapes"))
    links, visible, _ = outline_of(plan.schedule).scene
    names = plan.schedule.names.shown
    drawn = {(names[src], names[dst]) for src, dst in zip(*links[:2], strict=True) if visible[src] and visible[dst]}
    written = plan.graph.to_networkx()
    shown = set(names[visible])
    assert "PartitionedCall" in set(plan.nodes["type"]) - set(plan.nodes["type"][visible])
    assert {edge for edge in written.edges() if set(edge) <= shown} <= drawn


def test_a_box_shows_its_streams_and_its_share_of_the_time():
    plan = tk.plan(layers(10), labels={"layer_*/Relu": "side"})
    outline = outline_of(plan.schedule)
    times = shares.of_time(plan.simulate({"embed": 490}).data)
    drawing = folded_picture.drawing_of(plan.schedule, folded_boxes.fold(outline, (outline.root,)), "stream", times)
    shown = {text.strip() for text in texts(drawing.render())}
    assert {"layer_* × 10", "streams 0, 1", "20 events", "50% · 500 µs"} <= shown


def test_the_shares_of_memory_are_those_of_the_buffers_at_the_peak():
    plan = tk.plan(tk.samples.load("inception"))
    memory = shares.of_memory(plan.simulate().data)
    alive = plan.buffers.query("at_peak").groupby("maker")["bytes"].sum()
    assert memory.total == alive.sum()
    for maker, size in alive.items():
        assert memory.of(plan.schedule.names.find(maker)) == pytest.approx(size / alive.sum())


def test_the_memory_of_a_weight_counts_for_the_module_that_reads_it():
    plan = tk.plan(tk.samples.load("torchair_moe"))
    memory = shares.of_memory(plan.simulate().data)
    assert memory.of(outline_of(plan.schedule).root.nodes) == pytest.approx(1)


def test_only_implied_edges_of_folds_are_left_out():
    nodes = [{"name": "x", "type": "Data"}]
    for layer in range(8):
        earlier = ["x", *(f"block_{other}/Tanh" for other in range(layer))]
        for kind in BLOCK:
            nodes.append({"name": f"block_{layer}/{kind}", "type": kind, "inputs": earlier})
            earlier = [nodes[-1]["name"]]
    outline = outline_of(tk.plan(tk.Graph.from_dict({"name": "g", "nodes": nodes})).schedule)
    folded = folded_boxes.fold(outline, (outline.root, outline.root.parts[0]))
    assert sorted(zip(*folded.boxes.links[:2], strict=True)) == [(box, box + 1) for box in range(8)]
    assert folded.implied == 28


def test_awkward_module_names_stay_text():
    scopes = [name for name in NAMES if "/" not in name] + ["a\\\\b", "\\G"]
    body = [(f"{scope}/{kind}{number}", kind) for number, scope in enumerate(scopes) for kind in BLOCK[:2]]
    assert set(scopes) <= set(texts(tk.plan(chain(*body)).draw(show="modules")))


def test_a_large_graph_is_drawn_folded():
    plan = tk.plan(layers(70))
    assert {"embed", "head"} <= set(texts(plan.draw())) and "70" in " ".join(texts(plan.draw()))
    with pytest.raises(tk.PlanError, match="around a node"):
        tk.plan(layers(120)).draw(show="nodes")


def test_one_layer_is_drawn_and_plotted():
    plan = tk.plan(layers(70))
    shown = texts(plan.draw(module="layer_3"))
    assert set(BLOCK) <= set(shown) and shown.count("+1 more") == 2 and "head" not in shown
    plotted = [text for text in texts(plan.simulate().plot(module="layer_3")) if text.startswith("layer_")]
    assert plotted == [f"layer_3/{kind}" for kind in BLOCK]


def test_a_baseline_is_shifted_to_show_the_same_layer():
    plan = tk.plan(layers(20))
    plotted = texts(plan.simulate().plot(plan.simulate({"embed": 5000}), module="layer_3"))
    assert plotted.count("layer_3/Relu") == 2 and any("4.99 ms earlier" in text for text in plotted)


@pytest.mark.parametrize(
    ("graph", "module", "words"),
    [(layers(3), "layer_33", "layer_"), (graph_of("data>a>out"), "a", "no modules"), (layers(3), 3, "path")],
)
def test_a_module_that_is_not_there_is_refused(graph, module, words):
    plan = tk.plan(graph)
    for show in (plan.draw, plan.simulate().plot):
        with pytest.raises(tk.ToolkitError, match=words):
            show(module=module)


def test_a_module_goes_with_no_other_way_to_choose_a_part():
    plan = tk.plan(layers(3))
    with pytest.raises(tk.OptionError, match="around"):
        plan.draw(module="layer_1", around="head")
    with pytest.raises(tk.OptionError, match="start_us"):
        plan.simulate().plot(module="layer_1", end_us=5)


def test_the_timeline_has_a_band_for_each_layer():
    run = tk.plan(layers(61)).simulate().data
    bands = timeline_modules.bands(run, (outline_of(run.schedule).root,))
    assert [(band.way[-1].name, band.start, band.end, band.row) for band in bands] == [
        (f"layer_{layer}", 10 + 50 * layer, 60 + 50 * layer, 0) for layer in range(61)
    ]


def test_no_two_streams_have_one_colour():
    assert len({colors.color(stream) for stream in range(200)}) == 200
    plan = tk.plan(shapes.build("a frame per 50 nodes", 1500))
    coloring = colors.by_stream(plan.schedule)
    streams = range(plan.schedule.stream_base[-1])
    assert len(set(map(coloring.color, streams))) == len(streams) > len(colors.PALETTE)

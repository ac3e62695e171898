"""An edit, made as the page words it, must reach the operators of the plan and no others."""

import pytest

import toolkit as tk
from tests.modules.traces import LINEAR, SEQUENTIAL, Call, traced

SOURCE = """raise SystemExit("this file must never run")
class Layer:
    def forward(self, x):
        x = relu(x)
        y = self.shared(x)
        return tanh(y)
"""
CLASSES = {"layers.*": "net.Layer", "shared": "net.Mlp", "dense": "net.Mlp", "up": LINEAR}


def mlp(module):
    return [Call("MatMul", 20, f"{module}.up"), Call("Gelu", 21, module)]


@pytest.fixture
def graph(tmp_path):
    calls = mlp("dense")
    for layer in ("layers.0", "layers.1"):
        calls += [Call("Relu", 4, layer), *mlp(f"{layer}.shared"), Call("Tanh", 6, layer)]
    return traced(tmp_path, calls, CLASSES)


def page_of(graph, **options):
    return tk.plan(graph, **options).export(graph.data.source.path.with_name("edits.md")).path.read_text()


def test_the_page_says_where_the_module_is_called(graph, tmp_path):
    labels = {"layers.*.shared": "side"}
    assert "The call runs after `net.py:4` and before `net.py:6`." in page_of(graph, labels=labels)
    (tmp_path / "net.py").write_text(SOURCE)
    assert "The call is at `net.py:5`." in page_of(graph, labels=labels)
    (tmp_path / "net.py").write_text(SOURCE + "(")
    assert "The call runs after" in page_of(graph, labels=labels)
    assert "The call is at `net.py:20`." in page_of(graph, labels={"layers.*.shared.up": "side"})


@pytest.mark.parametrize(
    "options",
    [
        {"labels": {"layers.*.shared.up": "side"}},
        {"labels": {"layers.*.shared:Gelu": "side"}},
        {"core_limits": {"layers.*.shared.up": (2, 4)}},
        {"waits": {"layers.*.shared:Gelu": "layers.*:Relu"}},
    ],
)
def test_an_edit_to_a_class_is_kept_from_its_other_modules(graph, options):
    page = page_of(graph, **options)
    assert "Set `has_edit_1` to True in `layers.*.shared`, and" in page and "if self.has_edit_1 else" in page


def test_an_edit_to_all_modules_of_a_class_needs_no_condition(graph):
    assert "has_edit" not in page_of(graph, labels={"*.up": "side", "layers.*.shared": "other"})


def test_each_edit_has_a_flag_of_its_own(graph):
    page = page_of(graph, labels={"dense.up": "one", "layers.0.shared.up": "two"})
    assert "self.has_edit_1" in page and "self.has_edit_2" in page


def test_a_scope_cannot_override_one_inside_it(graph, tmp_path):
    assert "so leave that one out" in page_of(graph, labels={"layers.*.shared.up": "one", "layers.*.shared": "two"})
    scoped = traced(tmp_path, [Call("Relu", 1, "dense", label="mine"), Call("Tanh", 2, "dense")], CLASSES)
    assert "remove any that lies inside" in page_of(scoped, labels={"dense": "side"})


@pytest.mark.parametrize(("block", "has_edits"), [("net.Block", True), ("torch.nn.modules.transformer.Layer", False)])
def test_the_search_edits_the_users_code_wherever_it_is_and_never_pytorchs(tmp_path, block, has_edits):
    calls = [Call("MatMul", 1, "body.0.left", reads=0), Call("Gelu", 2, "body.0.right", reads=0)]
    classes = {"body": SEQUENTIAL, "body.*": block, "left": LINEAR, "right": LINEAR}
    plan = tk.plan(traced(tmp_path, calls, classes), prepare="none")
    best = tk.optimize(plan, {"MatMul": 100, "Gelu": 100}, by="module", device=tk.Device(cube=1000, vector=1000))
    assert bool(len(best.edits)) == has_edits


@pytest.mark.parametrize(("kind", "has_edits"), [("Gelu", True), ("Transpose", False)])
def test_a_view_gets_no_scope_of_its_own(tmp_path, kind, has_edits):
    calls = [Call("Relu", 1, "dense.up"), Call(kind, 2, "dense", reads=1), Call(kind, 3, "dense", reads=1)]
    plan = tk.plan(traced(tmp_path, calls, CLASSES), prepare="none")
    best = tk.optimize(plan, {kind: 100, f"{kind}_1": 100}, by="module", device=tk.Device(cube=1000, vector=1000))
    assert bool(len(best.edits)) == has_edits


def test_a_wait_is_for_the_last_operator_of_a_fused_kernel(tmp_path):
    calls = [
        Call("Gelu", 1, label="side"),
        Call("SoftmaxV2", 2),
        Call("Abs", 3, reads=0),
        Call("Relu", 4),
    ]
    plan = tk.plan(traced(tmp_path, calls, {}), topo_sort="stable", chain_fusion="on")
    (kernel,) = plan.nodes.loc[plan.nodes["members"].map(lambda members: "Relu" in members), "members"]
    assert list(kernel) == ["Abs", "Relu"]
    costs = {"Gelu": 100, "SoftmaxV2": 5, "Abs": 100}
    best = tk.optimize(plan, costs, by="module", max_scopes=0, device=tk.Device(cube=1000, vector=1000))
    assert dict(best.options.waits) == {"SoftmaxV2": "Relu"}

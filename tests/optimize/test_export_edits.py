"""The page of edits, and waits and core limits on the other routes."""

import ast
import re
from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import pytest

import toolkit as tk
from benchmarks.optimize_traced import decoder, towers
from tests.graphs import graph_dict, graph_of
from tests.optimize import fake_ge
from toolkit.graph.attributes import CORE_LIMITS, MODULE_STACK

SHARED_EXPERT = "layers.*.moe.shared"
WHAT_IF = {
    "labels": {SHARED_EXPERT: "side"},
    "waits": {f"{SHARED_EXPERT}:SwiGlu": "layers.*.moe:GroupedMatmul[0]"},
    "core_limits": {SHARED_EXPERT: (8, 16)},
}
BLOCKED = "data>side>early>out data>late>out"
COSTS = {"side": 100, "early": 5, "late": 100}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def page_of(plan):
    return plan.export("edits.md").path.read_text()


def python_blocks(page):
    return [block for _, block in re.findall(r"^(`{3,})python\n(.*?)\n\1$", page, re.DOTALL | re.MULTILINE)]


def torchair_calls(code, **names):
    """Run lines of an edit against the signatures of torchair/scope/__init__.py."""
    calls = []

    def npu_stream_switch(stream_tag, stream_priority=0, enable_inner_parallel=True):
        calls.append(("stream", stream_tag))
        return nullcontext()

    def limit_core_num(op_aicore_num, op_vectorcore_num):
        calls.append(("cores", op_aicore_num, op_vectorcore_num))
        return nullcontext()

    def npu_wait_tensor(self, dependency):
        calls.append(("wait", self, dependency))

    functions = {each.__name__: each for each in (npu_stream_switch, limit_core_num, npu_wait_tensor)}
    torchair = SimpleNamespace(scope=SimpleNamespace(**functions))
    x = SimpleNamespace(view_as=lambda _: "a view of x")
    exec(code, {"torchair": torchair, "self": mock.MagicMock(), "x": x, "awaited": "awaited", **names})
    return calls


def test_the_page_has_each_edit_with_its_module_line_gain_and_code():
    best = tk.optimize(decoder(3), by="module")
    export = best.export("edits.md")
    sections = export.path.read_text().split("\n## ")[1:-1]
    for number, (section, row) in enumerate(zip(sections, best.edits.itertuples(), strict=True), start=1):
        assert section.startswith(f"{number}. ") and f"`{row.module}`" in section
        assert f"`{row.file}:{row.line}`" in section and f"{row.gain_us:,.1f} us" in section
        assert python_blocks(section) == [row.code]
    assert (export.makespan_us, export.without_us) == (best.report.makespan_us, best.report.default_us)


def test_a_what_if_becomes_the_calls_of_torchair():
    page = page_of(tk.plan(decoder(2), **WHAT_IF))
    calls = [call for block in python_blocks(page) for call in torchair_calls(block)]
    assert sorted(calls) == [("cores", 8, 16), ("stream", "side"), ("wait", "a view of x", "awaited")]
    assert "self.shared(...)" in page and "comes later in your source" in page


def test_a_scope_on_some_repeats_applies_to_those_alone():
    plan = tk.plan(towers(3, 4))
    (code,) = python_blocks(page_of(plan.replan(labels={"towers.*.tables.{1,3}(...)": "odd"})))
    assert [bool(torchair_calls(code, i=i)) for i in range(4)] == [False, True, False, True]
    (code,) = python_blocks(page_of(plan.replan(labels={"towers.*.tables.*": "all"})))
    assert "self.tables[i](...)" in code and all(torchair_calls(code, i=i) for i in range(4))
    assert python_blocks(page_of(plan.replan(labels={"towers.*.tables": "all"}))) == [code]
    page = page_of(plan.replan(labels={"towers.2.mlp": "one"}))
    assert "self.has_edit_1" in page and "True in `towers.2`" in page


def test_the_edits_that_a_search_started_from_are_listed_too():
    plan = tk.plan(decoder(2), labels={SHARED_EXPERT: "mine"})
    _, assumed = page_of(tk.optimize(plan, by="module")).split("## Already in the plan")
    assert torchair_calls(python_blocks(assumed)[0]) == [("stream", "mine")]


def test_users_text_stays_text_in_the_page():
    awkward = "x'\"`</b><img src=a>\n# [b](c) ``` \\"
    stack = """{'m': ("L['self'].class.9a", <class 'a`<i>.B'>)}"""
    fields = {"a": {"type": "<T>`", "attrs": {MODULE_STACK: stack}}}
    graph = tk.Graph.from_dict(graph_dict("data>a>out data>b>out", name=awkward, **fields))
    page = page_of(tk.plan(graph, labels={"class.9a": awkward}))
    (code,) = python_blocks(page)
    assert ast.parse(code) and torchair_calls(code) == [("stream", awkward)]
    prose = re.sub(r"^(`{3,})\w+\n.*?\n\1$", "", page, flags=re.DOTALL | re.MULTILINE).partition("\n")[2]
    assert not set(re.sub("`[^`\n]+`", "", prose)) & set("<>`[]\\")


def test_labels_on_single_operators_are_no_edits():
    best = tk.optimize(graph_of("data>a>out data>b>out"), {"a": 50, "b": 50}, trials=50)
    assert best.edits.empty
    with pytest.raises(tk.PlanError, match='by="module"'):
        best.export("edits.md")


def test_only_an_earlier_page_of_edits_is_replaced(tmp_path):
    plan = tk.plan(decoder(2), **WHAT_IF)
    assert page_of(plan) == page_of(plan)
    (tmp_path / "README.md").write_text("# Mine")
    with pytest.raises(tk.FormatError, match="not an earlier export"):
        plan.export("README.md")


def after_the_pass(export, graph):
    fake = fake_ge.Graph.of(graph)
    for _ in range(2):  # a second run adds nothing
        fake_ge.run_pass(export, fake)
    waits = [(node.name, awaited.name) for node in fake.nodes for awaited in node.awaited]
    limits = {node.name: tuple(map(node.attrs.get, CORE_LIMITS)) for node in fake.nodes if CORE_LIMITS[0] in node.attrs}
    return waits, limits


def test_the_python_pass_adds_waits_and_sets_core_limits_as_strings():
    graph = decoder(2)
    plan = tk.plan(graph, **WHAT_IF)
    export = plan.export("edits.py")
    waits, limits = after_the_pass(export, graph)
    assert waits == [("SwiGlu", "GroupedMatmul"), ("SwiGlu_2", "GroupedMatmul_2")]
    in_module = graph.nodes.loc[graph.nodes["module"].str.contains("shared", na=False), "name"]
    assert limits == dict.fromkeys(in_module, ("8", "16"))
    assert export.makespan_us == plan.simulate().makespan_us
    assert export.without_us == tk.plan(graph).simulate().makespan_us
    assert "waits and core limits" in export.what


def test_a_pass_may_hold_a_wait_alone_and_leaves_other_models_alone():
    graph = graph_of(BLOCKED)
    export = tk.plan(graph, waits={"early": "late"}).export("wait.py", COSTS)
    assert after_the_pass(export, graph) == ([("early", "late")], {})
    assert after_the_pass(export, graph_of("data>early>x>y>z>out data>late>u>v>out")) == ([], {})


def test_a_core_limit_on_the_first_operator_of_a_type_stays_on_that_one():
    graph = decoder(2)
    plan = tk.plan(graph, core_limits={"layers.0.attn.q": (2, 4)})
    export = plan.export("limits.py")
    assert "MatMul" in after_the_pass(export, graph)[1]
    assert export.makespan_us == plan.simulate().makespan_us


def test_a_pass_cannot_remove_a_core_limit_and_says_so():
    limited = {"attrs": dict.fromkeys(CORE_LIMITS, "2")}
    export = tk.plan(graph_of(BLOCKED, late=limited), core_limits={"late": None}).export("limits.py", COSTS)
    assert any("removes the core limits" in note for note in export.warnings)


@pytest.mark.parametrize("from_air", [False, True])
def test_the_air_file_has_the_waits_and_core_limits(from_air):
    graph = graph_of(BLOCKED)
    if from_air:
        graph.save("model.air")
        graph = tk.load("model.air")
    plan = tk.plan(graph, prepare="none", labels={"side": "s"}, waits={"early": "late"}, core_limits={"side": (2, 4)})
    export = plan.export("edited.air", COSTS)
    again = tk.plan(export.path, prepare="none")
    data = again.graph.data
    early, late, side = map(again.schedule.input_names.get, ("early", "late", "side"))
    assert data.control_producers(early).tolist() == [late]
    assert [data.attr_of(side, name) for name in CORE_LIMITS] == ["2", "4"]
    assert again.simulate(COSTS).makespan_us == export.makespan_us < export.without_us


def test_the_other_routes_say_what_they_cannot_carry():
    plan = tk.plan(decoder(2), **WHAT_IF)
    cpp = plan.export("streams.cc")
    table = plan.export("labels.csv")
    for export in (cpp, table):
        assert sum("cannot carry" in note for note in export.warnings) == 2
    assert cpp.makespan_us == tk.plan(plan.graph, labels=WHAT_IF["labels"]).simulate().makespan_us
    assert table.makespan_us == plan.simulate().makespan_us


@pytest.mark.parametrize("name", ["edits.py", "labels.csv"])
def test_a_searchs_edits_reach_a_file_whole(name):
    best = tk.optimize(decoder(3), by="module")
    export = best.export(name)
    assert best.options.waits
    assert (export.makespan_us, export.without_us) == (best.report.makespan_us, best.report.default_us)

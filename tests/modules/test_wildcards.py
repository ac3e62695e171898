"""Wildcards in patterns, and the text that each stands for."""

import random
import re

import pytest

import toolkit as tk
from tests.graphs import graph_of
from toolkit.graph.modules.wildcards import of_module_pattern, of_name_glob

EXPRESSIONS = {"a": "a", "b": "b", ".": "[./]", "?": "[^./]", "*a": "([^./]*)a", "**b": "(.*)b", "{a,ab,}": "(a|ab|)"}


def test_a_pattern_fits_what_its_regular_expression_fits():
    chance = random.Random(0)
    fitting = 0
    for _ in range(3000):
        words = ["a", *chance.choices(list(EXPRESSIONS), k=chance.randrange(4))]
        text = "a" + "".join(chance.choices("aab./", k=chance.randrange(5)))
        texts = of_module_pattern("".join(words)).texts_in(text)
        fit = re.fullmatch("".join(map(EXPRESSIONS.get, words)), text)
        assert (texts is None) == (fit is None)
        if fit:
            fitting += 1
            assert len(texts) == len(fit.groups())
    assert fitting > 100


def test_each_wildcard_tells_its_text():
    assert of_module_pattern("layers.*.{q,k}").texts_in("layers/3/q") == ("3", "q")
    assert of_name_glob("block_*/[]q]?/*").texts_in("block_1/x/qk/Add") == ("1/x", "Add")


@pytest.mark.parametrize("pattern", ["**?" * 40 + "x", "a" + "*a" * 40 + "b", "{a,a}" * 60 + "x"])
@pytest.mark.parametrize("option", ["labels", "waits"])
def test_many_wildcards_do_not_make_matching_go_back_and_forth(option, pattern):
    with pytest.raises(tk.OptionError, match="matches no node"):
        tk.plan(graph_of(f"data>{'a' * 100}/op>out"), **{option: {pattern: "out"}})


def test_the_layers_of_a_wait_agree_whatever_subgraph_the_glob_names():
    graph = graph_of("data>l0/a>l0/end data>l0/b>l0/end l0/end>l1/a>out l0/end>l1/b>out")
    plan = tk.plan(graph, labels={"*/a": "side"}, waits={"*::l*/a": "l*/b"})
    assert {("l0/b", "l0/a"), ("l1/b", "l1/a")} <= set(zip(plan.events["sender"], plan.events["receiver"], strict=True))

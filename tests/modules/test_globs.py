"""Many globs give the same nodes through the index as each does alone."""

import fnmatch
import random

import pytest

import toolkit as tk
from toolkit.pipeline.globs import Globs


@pytest.mark.parametrize("seed", range(10))
def test_the_index_agrees_with_fnmatch(seed):
    rng = random.Random(seed)
    words = ["layer_1", "layer_12", "/", "a", "é", "模", "[x]", "MatMul", "_"]
    names = list(dict.fromkeys("".join(rng.choices(words, k=rng.randint(1, 6))) for _ in range(150)))
    globs = Globs(tk.Graph.from_dict({"name": "g", "nodes": [{"name": name, "type": "Relu"} for name in names]}).data)
    for _ in range(300):
        pattern = "".join(rng.choices([*words, "*", "*", "?", "[!a]", "[]]"], k=rng.randint(0, 4)))
        pattern = rng.choice(["*{}", "*{}*", "{}*", "g::*{}"]).format(pattern)
        expected = [row for row, name in enumerate(names) if fnmatch.fnmatchcase(name, pattern.removeprefix("g::"))]
        assert sorted(globs.nodes(pattern)) == expected, pattern
    assert "_substrings" in vars(globs._bare)

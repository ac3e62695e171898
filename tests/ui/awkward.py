"""A graph whose names look like markup, escapes and formulas."""

import toolkit as tk

NAMES = ["<script>alert(1)</script>", 'a"b\\c', "=1+1", "卷积/1", "<img src=x onerror=alert(1)>", "&amp; $x$ \\N"]
LABEL = "</svg><b>"


def awkward_graph():
    nodes = [{"name": "x", "type": "Data"}]
    nodes += [{"name": name, "type": "Relu", "inputs": ["x"], "cost": {"us": 10}} for name in NAMES]
    nodes.append({"name": "out", "type": "NetOutput", "inputs": NAMES})
    return tk.Graph.from_dict({"name": "<i>g</i>", "nodes": nodes})


def awkward_plan():
    return tk.plan(awkward_graph(), labels={NAMES[0]: LABEL})

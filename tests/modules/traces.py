"""Small models as torchair dumps them: the graph as text, and the `.py` dump beside it."""

from collections import Counter
from typing import NamedTuple

import toolkit as tk

HEADER = "# -*- coding: utf-8 -*-\nfrom torchair._ge_concrete_graph import ge_apis as ge\n"
LINEAR = "torch.nn.modules.linear.Linear"
SEQUENTIAL = "torch.nn.modules.container.Sequential"
_DESCRIBED = 'output_desc { dtype: DT_FLOAT16 layout: "ND" shape { dim: 64 dim: 64 } }'


class Call(NamedTuple):
    """One call in the source. It reads the result of the call before, or else the call with the number `reads`."""

    type: str
    line: int
    module: str = ""
    reads: int | None = None
    label: str | None = None
    file: str = "net.py"


def _attribute(key, text):
    escaped = text.replace('"', '\\"')
    return f'attr {{ key: "{key}" value {{ s: "{escaped}" }} }}'


def _stack(module, classes):
    """`classes` is by a module's last name, or for the item of a list by the list's name and a star."""
    parts = module.split(".")
    entries = []
    for end, part in enumerate(parts, start=1):
        if python_class := classes.get(f"{parts[end - 2]}.*" if part.isdigit() else part):
            entries.append(f"'{end}': (\"L['self'].{'.'.join(parts[:end])}\", <class '{python_class}'>)")
    return "{" + ", ".join(entries) + "}"


def dumps(calls, classes):
    """Return the graph and the code. As in torchair, a place gets its comment only once."""
    graph = [f'op {{ name: "x" type: "Data" {_DESCRIBED} }}']
    code = [HEADER]
    names = ["x"]
    counts = Counter()
    for call in calls:
        name = f"{call.type}_{counts[call.type]}".removesuffix("_0")
        counts[call.type] += 1
        source = names[-1 if call.reads is None else call.reads]
        names.append(name)
        attributes = _attribute("nn_module_stack", _stack(call.module, classes))
        statement = [
            f"## FX Code: y = torch.ops.aten.{call.type.lower()}.default(x)",
            f'{name}_0 = ge.{call.type}({source}_0, node_name="{name}")',
        ]
        if (comment := f'# File "{call.file}", line {call.line}, in forward') not in code:
            statement.insert(0, comment)
        if call.label:
            attributes += _attribute("_user_stream_label", call.label)
            enter = f"## FX Code: enter = torch.ops.air.scope_enter.default(['_user_stream_label'], [{call.label!r}])"
            statement = [enter, *statement, "## FX Code: leave = torch.ops.air.scope_exit.default()"]
        code += statement
        graph.append(f'op {{ name: "{name}" type: "{call.type}" input: "{source}:0" {attributes} {_DESCRIBED} }}')
    return "\n".join(graph), "\n".join(code)


def traced(folder, calls, classes, in_the_code=None):
    """Load the dumps of these calls. The `.py` dump may be that of other calls."""
    (folder / "g.txt").write_text(dumps(calls, classes)[0])
    (folder / "g.py").write_text(dumps(in_the_code or calls, classes)[1])
    return tk.load(folder / "g.txt")

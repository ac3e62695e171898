"""Write the reference pages that derive from the code: ``make docs``. A test fails when they are out of date."""

import ast
import inspect
from itertools import zip_longest
from pathlib import Path

import toolkit as tk
from toolkit.files import write_atomically
from toolkit.options import DECLARATIONS, values
from toolkit.pipeline import rules
from toolkit.ui.cli import VIEWS

FOLDER = Path(__file__).parent
GENERATED = "<!-- Written by docs/generate.py. Change the code, then run `make docs`. -->"

OPTIONS_INTRO = """\
Options are the fields of `tk.Options`. Pass them as keywords to `tk.plan`, `plan.replan` and `tk.explore`, or as
flags such as `--hcom-parallel` to the command line. A value comes from the call, else from the options that the file
records, else it is GE's default; `plan.settings` shows which. Three may be inferred, each with a note:
`dynamic_multi_stream` from event lists, `training` from optimiser operators and `chip` from the file's SoC version.
An option that cannot affect the graph gets a row in `plan.notes` that says why.

```python
import toolkit as tk

plan = tk.plan(tk.samples.load("recommender"), dynamic_multi_stream=True, ac_parallel=True)
print(plan.given.command())  # the environment variables and atc flags, ready to paste
assert tk.Options.from_ge(plan.given.to_ge()) == plan.given
```
"""

OPTIONS_OUTRO = """\
## Patterns

In `labels` and `engines` an exact name beats a glob, and a later glob an earlier one. A pattern that matches no node
is an error. Globs skip input nodes; label globs also skip GE's control-flow nodes and the nodes that framing adds.
A label of `None` removes the file's. `labels` also takes a table with the columns `name` and `label`, as a DataFrame
or the path of a CSV file. `engines` also matches operator types.

## Custom stream passes

A pass is a function `(graph, context)`. As in GE, it runs once per model, after the built-in assignment and before
any event exists, and not in single-stream mode. Iterating over `graph` gives nodes with `name`, `type`, `engine` and
`label`; `name in graph`, `graph.producers(node)` and `graph.consumers(node)` work too. The context has GE's four
methods: `get_stream_id(node)`, `set_stream_id(node, id)`, `allocate_next_stream_id()` and `get_curr_max_stream_id()`.

```python
def second_tower_apart(graph, context):
    side = context.allocate_next_stream_id()
    for node in graph:
        if node.name.startswith("tower_1/") and context.get_stream_id(node) >= 0:
            context.set_stream_id(node, side)


moved = plan.replan(stream_passes=[second_tower_apart])
assert "custom_pass" in moved.nodes["rule"].values
```
"""

VIEWS_INTRO = """\
Each view of a plan is a new DataFrame. Nodes are named by plain strings, so views join with `merge`. A name that
several graphs of a model share is shown, and accepted, as `<graph>::<name>`. Missing numbers are `<NA>`, and missing
text is `None`. The tables of a simulation and of a comparison are in [analysis.md](analysis.md).
"""

# By "view.column", or by column where all views agree.
COLUMNS = {
    "model": "The graph that owns the stream and event ids: the root, or a static part of a dynamic root.",
    "graph": "The graph that directly holds the node.",
    "name": "The node.",
    "node": "The node.",
    "type": "GE's operator type.",
    "engine": "The engine.",
    "label": "The stream label in force: the user's, else GE's.",
    "stream": "The physical stream.",
    "logical_stream": "The stream before long ones were cut.",
    "nodes": "How many nodes it holds.",
    "event": "The event or notify id.",
    "log_id": "The id that msprof sees.",
    "partition": "The place in its graph's list of engine partitions.",
    "graph.nodes.engine": "The engine that the file records, if any.",
    "graph.nodes.shape": "Of the first output; -1 is an unknown size.",
    "graph.nodes.dtype": "Of the first output.",
    "graph.nodes.stream": "The stream id that the file records, if it has been through stream assignment.",
    "graph.nodes.cost_us": "The node's own cost, if it has one.",
    "graph.edges.producer": "The node that the edge leaves.",
    "graph.edges.output": "Its port; missing on a control edge.",
    "graph.edges.consumer": "The node that the edge enters.",
    "graph.edges.input": "Its port; missing on a control edge.",
    "graph.edges.control": "The edge orders the two nodes but carries no tensor.",
    "plan.nodes.stream": "The logical stream; missing for a node that has none.",
    "plan.nodes.physical_stream": "The piece of that stream.",
    "plan.nodes.attached_streams": "Further streams that the operator asked for.",
    "plan.nodes.rule": "Why it is on its stream: a StreamRule.",
    "plan.nodes.dynamic": "The host launches it.",
    "plan.nodes.frame": "The frame that it is in, or was in before unfolding.",
    "plan.nodes.engine_rule": "Where its engine comes from: an EngineRule.",
    "plan.nodes.shape_rule": "Why it is static or dynamic: a ShapeRule.",
    "plan.nodes.partition_rule": "Why it is in its partition: a PartitionRule.",
    "plan.frames.name": "The frame's body.",
    "plan.frames.dynamic": "The host launches its nodes one by one.",
    "plan.frames.reason": "Why, in a sentence.",
    "plan.frames.operator": "The operator that made it dynamic.",
    "plan.frames.rule": "That operator's ShapeRule.",
    "plan.partitions.stream": "The logical stream of its first node.",
    "plan.partitions.rule": "That node's StreamRule.",
    "plan.partitions.first_node": "Its earliest node, which gives it its engine and label.",
    "plan.streams.engines": "The engines of its nodes.",
    "plan.streams.tasks": "As counted against the chip's limit, a wait twice. Estimated unless the file says.",
    "plan.streams.attached": "An operator asked for it.",
    "plan.events.kind": "`event` or `notify`.",
    "plan.events.sender": "The node after which it is recorded.",
    "plan.events.receiver": "The node that waits for it.",
    "plan.events.from_stream": "The physical stream of the record.",
    "plan.events.to_stream": "The physical stream of the wait.",
    "plan.events.redundant": "Stream order and the other events imply it. GE inserts it all the same.",
    "plan.events.rule": "Why it exists: an EventRule.",
    "plan.activations.node": "The StreamActive or StreamSwitch; for a body without one, its parent.",
    "plan.activations.next_iteration": "It restarts the stream for the next turn of a loop.",
    "plan.profiling_points.kind": "`fp`, `bp`, `end`, `all_reduce` or `get_next`.",
    "plan.profiling_points.node": "The node, or GE's name for the Recv that it picks.",
    "plan.profiling_points.log_id": "Of the mark. An all-reduce or get-next has a second mark, with the next id.",
    "plan.profiling_points.rule": "How it was found: a PointRule.",
    "plan.profiling_points.via": "The input, anchor or sender through which it was found.",
    "plan.tasks.kind": "`kernel`, `record`, `wait`, `notify_record`, `notify_wait`, `mark`, `activate` or `other`.",
    "plan.tasks.node": "The node that it runs or stands beside.",
    "plan.notes.kind": "`assumption`, `inferred`, `no effect`, `tie`, `difference` or `warning`.",
    "plan.notes.subject": "The option, node or stage that it is about.",
    "plan.notes.message": "The note.",
    "plan.settings.option": "The field of `tk.Options`.",
    "plan.settings.value": "Its value in this plan.",
    "plan.settings.source": "`call`, `file`, `inferred` or `default`.",
    "plan.settings.ge": "GE's key or environment variable.",
}


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def options_page() -> str:
    sections = []
    for group in dict.fromkeys(declaration.group for declaration in DECLARATIONS.values()):
        rows = []
        for name, declaration in DECLARATIONS.items():
            if declaration.group == group:
                choices = declaration.kind.spellings if isinstance(declaration.kind, values.Choice) else ()
                listed = f" One of {', '.join(f'`{choice!r}`' for choice in choices)}." if choices else ""
                spellings = "<br>".join(
                    f"`{text}`" for text in (declaration.key, declaration.env, declaration.atc) if text
                )
                rows.append([f"`{name}`", f"`{declaration.default!r}`", declaration.help + listed, spellings])
        sections.append(f"## {group}\n\n" + table(["Option", "Default", "Effect", "In GE and atc"], rows))
    return "\n".join([f"{GENERATED}\n# Options\n", OPTIONS_INTRO, *sections, OPTIONS_OUTRO])


def _rule_rows(definition: ast.ClassDef) -> list[list[str]]:
    rows = []
    for member, after in zip_longest(definition.body, definition.body[1:]):
        if isinstance(member, ast.Assign):
            meaning = ast.literal_eval(after.value) if isinstance(after, ast.Expr) else ""
            rows.append([f"`{ast.unparse(member.targets[0]).lower()}`", meaning])
    return rows


def views_page() -> str:
    graph = tk.samples.load("mixed_shapes")
    owners = {"graph": graph, "plan": tk.plan(graph)}
    sections = []
    for view in ("graph.nodes", "graph.edges", *(f"plan.{name}" for name in VIEWS)):
        owner, name = view.split(".")
        rows = [
            [f"`{column}`", COLUMNS.get(f"{view}.{column}") or COLUMNS[column]]
            for column in getattr(owners[owner], name)
        ]
        purpose = inspect.getdoc(getattr(type(owners[owner]), name))
        sections.append(f"## `{view}`\n\n{purpose}\n\n{table(['Column', 'Meaning'], rows)}")
    sections.append("## Rules\n\nEach stage records the rule behind a decision. `plan.explain(node)` words them.\n")
    for definition in ast.parse(inspect.getsource(rules)).body:
        if isinstance(definition, ast.ClassDef) and definition.name.endswith("Rule"):
            sections.append(f"### {definition.name}\n\n{table(['Rule', 'Meaning'], _rule_rows(definition))}")
    return "\n".join([f"{GENERATED}\n# Views\n", VIEWS_INTRO, *sections])


PAGES = {"options.md": options_page, "views.md": views_page}

if __name__ == "__main__":
    for page, write in PAGES.items():
        write_atomically(FOLDER / page, write())

"""Write the reference pages that derive from the code: ``make docs``. A test fails when they are out of date."""

from pathlib import Path

import toolkit as tk
from toolkit.files import write_atomically
from toolkit.options import DECLARATIONS, values
from toolkit.schedule import rules
from toolkit.views import catalogue

FOLDER = Path(__file__).parent
GENERATED = "<!-- Written by docs/generate.py. Change the code, then run `make docs`. -->"

OPTIONS_INTRO = """\
Options are the fields of `tk.Options`. Pass them as keywords to `tk.plan`, `plan.replan` and `tk.explore`, or as
flags such as `--hcom-parallel` to the command line. An option takes its value from your call. If you do not pass it,
it takes the value that the file records, or else GE's default. `plan.settings` shows where each value comes from.

The toolkit can also infer four options, and adds a note when it does. It infers `dynamic_multi_stream` from the event
lists in the file, `training` from optimiser operators, `chip` from the file's SoC version, and `cann` from atc's
command line. [Releases](releases.md) says which options your CANN release, chip and front end accept.

If you set an option and it changes nothing, a row in `plan.notes` says why. Passing GE's default is not the same as
passing nothing, because it overrides the file. So two `Options` are equal only if they pass the same fields.

```python
import toolkit as tk

plan = tk.plan(tk.samples.load("recommender"), dynamic_multi_stream=True, ac_parallel=True)
print(plan.given.command())  # the environment variables and atc flags, ready to paste
assert tk.Options.from_ge(plan.given.to_ge()) == plan.given
```
"""

OPTIONS_OUTRO = """\
## Patterns

The keys of `labels`, `engines` and `core_limits` are node names, globs or [modules](modules.md#patterns). An exact name
wins over any other pattern, and a later pattern wins over an earlier one. A pattern that matches no node is an error.
Globs and modules skip input nodes. In `labels`, they also skip GE's control-flow nodes and the nodes that GE adds.

A label of `None` removes the label that the file has. `labels` also takes a table with the columns `name` and `label`,
as a DataFrame or as the path of a CSV file. `plan.labels_path` then gives that path.

A key of `engines` may also be an operator type. It then means all operators of that type, even if a node has that name.

## Custom stream passes

A pass is a function `(graph, context)`. As in GE, it runs once per model, after the built-in assignment and before
any event exists. It does not run with `single_stream`.

Iterating over `graph` gives nodes with `name`, `type`, `engine` and `label`. You can also use `name in graph`,
`graph.producers(node)` and `graph.consumers(node)`. The context has GE's four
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
A view is a table, and each use of it returns a new DataFrame. Nodes are named by plain strings, so you can join views
with `merge`. If several subgraphs have a node of the same name, write it as `<graph>::<name>`, as the views do. Missing
numbers are `<NA>`, and missing text is `None`. The [glossary](glossary.md) gives GE's terms for the column names.

`stream` is a logical stream in some tables and a physical stream in others. Each such table also has the other kind,
as `physical_stream` or `logical_stream`. A stream id or an event id belongs to one `model`. Every `notes` attribute is
a table with the columns of `plan.notes`. On the command line, `--view` prints one table.
"""

RULES_INTRO = """\
## Rules

Each stage records the rule behind each of its decisions, and `plan.explain(node)` gives the rule's sentence. The last
column names the file and function in GE's source (hicann/ge, commit ffdcbc9f7). It is empty if the decision comes from
the file or from the toolkit. If both stream allocators have a rule, it names the function of the static allocator.
"""

# A view's own meanings, in the catalogue, come first.
COLUMNS = {
    "module": "The module that holds the node, from `nn_module_stack` or from the scopes in its name.",
    "file": "The source file of the statement that made the node, if torchair's `.py` dump lies beside the graph.",
    "line": "The line of that statement.",
    "model": "The model that owns the stream and event ids: the root graph, or a known-shape subgraph.",
    "graph": "The graph or subgraph that directly holds the node.",
    "name": "The node.",
    "node": "The node.",
    "type": "GE's operator type.",
    "engine": "The engine.",
    "label": "The stream label in force: the user stream label, or else the one that GE set.",
    "stream": "The logical stream.",
    "logical_stream": "The logical stream: the stream before GE splits long ones.",
    "physical_stream": "The physical stream: a stream on the device, after GE has split long logical streams.",
    "nodes": "How many nodes it has.",
    "tasks": "How many of its operators take time.",
    "event": "The id of the event or notify.",
    "sender": "The node after which the event is recorded.",
    "receiver": "The node that waits for the event.",
    "redundant": "Stream order and the other events already imply the event. GE inserts it all the same.",
    "log_id": "The id that msprof sees.",
    "partition": "The number of the engine subgraph within its graph.",
    "option": "The field of `tk.Options`.",
    "change": "`removed` or `added`.",
    "kind": "`assumption`, `caveat`, `inferred`, `no effect`, `tie`, `difference` or `warning`.",
    "subject": "The option, node or stage that the note is about.",
    "message": "The note.",
    "us": "The time, in microseconds.",
    "share": "The share of the whole.",
    "start_us": "When it starts in the simulated run.",
    "finish_us": "When it ends in the simulated run.",
    "duration_us": "How long it takes in the simulated run.",
    "memory_wait_us": "The part of its duration for which it waits for memory bandwidth.",
    "measured_start_us": "When it started in the profile's step.",
    "measured_finish_us": "When it ended in the profile's step.",
    "wait_us": "How long its stream stands idle before it.",
    "waited_for": "`dependency`, `stream`, `event`, `cores`, `host` or `nothing`.",
    "blocker": "The operator whose end lets it start.",
    "pool": "The pool of cores that was full.",
    "queued_us": "The time spent waiting for free cores.",
    "critical": "It is on the critical path.",
    "cost_source": "`profile`, `graph`, `override` or `estimate`.",
    "units": "How many cores or links the device has.",
    "use": "The share of the step for which it is busy.",
    "busy_us": "The time for which it runs.",
    "hidden_us": "The part of that time in which other work runs too.",
    "exposed_us": "The part of that time in which nothing else runs.",
    "measured_hidden_us": "The hidden time in the profile's step.",
    "measured_exposed_us": "The exposed time in the profile's step.",
    "stalled": "The longest operator that queues behind the blocker, though its inputs are ready.",
    "started_by": "The operator that its first operator waited for.",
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


def _rules_section(kind: type[rules.Rule]) -> str:
    rows = []
    for rule in kind:
        source = ", ".join(f"`{part}`" for part in rule.source.split(", ") if part)
        rows.append([f"`{rule.name.lower()}`", rule.sentence.format(**rules.PLACEHOLDERS), source])
    return f"### {kind.__name__}\n\n{kind.__doc__}\n\n{table(['Rule', 'Meaning', 'In GE'], rows)}"


def _meaning(view: catalogue.View, column: str) -> str:
    meanings = {**COLUMNS, **view.columns}
    stem, _, side = column.rpartition("_")
    if column not in meanings and side in ("before", "after"):
        return (
            f"In the {'first' if side == 'before' else 'second'} plan: {meanings[stem][0].lower()}{meanings[stem][1:]}"
        )
    return meanings[column]


def views_page() -> str:
    plan = tk.plan(tk.samples.load("training"))
    owners = {
        "graph": (plan.graph, catalogue.GRAPH_VIEWS),
        "plan": (plan, catalogue.PLAN_VIEWS),
        "comparison": (tk.compare(plan, plan), catalogue.COMPARISON_VIEWS),
        "run": (plan.simulate(tk.samples.profile("training")), catalogue.RUN_VIEWS),
    }
    sections = []
    for owner, (example, views) in owners.items():
        for view in views:
            rows = [[f"`{column}`", _meaning(view, column)] for column in getattr(example, view.name)]
            alias = f" The explorer calls it `{view.alias}`." if view.alias else ""
            sections.append(f"## `{owner}.{view.name}`\n\n{view.about}{alias}\n\n{table(['Column', 'Meaning'], rows)}")
    rows = [[f"`profile.{view.name}`", view.about] for view in catalogue.PROFILE_VIEWS]
    sections.append(f"## Profiles\n\n{table(['View', 'Holds'], rows)}")
    sections.append(RULES_INTRO)
    sections += map(_rules_section, rules.RULE_KINDS)
    return "\n".join([f"{GENERATED}\n# Views\n", VIEWS_INTRO, *sections])


PAGES = {"options.md": options_page, "views.md": views_page}

if __name__ == "__main__":
    for page, write in PAGES.items():
        write_atomically(FOLDER / page, write())

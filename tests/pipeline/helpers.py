import toolkit as tk
from tests.graphs import graph_dict, graph_of

UNKNOWN = {"outputs": [{"shape": [-1, 64]}]}


def plan_of(edges, options=None, **fields):
    return tk.plan(graph_of(edges, **fields), **options or {})


def attrs(**found):
    return {"attrs": found}


def body(edges, name, **fields):
    """A nested graph whose node `data_<name>` stands for input 0 of its parent."""
    return graph_dict(edges, name, **{f"data_{name}": attrs(_parent_node_index=0)} | fields)


def column(plan, name):
    return plan.nodes.set_index("name")[name].fillna(-1).to_dict()


def groups(plan):
    """The nodes of each logical stream, as one string each."""
    return [" ".join(group["name"]) for _, group in plan.nodes.groupby(["model", "stream"], sort=True)]


def pairs(plan, rule=None):
    events = plan.events if rule is None else plan.events[plan.events["rule"] == rule]
    return [f"{sender}>{receiver}" for sender, receiver in events[["sender", "receiver"]].values]


def notes(plan):
    return " ".join(plan.notes["message"])
